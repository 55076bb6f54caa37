"""The whole cluster as an administrator sees it: tenants, nodes, cards and who holds them."""

from collections.abc import Mapping
from dataclasses import dataclass

from labspawner.core.base.resources import NOTHING, Resource, Resources
from labspawner.core.ledger.guarantees import Guarantee
from labspawner.core.ledger.snapshot import Snapshot
from labspawner.core.model.cards import Card
from labspawner.core.model.hardware import Node
from labspawner.core.model.holdings import Workload


@dataclass(frozen=True)
class TenantUse:
    name: str
    labs: int
    used: Resources
    limit: Mapping[Resource, int]
    exists: bool
    spare: Resources = NOTHING
    guarantees: tuple[Guarantee, ...] = ()


@dataclass(frozen=True)
class Share:
    """What one workload holds of a node or a card. `lab` is None outside every lab."""

    lab: str | None
    workload: Workload
    amounts: Resources


@dataclass(frozen=True)
class NodeUse:
    node: Node
    shares: list[Share]
    cards: list[tuple[Card, list[Share]]]

    @property
    def is_empty(self) -> bool:
        """Whether no user's work is on it. The cluster's own pods are for `kubectl drain`."""
        return not any(share.lab or share.workload.user for share in self.shares)


@dataclass(frozen=True)
class Capacity:
    snapshot: Snapshot

    @property
    def tenants(self) -> list[TenantUse]:
        """The use of each tenant in the settings, and of any that only labs still name."""
        snapshot = self.snapshot
        names = {*snapshot.policy.tenants, *(lab.tenant for lab in snapshot.labs.values())}
        return [
            TenantUse(
                name,
                len(snapshot.labs.of_tenant(name)),
                snapshot.tenant_used(name),
                snapshot.policy.tenant(name).limit,
                name in snapshot.policy.tenants,
                sum(map(snapshot.spare, snapshot.labs.of_tenant(name)), NOTHING),
                tuple(each for each in snapshot.promises.guarantees if each.tenant == name),
            )
            for name in sorted(names)
        ]

    @property
    def totals(self) -> tuple[Resources, Resources]:
        """What is taken but by spare jobs, and what there is, on the nodes that are in service."""
        total = free = NOTHING
        for node in self.snapshot.ledger.nodes.values():
            if node.available:
                room = self.snapshot.ledger.node_usage.room(node)
                cards = [card for card in node.cards if card.healthy]
                total += Resources(node.cpu, node.memory, sum(card.vram for card in cards))
                free += Resources(room.cpu, room.memory, sum(map(room.vram, cards)))
        return total - free, total

    @property
    def spare(self) -> Resources:
        return sum(map(self.snapshot.spare, self.snapshot.labs.values()), NOTHING)

    @property
    def node_names(self) -> list[str]:
        return sorted(self.snapshot.ledger.nodes)

    def node(self, name: str) -> NodeUse:
        node = self.snapshot.ledger.nodes[name]
        shares = []
        cards: dict[str, list[Share]] = {card.id: [] for card in node.cards}
        for workload in self.snapshot.ledger.workloads_on(name):
            assert workload.assignment is not None
            found = self.snapshot.labs.at(workload.namespace)
            needs = workload.needs
            lab = found.name if found else None
            shares.append(
                Share(lab, workload, Resources(needs.cpu, needs.memory, workload.assignment.vram))
            )
            for card, amount in workload.assignment.cards:
                cards.get(card, []).append(Share(lab, workload, Resources(vram=amount)))
        return NodeUse(node, shares, [(card, cards[card.id]) for card in node.cards])
