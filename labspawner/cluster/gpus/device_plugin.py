"""What all providers have in common that advertise a number of alike, indivisible units."""

from collections.abc import Collection, Mapping, Sequence
from typing import ClassVar

from labspawner.cluster.client.api import Json
from labspawner.cluster.client.labelling import labels_of
from labspawner.cluster.client.quantities import Quantity, whole
from labspawner.cluster.client.scheduling import keep_off_nodes, require_of_node
from labspawner.cluster.gpus import hami
from labspawner.cluster.gpus.resources import SHARED_SUFFIX, advertised, vendor_of
from labspawner.core.ledger.fleet import Fleet
from labspawner.core.model.cards import Card, CardKind, GpuAsk
from labspawner.core.model.hardware import Assignment, Node

# No real node has this many, and a wrong number must not take the hub's memory.
_MOST_UNITS = 4096


class DevicePlugin:
    name: ClassVar[str]

    def read(self, node: Json, resource: str) -> tuple[CardKind, int] | None:
        """What a unit of the resource is, and how many make one card. None if it is not ours."""
        raise NotImplementedError

    def cards(self, node: Json) -> tuple[Card, ...]:
        cards: list[Card] = []
        if not advertised(node):
            node = {**node, "status": {"capacity": _expected_back(node)}}
        for resource, count in advertised(node).items():
            if found := self.read(node, resource):
                healthy = whole(node["status"].get("allocatable", {}).get(resource, 0))
                cards += units(*found, min(count, _MOST_UNITS), healthy)
        return tuple(cards)

    def asked(self, resources: Mapping[str, Quantity]) -> GpuAsk | None:
        for resource, amount in resources.items():
            if vendor_of(resource) and whole(amount):
                return GpuAsk(whole(amount), resource=resource)
        return None

    def assigned(self, pod: Json) -> Assignment | None:
        return None

    def limits(self, kind: CardKind, ask: GpuAsk) -> dict[str, str]:
        return {kind.resource: str(ask.count)}

    def steer(self, pod: Json, chosen: Sequence[CardKind], fleet: Fleet) -> None:
        """Keep the pod to the kind that was charged, since one resource name covers any size."""
        kind = chosen[0]
        labels = [{"key": key, "operator": "In", "values": [value]} for key, value in kind.selector]
        require_of_node(pod["spec"], labels)
        others = (node for node in fleet.nodes.values() if _looks_alike(node, kind))
        one_that_has_it = next((node for node in fleet.candidates() if kind in node.kinds), None)
        keep_off_nodes(pod["spec"], others, fleet, one_that_has_it)
        if any(each.divisible for each in fleet.kinds):
            pod["metadata"]["labels"].update(hami.OPT_OUT)

    def may_pin(self, pod: Json) -> bool:
        return True

    def pin(self, pod: Json, cards: Collection[str]) -> None:
        """The node is enough, since its units are alike."""

    def avoid(self, pod: Json, cards: Collection[str]) -> None:
        """Any that it takes leaves as many of that kind."""

    def objects_for(self, pod: Json, chosen: Sequence[CardKind]) -> list[Json]:
        return []

    def quota(self, vram: int, kinds: Sequence[CardKind]) -> dict[str, str]:
        """A quota in units, which is all that Kubernetes counts: as many as the smallest makes."""
        quota = {}
        for resource in {kind.resource for kind in kinds if kind.provider == self.name}:
            alike = [kind for kind in kinds if kind.resource == resource]
            if not any(kind.divisible for kind in alike):
                quota[f"requests.{resource}"] = str(vram // min(kind.vram for kind in alike))
        return quota


def units(kind: CardKind, per_card: int, count: int, healthy: int) -> list[Card]:
    """The cards for a count of units. A plugin tells only how many are healthy, not which."""
    return [
        Card(
            f"{kind.resource}/{index}",
            kind,
            healthy=index < healthy,
            part_of=f"{kind.resource}/card-{index // per_card}" if per_card > 1 else None,
        )
        for index in range(count)
    ]


def _expected_back(node: Json) -> dict[str, int]:
    """The units of a plugin that is away, as for a driver upgrade: as labelled, or else one."""
    labels, expected = labels_of(node), {}
    for resource in filter(vendor_of, node.get("status", {}).get("capacity", {})):
        stem = resource.removesuffix(SHARED_SUFFIX)
        cards, replicas = labels.get(f"{stem}.count", 1), labels.get(f"{stem}.replicas", 1)
        expected[resource] = int(cards) * int(replicas)
    return expected


def _looks_alike(node: Node, kind: CardKind) -> bool:
    """Whether a node has this kind's labels and resource, but other cards behind them."""
    if any(node.labels.get(key) != value for key, value in kind.selector) or kind in node.kinds:
        return False
    return kind.resource in {*node.unsized, *(each.resource for each in node.kinds)}
