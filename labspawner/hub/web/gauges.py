"""Used against cap, laid out for templates."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from labspawner.core.base.resources import GIB, MIB, Resource, Resources
from labspawner.core.base.text import Text, Value, _, all_of, ngettext
from labspawner.core.model.usage import Usage

RESOURCE_NAMES = {
    Resource.CPU: _("CPU"),
    Resource.MEMORY: _("Memory"),
    Resource.VRAM: _("VRAM"),
    Resource.DISK: _("Disk"),
}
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
    reading: str
    percent: float
    segments: tuple[Segment, ...] = ()
    note: Text | None = None


def gauge(
    resource: Resource,
    used: int,
    cap: int | None,
    held: Iterable[tuple[Any, int]] = (),
    name: Value | None = None,
    words: Callable[[Any], Value] = lambda holder: holder,
) -> Gauge:
    """A gauge split by holder. `words` names each of the few holders that get a segment.

    With a `cap` of None, there is none.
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
        _reading(resource, used, cap),
        percent(used),
        segments,
    )


def really_used(resource: Resource, amount: int | None) -> Text:
    words = _("unknown") if amount is None else resource.in_words(_steady(resource, amount))
    return _("Really used: {amounts}", amounts=words)


def use_beside_reserved(reserved: Resources, usage: Usage) -> list[Text]:
    """What is reserved, then what of that is really used."""
    held = [each for each in Resource if reserved[each]]
    lines = [_("Reserved: {amounts}", amounts=all_of(each.named(reserved[each]) for each in held))]
    if all(usage.of(each) is None for each in held) and usage.gpu_percent is None:
        return [*lines, _("Really used: {amounts}", amounts=_("unknown"))]
    used = [
        _("{resource} unknown", resource=RESOURCE_NAMES[each])
        if (amount := usage.of(each)) is None
        else each.named(_steady(each, amount))
        for each in held
    ]
    if usage.gpu_percent is not None:
        used.append(_("{percent} percent of the GPU", percent=usage.gpu_percent))
    return [*lines, _("Really used: {amounts}", amounts=all_of(used))]


def _steady(resource: Resource, amount: int) -> int:
    """To a precision that does not flicker at every reading."""
    step = 10 if resource is Resource.CPU else GIB // 4 if amount >= GIB else MIB
    return round(amount / step) * step


def shown_resources(used: Resources, has_gpus: bool) -> list[Resource]:
    return [each for each in Resource if each is not Resource.VRAM or has_gpus or used.vram]


def chips(used: Resources, budget: Resources, has_gpus: bool) -> list[Gauge]:
    return [gauge(each, used[each], budget[each]) for each in shown_resources(used, has_gpus)]


def _reading(resource: Resource, used: int, cap: int | None) -> str:
    amounts = [used] if cap is None else [used, cap]
    # VRAM stays in MiB, the unit in which nvidia-smi shows it.
    if resource is Resource.VRAM:
        return " / ".join(str(resource.public(amount)) for amount in amounts) + " MiB"
    return " / ".join(_short(resource, amount) for amount in amounts)


def _short(resource: Resource, amount: int) -> str:
    if resource is not Resource.CPU and amount > GIB and amount % GIB:
        return f"{round(amount / GIB, 2):g}Gi"
    return resource.compact(amount) if amount else "0"
