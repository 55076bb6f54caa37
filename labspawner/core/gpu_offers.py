"""The card models that a form can offer, with what is free of each."""

from collections import defaultdict
from dataclasses import dataclass, field

from labspawner.core.cards import CardKind, Enforcement, Vendor, model_key
from labspawner.core.request import Template
from labspawner.core.resources import Resource
from labspawner.core.snapshot import Snapshot
from labspawner.core.text import Text, _


@dataclass
class ModelOffer:
    kinds: list[CardKind] = field(default_factory=list)
    pieces: list[int] = field(default_factory=list)
    """The free VRAM of each card, slice or share."""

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
        words, sizes = Resource.VRAM.in_words, {kind.vram for kind in self.kinds}
        if not self.pieces:
            return _("{model}: {size}, on demand", model=self.model, size=words(max(sizes)))
        if len(sizes) > 1 or any(kind.divisible for kind in self.kinds):
            return _("{model}: up to {size} free", model=self.model, size=words(max(self.pieces)))
        return _(
            "{model}: {size}, {free} of {all} free",
            model=self.model,
            size=words(max(sizes)),
            free=sum(map(bool, self.pieces)),
            all=len(self.pieces),
        )


def model_offers(snapshot: Snapshot, template: Template | None = None) -> list[ModelOffer]:
    """With a `template`, cards on nodes that its pod may not use are not free."""
    offers: defaultdict[str, ModelOffer] = defaultdict(ModelOffer)
    for kind in sorted(snapshot.card_kinds, key=lambda kind: (kind.vram, kind.model)):
        offers[model_key(kind.model)].kinds.append(kind)
    for node in snapshot.ledger.nodes.values():
        # Placeholders, which every notebook displaces, have a priority below zero.
        room = snapshot.ledger.room(node, preempts_below=0)
        is_open = template is None or template.has_hooks or template.gpu_constraints.allow(node)
        for card in node.cards:
            offers[model_key(card.kind.model)].pieces.append(room.vram(card) if is_open else 0)
    return list(offers.values())
