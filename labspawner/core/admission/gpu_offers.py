"""The card models that a form can offer, with what is free of each."""

from collections import defaultdict
from dataclasses import dataclass, field, replace

from labspawner.core.base.resources import Resource
from labspawner.core.base.text import Text, _
from labspawner.core.ledger.snapshot import Snapshot
from labspawner.core.model.cards import CardKind, Enforcement, Vendor, model_key
from labspawner.core.model.hardware import ANYWHERE
from labspawner.core.model.request import Template


@dataclass
class ModelOffer:
    kinds: list[CardKind] = field(default_factory=list)
    cards: int = 0
    """How many there are. A slice or a share counts as one."""
    free_cards: int = 0
    largest_free: int = 0

    @property
    def model(self) -> str:
        return self.kinds[0].model

    @property
    def vendor(self) -> Vendor:
        return self.kinds[0].vendor

    @property
    def enforcement(self) -> list[Enforcement]:
        return [
            each for each in Enforcement if any(kind.enforcement is each for kind in self.kinds)
        ]

    @property
    def text(self) -> Text:
        words = Resource.VRAM.in_words
        sizes = {kind.vram for kind in self.kinds}
        if not self.cards:
            return _("{model}: {size}, on demand", model=self.model, size=words(max(sizes)))
        if len(sizes) > 1 or any(kind.divisible for kind in self.kinds):
            return _("{model}: up to {size} free", model=self.model, size=words(self.largest_free))
        return _(
            "{model}: {size}, {free} of {all} free",
            model=self.model,
            size=words(max(sizes)),
            free=self.free_cards,
            all=self.cards,
        )


def model_offers(snapshot: Snapshot, template: Template | None = None) -> list[ModelOffer]:
    """An offer for each model. With a `template`, only nodes that its pod may use count as free."""
    offers: defaultdict[str, ModelOffer] = defaultdict(ModelOffer)
    for kind in sorted(snapshot.card_kinds, key=lambda kind: (kind.vram, kind.model)):
        offers[model_key(kind.model)].kinds.append(kind)
    constraints = ANYWHERE
    if template and not template.has_hooks:
        constraints = replace(template.gpu_constraints, priority=0, preempts=True)
    for offer in offers.values():
        free = snapshot.node_usage.free_cards(offer.model, constraints)
        offer.cards = sum(snapshot.ledger.fleet.cards[kind] for kind in offer.kinds)
        offer.free_cards, offer.largest_free = free.number, free.largest
    return list(offers.values())
