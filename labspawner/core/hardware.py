"""Nodes and cards, and what a pod needs of them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

NODE_NAME_FIELD = "metadata.name"


@dataclass(frozen=True, slots=True)
class Card:
    id: str
    provider: str
    model: str
    vram: int
    shares: int
    """How many containers can use it at once."""
    healthy: bool = True


@dataclass(frozen=True, slots=True)
class Taint:
    key: str
    value: str
    effect: str


@dataclass(frozen=True, slots=True)
class Node:
    name: str
    cpu: int
    memory: int
    pods: int = 110
    cards: tuple[Card, ...] = ()
    labels: Mapping[str, str] = field(default_factory=dict)
    taints: tuple[Taint, ...] = ()
    """Only the lasting ones that keep pods off. A passing state is in `available`."""
    available: bool = True


@dataclass(frozen=True, slots=True)
class Toleration:
    """An empty key or effect matches every one, and a `value` of None every value."""

    key: str = ""
    value: str | None = None
    effect: str = ""

    def covers(self, taint: Taint) -> bool:
        return (
            self.key in ("", taint.key)
            and self.value in (None, taint.value)
            and self.effect in ("", taint.effect)
        )


@dataclass(frozen=True, slots=True)
class Requirement:
    """One line of a node selector or of a required node affinity."""

    key: str
    operator: str
    values: tuple[str, ...] = ()

    def met_by(self, node: Node) -> bool:
        value = node.name if self.key == NODE_NAME_FIELD else node.labels.get(self.key)
        match self.operator:
            case "In":
                return value in self.values
            case "NotIn":
                return value not in self.values
            case "Exists":
                return value is not None
            case "DoesNotExist":
                return value is None
        try:
            difference = int(value or "") - int(self.values[0])
        except (ValueError, IndexError):
            return False
        return difference > 0 if self.operator == "Gt" else difference < 0


@dataclass(frozen=True, slots=True)
class Constraints:
    selector: tuple[Requirement, ...] = ()
    affinity: tuple[tuple[Requirement, ...], ...] = ()
    """Alternatives, of which one must be met in full."""
    tolerations: tuple[Toleration, ...] = ()
    priority: int = 0
    preempts: bool = True

    def only_on(self, node: str) -> "Constraints":
        return replace(self, selector=(*self.selector, Requirement(NODE_NAME_FIELD, "In", (node,))))

    def allow(self, node: Node) -> bool:
        return (
            all(requirement.met_by(node) for requirement in self.selector)
            and (
                not self.affinity
                or any(all(each.met_by(node) for each in term) for term in self.affinity)
            )
            and all(any(each.covers(taint) for each in self.tolerations) for taint in node.taints)
        )


@dataclass(frozen=True, slots=True)
class GpuAsk:
    """`count` distinct cards of one node. With no `vram`, it takes `percent` of each."""

    count: int
    vram: int = 0
    model: str | None = None
    percent: int = 100

    def accepts(self, card: Card) -> bool:
        return self.model is None or self.model == card.model

    def takes_of(self, card: Card) -> int:
        return self.vram or card.vram * self.percent // 100


@dataclass(frozen=True, slots=True)
class Needs:
    """What the scheduler must find on one node."""

    cpu: int
    memory: int
    gpu: GpuAsk | None = None
    constraints: Constraints = Constraints()


@dataclass(frozen=True, slots=True)
class Spot:
    """Where a pod is, or is expected to land. `cards` pairs a card's id with the VRAM taken."""

    node: str
    cards: tuple[tuple[str, int], ...] = ()

    @property
    def vram(self) -> int:
        return sum(amount for _, amount in self.cards)
