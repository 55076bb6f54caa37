"""The cluster's card models, with what is free of each and how many wait for it."""

from collections import defaultdict
from dataclasses import dataclass, field, replace

from labspawner.core.base.resources import Resource
from labspawner.core.base.text import Text, _, ngettext
from labspawner.core.ledger.snapshot import Snapshot
from labspawner.core.model.card_names import short_names
from labspawner.core.model.cards import CardKind, Enforcement, Vendor, model_key
from labspawner.core.model.hardware import ANYWHERE, Scope
from labspawner.core.model.labs import Lab
from labspawner.core.model.request import Template


@dataclass
class ModelOffer:
    kinds: list[CardKind] = field(default_factory=list)
    short_name: str = ""
    cards: int = 0
    """How many there are. A slice or a share counts as one."""
    free_cards: int = 0
    """How many are in service, with nothing on them and nothing kept there."""
    largest_free: int = 0
    on_demand: bool = False
    """Whether an autoscaled pool can add more."""
    waiting: int = 0
    promised: int = 0
    """How many more would be free, were they not guaranteed to others or booked."""

    @property
    def model(self) -> str:
        return self.kinds[0].model

    @property
    def vendor(self) -> Vendor:
        return self.kinds[0].vendor

    @property
    def vram(self) -> int:
        """That of one card, or if they differ, of the largest."""
        return max(kind.vram for kind in self.kinds)

    @property
    def divisible(self) -> bool:
        return any(kind.divisible for kind in self.kinds)

    @property
    def enforcement(self) -> list[Enforcement]:
        return [
            each for each in Enforcement if any(kind.enforcement is each for kind in self.kinds)
        ]

    @property
    def availability(self) -> Text:
        """Such as "0 of 5 free, 3 waiting"."""
        text = ngettext(
            "{count} of {all} free", "{count} of {all} free", self.free_cards, all=self.cards
        )
        if self.largest_free and not self.free_cards:
            size = Resource.VRAM.in_words(self.largest_free)
            text = _("{free}, up to {size} free on one card", free=text, size=size)
        if self.promised:
            text = ngettext(
                "{free}, {count} promised", "{free}, {count} promised", self.promised, free=text
            )
        if self.on_demand:
            text = _("{free}, more on demand", free=text) if self.cards else _("on demand")
        if self.waiting:
            return ngettext(
                "{free}, {count} waiting", "{free}, {count} waiting", self.waiting, free=text
            )
        return text

    @property
    def text(self) -> Text:
        """Its line in a list to choose from."""
        words = Resource.VRAM.in_words
        sizes = {kind.vram for kind in self.kinds}
        if not self.cards:
            return _("{model}: {size}, on demand", model=self.model, size=words(max(sizes)))
        if len(sizes) > 1 or self.divisible:
            return _("{model}: up to {size} free", model=self.model, size=words(self.largest_free))
        return _(
            "{model}: {size}, {free} of {all} free",
            model=self.model,
            size=words(max(sizes)),
            free=self.free_cards,
            all=self.cards,
        )


def model_offers(
    snapshot: Snapshot, template: Template | None = None, lab: Lab | None = None
) -> list[ModelOffer]:
    """An offer for each model. What spare jobs have counts as free.

    With a `template`, only nodes that its pod may use do. Promised cards do only for their `lab`.
    """
    scope = Scope(closed=snapshot.promises.cards_for(lab)[1])
    offers: defaultdict[str, ModelOffer] = defaultdict(ModelOffer)
    for kind in sorted(snapshot.card_kinds, key=lambda kind: (kind.vram, kind.model)):
        offers[model_key(kind.model)].kinds.append(kind)
    constraints = ANYWHERE
    if template and not template.has_hooks:
        constraints = replace(template.gpu_constraints, priority=0, preempts=True)
    fleet, names = snapshot.ledger.fleet, short_names(snapshot.card_kinds)
    to_come = {
        model_key(kind.model)
        for node in fleet.to_come()
        if node.available and constraints.allow(node)
        for kind in node.kinds
    }
    for key, offer in offers.items():
        free = snapshot.node_usage.free_cards(offer.model, constraints, scope)
        offer.promised = snapshot.node_usage.free_cards(offer.model, constraints).whole - free.whole
        offer.cards = sum(fleet.cards[kind] for kind in offer.kinds)
        offer.free_cards, offer.largest_free = free.whole, free.largest
        offer.short_name, offer.on_demand = names[key], key in to_come
    if snapshot.lines:
        largest = {
            key: offer.vram if offer.on_demand else offer.largest_free
            for key, offer in offers.items()
        }
        for key, number in snapshot.lines.waiting_for_cards(largest):
            # Its model may have gone since it was last decided.
            if key in offers:
                offers[key].waiting += number
    return list(offers.values())
