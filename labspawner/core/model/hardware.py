"""Nodes, and what a pod needs of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import Enum, auto
from typing import NamedTuple

from labspawner.core.model.cards import Card, CardKind, GpuAsk

NODE_NAME_FIELD = "metadata.name"
HOST_NAME = "kubernetes.io/hostname"


@dataclass(frozen=True, slots=True)
class Taint:
    key: str
    value: str
    effect: str


@dataclass(frozen=True, slots=True)
class Maintenance:
    deadline: datetime
    reason: str = ""
    cordoned: bool = False
    """Whether the hub cordoned the node for it."""


@dataclass(frozen=True, slots=True)
class Node:
    name: str
    cpu: int
    memory: int
    pods: int = 110
    cards: tuple[Card, ...] = ()
    labels: Mapping[str, str] = field(default_factory=dict)
    taints: tuple[Taint, ...] = ()
    """The lasting taints that keep pods off. A temporary state is in `available`."""
    available: bool = True
    answers: bool = True
    future: bool = False
    """Whether it is one that an autoscaler would add."""
    unsized: tuple[str, ...] = ()
    """GPU resources that it advertises, but whose VRAM nothing tells."""
    cordoned: bool = False
    maintenance: Maintenance | None = None
    kinds: Mapping[CardKind, int] = field(init=False, compare=False)
    cards_by_kind: tuple[tuple[CardKind, list[Card]], ...] = field(init=False, compare=False)

    def __post_init__(self) -> None:
        by_kind: dict[CardKind, list[Card]] = {}
        for card in self.cards:
            by_kind.setdefault(card.kind, []).append(card)
        object.__setattr__(self, "cards_by_kind", tuple(by_kind.items()))
        object.__setattr__(self, "kinds", {kind: len(by_kind[kind]) for kind in by_kind})

    def most_cards(self, ask: GpuAsk) -> int:
        """How many cards one pod could have, whatever their size. They must be of one resource."""
        counts: dict[str, int] = {}
        for kind, number in self.kinds.items():
            if ask.accepts(kind):
                counts[kind.resource] = counts.get(kind.resource, 0) + number
        return max(counts.values(), default=0)


@dataclass(frozen=True, slots=True)
class Pool:
    """Nodes that an autoscaler adds on demand. Each is like `node`, and has its labels."""

    node: Node
    most: int | None = None

    def has(self, node: Node) -> bool:
        return self.node.labels.items() <= node.labels.items()


@dataclass(frozen=True, slots=True)
class Toleration:
    """A pod's toleration. An empty key or effect, or a `value` of None, matches any."""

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
        if value is None and node.future and _is_set_by_the_cloud(self.key):
            return True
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


Affinity = tuple[tuple[Requirement, ...], ...]
"""Alternatives, of which one must be met in full."""


@dataclass(frozen=True, slots=True)
class Constraints:
    selector: tuple[Requirement, ...] = ()
    affinities: tuple[Affinity, ...] = ()
    """The pod's own, and its volumes'."""
    tolerations: tuple[Toleration, ...] = ()
    priority: int = 0
    preempts: bool = True

    def only_on(self, node: str) -> "Constraints":
        return replace(self, selector=(*self.selector, Requirement(NODE_NAME_FIELD, "In", (node,))))

    def allow(self, node: Node) -> bool:
        return (
            all(requirement.met_by(node) for requirement in self.selector)
            and all(
                any(all(each.met_by(node) for each in term) for term in affinity)
                for affinity in self.affinities
            )
            and all(any(each.covers(taint) for each in self.tolerations) for taint in node.taints)
        )


ANYWHERE = Constraints(tolerations=(Toleration(),))
"""Constraints that allow every node and preempt placeholders, whose priority is below zero."""


class Hold(Enum):
    """How firmly something has its room on a node."""

    FIRM = auto()
    KEPT = auto()
    """For a waiter that does not fit yet."""
    SPARE = auto()


CardKey = tuple[str, str]
"""A node's name and a card's id. A device plugin's ids repeat from node to node."""


class Scope(NamedTuple):
    """Which room is open to a pod, besides what Kubernetes allows it."""

    overlooks: Hold | None = Hold.SPARE
    closed: frozenset[CardKey] = frozenset()
    """The cards that are promised to others."""
    only: frozenset[CardKey] | None = None
    """The cards that are promised to it, if it is to take no others."""


USUAL = Scope()
IDLE = Scope(overlooks=None)
"""Only what nothing is using, so that no spare job has to give way."""
SPARE = Scope(overlooks=Hold.KEPT)
"""A spare job's: it can use what is only kept, and it displaces nothing."""


@dataclass(frozen=True, slots=True)
class Needs:
    """What the scheduler must find on one node."""

    cpu: int
    memory: int
    gpu: GpuAsk | None = None
    constraints: Constraints = Constraints()
    scope: Scope = USUAL

    @property
    def on_idle_room(self) -> "Needs":
        """The same, where no spare job has to give way for it."""
        if self.scope.overlooks is not Hold.SPARE:
            return self
        return replace(self, scope=self.scope._replace(overlooks=None))


@dataclass(frozen=True, slots=True)
class Assignment:
    """Where a pod is, or is expected to land. `cards` pairs a card's id with the VRAM taken."""

    node: str
    cards: tuple[tuple[str, int], ...] = ()
    reported: bool = False
    """Whether a provider named the cards. A device plugin does not, and then we choose some."""
    cores: tuple[tuple[str, int], ...] = ()
    """Each card of whose compute it reserves some, with the percent."""

    @classmethod
    def of(cls, node: Node, cards: Sequence[Card], ask: GpuAsk | None) -> "Assignment":
        if ask is None:
            return cls(node.name)
        return cls(
            node.name,
            tuple((card.id, ask.takes_of(card)) for card in cards),
            cores=tuple((card.id, ask.cores) for card in cards if card.cores and ask.cores),
        )

    @property
    def vram(self) -> int:
        return sum(amount for _, amount in self.cards)

    @property
    def card_keys(self) -> frozenset[CardKey]:
        return frozenset((self.node, id) for id, _amount in self.cards)


def _is_set_by_the_cloud(label: str) -> bool:
    """Whether a pool's future node may have any value of this label, as for its zone."""
    return label != HOST_NAME and ("kubernetes.io/" in label or label.startswith("topology."))
