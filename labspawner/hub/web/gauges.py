"""Used against cap, laid out for templates."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

from labspawner.core.base.resources import GIB, MIB, NOTHING, RESOURCE_NAMES, Resource, Resources
from labspawner.core.base.text import Text, Value, _, all_of, ngettext
from labspawner.core.ledger.snapshot import Snapshot
from labspawner.core.model.labs import Lab
from labspawner.core.model.usage import Usage
from labspawner.operations.workloads.amounts import WorkAmounts

# As many as the style sheet has colours.
_MOST_SEGMENTS = 6


@dataclass(frozen=True)
class Segment:
    name: Value
    amount: Text
    percent: float


@dataclass(frozen=True)
class Gauge:
    resource: Resource
    name: Value
    reading: Value
    percent: float
    segments: tuple[Segment, ...] = ()
    note: Text | None = None
    beyond: tuple[Text, ...] = ()
    """What is held besides, and is no part of the reading."""


@dataclass(frozen=True)
class Beyond:
    """What is held outside the budgets: by spare jobs, and by work on bookings."""

    spare: Resources = NOTHING
    booked: Resources = NOTHING

    @classmethod
    def of(cls, snapshot: Snapshot, *labs: Lab) -> "Beyond":
        return cls(
            sum(map(snapshot.spare, labs), NOTHING), sum(map(snapshot.booked, labs), NOTHING)
        )

    def added_to(self, shown: Gauge) -> Gauge:
        resource, lines = shown.resource, []
        if spare := self.spare[resource]:
            lines.append(_("+ {amount} in spare jobs", amount=resource.in_words(spare)))
        if booked := self.booked[resource]:
            lines.append(_("+ {amount} on a booking", amount=resource.in_words(booked)))
        return replace(shown, beyond=tuple(lines)) if lines else shown


def gauge(
    resource: Resource,
    used: int,
    cap: int | None,
    held: Iterable[tuple[Any, int]] = (),
    name: Value | None = None,
    words: Callable[[Any], Value] = lambda holder: holder,
    *,
    of_a_lab: bool = False,
) -> Gauge:
    """A gauge split by holder. `words` names each of the few holders that get a segment.

    With a `cap` of None, there is none. A lab's VRAM reads in MiB, as nvidia-smi shows it inside.
    """

    def percent(amount: int) -> float:
        return round(100 * amount / max(cap, used), 2) if cap else 0

    parts = sorted((part for part in held if part[1]), key=lambda part: -part[1])
    named = _MOST_SEGMENTS - 1 if len(parts) > _MOST_SEGMENTS else _MOST_SEGMENTS
    parts, rest = [(words(holder), amount) for holder, amount in parts[:named]], parts[named:]
    if rest:
        others = ngettext("{count} other", "{count} others", len(rest))
        parts.append((others, sum(amount for _holder, amount in rest)))
    segments = tuple(
        Segment(holder, resource.in_words(amount), percent(amount)) for holder, amount in parts
    )
    return Gauge(
        resource,
        name or RESOURCE_NAMES[resource],
        _reading(resource, used, cap, in_mib=of_a_lab and resource is Resource.VRAM),
        percent(used),
        segments,
    )


def really_used(resource: Resource, amount: int) -> Text:
    return _("Really used: {amounts}", amounts=resource.in_words(_steady(resource, amount)))


def reserved_in_short(work: WorkAmounts) -> list[Value]:
    """Amounts for a table's cell: "2 CPUs", "4 GiB", "A100 with 8 GiB". None is left out."""
    gpus, vram, model = work.gpus, work.vram, work.model
    amounts = {Resource.CPU: work.cpu, Resource.MEMORY: work.memory}
    parts: list[Value] = [each.in_words(amount) for each, amount in amounts.items() if amount]
    if gpus:
        cards: Value = ngettext("{count} GPU", "{count} GPUs", gpus)
        if model:
            cards = model if gpus == 1 else f"{gpus} \N{MULTIPLICATION SIGN} {model}"
        if vram:
            cards = _("{cards} with {vram}", cards=cards, vram=Resource.VRAM.in_words(vram))
        parts.append(cards)
    return parts


def used_of(reserved: Resources, usage: Usage) -> Text | None:
    """What is really used of that which is reserved, as far as this site measures it."""
    used = [
        each.named(_steady(each, amount))
        for each in Resource
        if reserved[each] and (amount := usage.of(each)) is not None
    ]
    if usage.gpu_percent is not None:
        used.append(_("{percent} percent of the GPU", percent=usage.gpu_percent))
    return _("Really used: {amounts}", amounts=all_of(used)) if used else None


def _steady(resource: Resource, amount: int) -> int:
    """To a precision that does not flicker at every reading."""
    step = 10 if resource is Resource.CPU else GIB // 4 if amount >= GIB else MIB
    return round(amount / step) * step


def shown_resources(used: Resources, has_gpus: bool) -> list[Resource]:
    return [each for each in Resource if each is not Resource.VRAM or has_gpus or used.vram]


def chips(used: Resources, budget: Resources, has_gpus: bool) -> list[Gauge]:
    shown = shown_resources(used, has_gpus)
    return [gauge(each, used[each], budget[each], of_a_lab=True) for each in shown]


def lab_chips(snapshot: Snapshot, lab: Lab) -> list[Gauge]:
    of_the_budget = chips(snapshot.used(lab), lab.budget, snapshot.has_gpus)
    return list(map(Beyond.of(snapshot, lab).added_to, of_the_budget))


def _reading(resource: Resource, used: int, cap: int | None, *, in_mib: bool) -> Value:
    """Used and cap with one unit: "1.5 / 4", "16 / 32 GiB"."""
    amounts = [used] if cap is None else [used, cap]
    if resource is Resource.CPU or in_mib:
        numbers = list(map(resource.public, amounts))
    else:
        numbers = [round(amount / GIB, 2) for amount in amounts]
    both = numbers[0] if cap is None else _("{used} / {cap}", used=numbers[0], cap=numbers[1])
    if resource is Resource.CPU:
        return both
    return _("{number} MiB", number=both) if in_mib else _("{number} GiB", number=both)
