"""The launch form's hardware cards: what each gives this person in this lab, and what is free."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

from labspawner.core.admission.gpu_choice import Sizes, asks_to_try, read_ask
from labspawner.core.admission.gpu_offers import ModelOffer
from labspawner.core.admission.planning import vram_allowance
from labspawner.core.base.refusals import Refusal
from labspawner.core.base.resources import GIB, Resource
from labspawner.core.base.text import Text, Value, _
from labspawner.core.ledger.snapshot import Snapshot
from labspawner.core.model.cards import GpuAsk, model_key
from labspawner.core.model.hardware import ANYWHERE
from labspawner.core.model.labs import Lab
from labspawner.core.model.options import LaunchOptions, read_options
from labspawner.core.model.request import Request

CardKind = Literal["share", "whole", "model"]
CardState = Literal["free", "taken", "never"]

_words = Resource.VRAM.in_words


@dataclass(frozen=True)
class HardwareCard:
    kind: CardKind
    title: Value
    detail: Value
    room: Text
    state: CardState
    vram: int | None = None
    """What a share, or the whole, comes to."""
    model: str | None = None
    divisible: bool = False


def usual_share(most: int) -> int:
    """A round amount that leaves room for two more like it: 4 GiB of 12, 16 GiB of 48."""
    share = GIB
    while 2 * share <= most // 3:
        share *= 2
    return min(share, most // 2)


def hardware_cards(
    snapshot: Snapshot, lab: Lab, request: Request, offers: list[ModelOffer]
) -> Iterator[HardwareCard]:
    """Nothing on a cluster without GPUs. Of what is asked, only the vendor changes the cards."""
    if not offers:
        return
    allowance, constraints = (
        vram_allowance(snapshot, lab, request),
        request.template.gpu_constraints,
    )
    if request.template.has_hooks:
        # A hook may open any node to it.
        constraints = ANYWHERE
    nodes = snapshot.ledger.fleet.samples(constraints)
    one = read_ask(snapshot, replace(request, options=_any_one_gpu(lab, request)))
    assert one is not None
    one = replace(one, vram=0)
    sizes = Sizes.on(nodes, one)
    is_divisible = any(offer.divisible for offer in offers)
    free = allowance if request.is_spare else snapshot.free(lab).vram
    usable = [each for each in offers if any(map(one.matches, each.kinds))]
    largest_free = max(
        (each.vram if each.on_demand else each.largest_free for each in usable), default=0
    )

    def amount_card(kind: CardKind, title: Text, amount: int, detail: Text) -> HardwareCard:
        if not amount:
            return HardwareCard(kind, title, "", _never(lab, allowance, sizes), "never")
        room = _("{amount} free in the lab", amount=_words(free))
        if request.is_spare:
            room = _("Beyond the budget")
        if largest_free < amount <= free:
            room = _("No card has that free now")
        state: CardState = "free" if amount <= min(free, largest_free) else "taken"
        return HardwareCard(kind, title, detail, room, state, amount)

    if is_divisible:
        parts = replace(sizes, whole=[])
        share = parts.at_most(max(usual_share(min(allowance, sizes.divisible)), sizes.step))
        share = share if share <= allowance else 0
        yield amount_card("share", _("A share"), share, _("{size} of one GPU", size=_words(share)))

    whole = 0
    if sizes.at_most(allowance):
        whole = asks_to_try(snapshot, allowance, one, constraints)[0][0].vram
    if not is_divisible:
        title, detail = _("Any GPU"), _("One card of up to {size}", size=_words(whole))
    elif whole == sizes.largest < allowance:
        title, detail = _("The largest GPU"), _("All of its {size}", size=_words(whole))
    else:
        is_limited = allowance < lab.budget.vram
        title = _("All the VRAM you may use") if is_limited else _("The lab's whole VRAM")
        detail = _("{size} on one GPU", size=_words(whole))
    yield amount_card("whole", title, whole, detail)

    booked = {model_key(one.booking.model) for one in snapshot.promises.of_lab(lab) if one.is_open}
    for offer in offers:
        of_model = Sizes.on(nodes, GpuAsk(1, 0, offer.model))
        most = vram_allowance(snapshot, lab, request, is_booked=model_key(offer.model) in booked)
        yield _model_card(lab, offer, of_model, offer.vram if request.is_spare else most)


def _any_one_gpu(lab: Lab, request: Request) -> LaunchOptions:
    """What a card that names no model asks for, once the lab's defaults are filled in."""
    usual = LaunchOptions()
    # Defaults that were written with kubectl may not be readable.
    with suppress(Refusal):
        usual = read_options(
            {key: lab.defaults.get(key) for key in ("gpu_model", "gpu_vendor")}, {}
        )
    vendor = request.options.gpu_vendor or usual.gpu_vendor
    return LaunchOptions(gpus=1, gpu_model=usual.gpu_model, gpu_vendor=vendor)


def _model_card(lab: Lab, offer: ModelOffer, sizes: Sizes, allowance: int) -> HardwareCard:
    size = _words(offer.vram)
    detail = _("{size}, can be shared", size=size) if offer.divisible else size
    state: CardState = "free" if offer.largest_free or offer.on_demand else "taken"
    room = offer.availability
    if not sizes.at_most(allowance):
        state, room = "never", _never(lab, allowance, sizes)
    return HardwareCard(
        "model", offer.short_name, detail, room, state, None, offer.model, offer.divisible
    )


def _never(lab: Lab, allowance: int, sizes: Sizes) -> Text:
    if not sizes.largest:
        return _("Not for this environment")
    if not lab.budget.vram:
        return _("This lab has no VRAM")
    if allowance < lab.budget.vram:
        return _("Over your limit of {amount}", amount=_words(allowance))
    return _("Over the lab's {amount}", amount=_words(allowance))
