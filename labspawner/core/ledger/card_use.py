"""The cards of one model that are in service, each with the work that will not give way."""

from dataclasses import dataclass, field
from datetime import UTC, datetime

from labspawner.core.ledger.ledger import Ledger
from labspawner.core.model.cards import Card, model_key
from labspawner.core.model.hardware import CardKey, Node
from labspawner.core.model.holdings import Workload
from labspawner.core.model.leases import sure_end

NEVER = datetime.max.replace(tzinfo=UTC)


@dataclass(slots=True)
class CardUse:
    node: Node
    card: Card
    work: list[tuple[Workload, int]] = field(default_factory=list)
    """Each workload but spare jobs, with the VRAM that it has of this card."""

    @property
    def key(self) -> CardKey:
        return self.node.name, self.card.id

    @property
    def is_full(self) -> bool:
        return sum(vram for _workload, vram in self.work) >= self.card.vram

    def clear_at(self, now: datetime, but_for: str | None = None) -> datetime:
        """When all its work has surely ended, or else `NEVER`. `but_for` is a namespace."""
        others = (each for each, _vram in self.work if each.namespace != but_for)
        return max([now, *(sure_end(each, now) or NEVER for each in others)])


def cards_in_service(ledger: Ledger, model: str) -> dict[CardKey, CardUse]:
    """`model` is a model's key."""
    uses: dict[CardKey, CardUse] = {}
    for name, node in sorted(ledger.nodes.items()):
        cards = [
            card
            for kind, alike in node.cards_by_kind
            if node.available and model_key(kind.model) == model
            for card in alike
            if card.healthy
        ]
        uses.update(((name, card.id), CardUse(node, card)) for card in cards)
        for workload in ledger.workloads_on(name) if cards else ():
            for id, vram in workload.assignment.cards if workload.assignment else ():
                if (name, id) in uses and not workload.is_spare:
                    uses[name, id].work.append((workload, vram))
    return uses


def cards_of(ledger: Ledger, workload: Workload, model: str) -> set[CardKey]:
    """A workload's cards of the model with this key, in service or not."""
    at = workload.assignment
    if at is None or (node := ledger.nodes.get(at.node)) is None:
        return set()
    alike = (card for card in node.cards if model_key(card.kind.model) == model)
    return {(node.name, card.id) for card in alike} & at.card_keys
