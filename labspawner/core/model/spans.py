"""What each pod held for how long, and the sums of that."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import accumulate

from labspawner.core.base.refusals import Kind

MEASURES = ("cpu", "memory", "vram", "gpus")
"""In cores, GiB and cards. A pod counts each card that it has a part of."""
GROUPINGS = {
    "tenant": ("tenant",),
    "lab": ("tenant", "lab"),
    "person": ("person",),
    "job": ("lab", "person", "name"),
}
_HOUR = timedelta(hours=1)


@dataclass
class Span:
    pod: str
    lab_id: str
    tenant: str
    lab: str
    person: str
    kind: str
    name: str
    began: datetime
    until: datetime
    is_over: bool = False
    reserved: dict[str, float] = field(default_factory=dict)
    used: dict[str, list[float]] = field(default_factory=dict)
    """For each measure that was ever read: its hours, and its peak."""

    def hours_within(self, start: datetime, end: datetime) -> float:
        return max(0, (min(self.until, end) - max(self.began, start)) / _HOUR)


@dataclass(frozen=True)
class Total:
    """`used` is None where nothing was ever measured."""

    reserved: float
    peak: float
    used: float | None
    used_peak: float | None


def totals(
    spans: Iterable[Span], by: str, start: datetime, end: datetime
) -> dict[tuple[str, ...], dict[str, Total]]:
    groups = defaultdict(list)
    for span in spans:
        if span.hours_within(start, end) and (by != "job" or span.kind == Kind.JOB):
            groups[tuple(getattr(span, column) for column in GROUPINGS[by])].append(span)
    return {
        key: {measure: _total(group, measure, start, end) for measure in MEASURES}
        for key, group in sorted(groups.items())
    }


def daily(spans: Iterable[Span], start: datetime, days: int) -> list[dict[str, float]]:
    """The reserved hours of each day from `start`."""
    sums = [dict.fromkeys(MEASURES, 0.0) for _day in range(days)]
    for span in spans:
        for day in range(
            max(0, (span.began - start).days), min(days, (span.until - start).days + 1)
        ):
            hours = span.hours_within(start + timedelta(day), start + timedelta(day + 1))
            for measure in MEASURES:
                sums[day][measure] += hours * span.reserved[measure]
    return sums


def _total(spans: Sequence[Span], measure: str, start: datetime, end: datetime) -> Total:
    def steps() -> Iterator[tuple[datetime, float]]:
        for span in spans:
            yield span.began, span.reserved[measure]
            yield span.until, -span.reserved[measure]

    # Use is kept as one sum for each pod, so a pod that crosses the period's edge is prorated.
    measured = [
        (
            span.used[measure],
            span.hours_within(start, end) / span.hours_within(span.began, span.until),
        )
        for span in spans
        if measure in span.used
    ]
    return Total(
        sum(span.hours_within(start, end) * span.reserved[measure] for span in spans),
        max(accumulate(change for _time, change in sorted(steps()))),
        sum(hours * part for (hours, _peak), part in measured) if measured else None,
        max((peak for (_hours, peak), _part in measured), default=None),
    )
