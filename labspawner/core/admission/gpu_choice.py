"""How much VRAM a request for GPUs can be given, which depends on the cards that there are."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from labspawner.core.base.amounts import SMALLEST_SIZE
from labspawner.core.base.refusals import invalid
from labspawner.core.base.resources import MIB
from labspawner.core.base.text import _
from labspawner.core.ledger.snapshot import Snapshot
from labspawner.core.model.card_names import full_name
from labspawner.core.model.cards import GpuAsk, Vendor
from labspawner.core.model.hardware import Constraints, Node
from labspawner.core.model.request import Request


@dataclass(frozen=True)
class Sizes:
    """The amounts of VRAM that can be had per card: any up to `divisible`, or one of `whole`."""

    divisible: int
    whole: list[int]
    step: int = MIB
    """What each part of a divisible card is a multiple of."""
    rest: int = 0
    """What the largest divisible card has beyond `divisible`, which is less than a step."""

    @classmethod
    def on(cls, nodes: Iterable[Node], ask: GpuAsk) -> "Sizes":
        ask = replace(ask, vram=0)
        divisible, step = 0, MIB
        whole = set()
        for node in nodes:
            parts: list[int] = []
            for kind, number in node.kinds.items():
                if kind.divisible and ask.accepts(kind):
                    parts += [kind.vram] * number
                    step = max(step, kind.step)
                elif number >= ask.count and ask.accepts(kind):
                    whole.add(kind.vram)
            if len(parts) >= ask.count:
                divisible = max(divisible, sorted(parts)[-ask.count])
        return cls(divisible // step * step, sorted(whole), step, divisible % step)

    @property
    def largest(self) -> int:
        return max([self.divisible, *self.whole])

    def at_most(self, amount: int) -> int:
        part = min(amount // self.step * self.step, self.divisible)
        return max([part, *(size for size in self.whole if size <= amount)])

    def at_least(self, amount: int) -> list[int]:
        part = -(-amount // self.step) * self.step
        # Whoever asks for all of a card gets all of it that can be had.
        exact = [min(part, self.divisible)] if amount <= self.divisible + self.rest else []
        return sorted({*exact, *(size for size in self.whole if size >= amount)})

    def is_whole(self, amount: int) -> bool:
        return amount > self.divisible and amount in self.whole


def read_ask(snapshot: Snapshot, request: Request) -> GpuAsk | None:
    """The GPUs that a request asks for, or None.

    Its `vram` is 0 if the request leaves that open.
    """
    options, template = request.options, request.template
    gpus = template.gpus if options.gpus is None else options.gpus
    if gpus == 0:
        for field in ("vram", "gpu_model", "gpu_vendor"):
            if getattr(options, field):
                raise invalid(field, _("It needs at least one GPU. Set gpus, or leave it out."))
        return None
    if options.vram == 0:
        raise invalid("vram", _("A GPU needs some VRAM. Leave it out to take the lab's share."))
    vram = options.vram or template.vram or 0
    models = (kind.model for kind in snapshot.card_kinds)
    model = options.gpu_model and full_name(options.gpu_model, models)
    ask = GpuAsk(gpus, vram, model, options.gpu_vendor, cores=template.gpu_cores)
    if ask.model or ask.vendor:
        return ask
    vendor = template.gpu_vendor or _usual_vendor(snapshot, template.unusable_vendors)
    return replace(ask, vendor=vendor, resource=template.gpu_resource)


def asks_to_try(
    snapshot: Snapshot, budget: int, ask: GpuAsk, constraints: Constraints
) -> list[tuple[GpuAsk, bool]]:
    """The exact amounts to try, the best first, each with whether it is a whole card."""
    nodes = snapshot.ledger.fleet.samples(constraints)
    sizes = Sizes.on(nodes, ask)
    if ask.vram:
        amounts = sizes.at_least(ask.vram) or [ask.vram]
    else:
        share = max(budget // ask.count // MIB * MIB, SMALLEST_SIZE)
        in_service = Sizes.on((node for node in nodes if node.available), ask)
        best = in_service.at_most(share) or sizes.at_most(share)
        # Someone who names no amount wants a card, and a smaller one is better than none.
        smaller = [size for size in reversed(sizes.whole) if size < best]
        amounts = [best, *smaller] if best else sizes.at_least(share)[:1] or [SMALLEST_SIZE]
    return [(replace(ask, vram=amount), sizes.is_whole(amount)) for amount in amounts]


def _usual_vendor(snapshot: Snapshot, unusable: frozenset[Vendor]) -> Vendor | None:
    """The vendor for a request that names none. It is never left open: an image serves only one."""
    present = {kind.vendor for kind in snapshot.card_kinds}
    return next((each for each in Vendor if each in (present - unusable or present)), None)
