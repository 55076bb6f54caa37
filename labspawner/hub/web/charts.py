"""The geometry of a chart, which `charts.html` draws. Positions are percent of the plot."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime

from labspawner.core.base.text import Language, Value, _

_MOST_STEPS = 4
_MOST_DATES = 5
_MOST_MONTHS = 4
_WEEK = 7
_HOURS_IN_A_DAY = 24


@dataclass(frozen=True)
class Tick:
    label: Value
    at: float


@dataclass(frozen=True)
class XAxis:
    """What the columns stand for: a name for each, and a tick under a few."""

    title: Value
    names: Sequence[Value]
    ticks: Sequence[Tick]


@dataclass(frozen=True)
class Column:
    """One amount and one height for each series, from the bottom up. A gap has none."""

    name: Value
    amounts: Sequence[float]
    heights: Sequence[float]


@dataclass(frozen=True)
class Chart:
    unit: Value
    series: Sequence[Value]
    columns: Sequence[Column]
    x_axis: XAxis
    y_ticks: Sequence[Tick]


def column_chart(
    unit: Value, x_axis: XAxis, series: Sequence[tuple[Value, Sequence[float | None]]]
) -> Chart | None:
    """Columns in which the named series are stacked. None if all are zero.

    A column with an unknown amount is a gap.
    """
    given = zip(*(amounts for _name, amounts in series), strict=True)
    stacks = [() if None in stack else stack for stack in given]
    if (highest := max(map(sum, stacks), default=0)) <= 0:
        return None
    ticks = round_ticks(highest)
    top = ticks[-1]
    return Chart(
        unit,
        [name for name, _amounts in series],
        [
            Column(name, [rounded(each) for each in stack], [_percent(each, top) for each in stack])
            for name, stack in zip(x_axis.names, stacks, strict=True)
        ],
        x_axis,
        [Tick(each, _percent(each, top)) for each in ticks],
    )


def round_ticks(highest: float) -> list[float]:
    """From zero to `highest` or just beyond, in steps of 1, 2 or 5 times a power of ten."""
    # A message shows three decimals, so finer steps would read alike.
    least = max(highest / _MOST_STEPS, 0.001)
    power = 10.0 ** math.floor(math.log10(least))
    step = next(each * power for each in (1, 2, 5, 10) if each * power >= least)
    steps = max(1, math.ceil(round(highest / step, 6)))
    return [round(each * step, 3) for each in range(steps + 1)]


def day_axis(days: Sequence[date], language: Language) -> XAxis:
    """An axis of consecutive days, with ticks a few days, weeks or months apart."""
    marked: Mapping[int, Value]
    if len(days) > _MOST_DATES * 4 * _WEEK:
        firsts = [index for index, day in enumerate(days) if day.day == 1]
        every = max(2, math.ceil(len(firsts) / _MOST_MONTHS))
        marked = {
            index: f"{language.month(days[index])} {days[index].year}" for index in firsts[::every]
        }
    else:
        every = math.ceil(len(days) / _MOST_DATES)
        if every > _WEEK / 2:
            every = math.ceil(every / _WEEK) * _WEEK
        # Counted from the end, so that today has one.
        marked = {
            index: f"{days[index].day} {language.month(days[index])}"
            for index in reversed(range(len(days) - 1, -1, -every))
        }
    return XAxis(
        _("Day (UTC)"),
        [f"{day.day} {language.month(day)} {day.year}" for day in days],
        [Tick(label, _percent(index + 0.5, len(days))) for index, label in marked.items()],
    )


def hour_axis(hours: Sequence[datetime], language: Language) -> XAxis:
    """An axis of consecutive hours from a midnight, with ticks at some of its hours or days."""
    days = [f"{hour.day} {language.month(hour)}" for hour in hours]
    times = [f"{hour:%H:%M}" for hour in hours]
    if len(hours) > _HOURS_IN_A_DAY:
        labels, every = (
            days,
            _HOURS_IN_A_DAY * math.ceil(len(hours) / _HOURS_IN_A_DAY / _MOST_DATES),
        )
    else:
        labels, every = times, math.ceil(len(hours) / _MOST_STEPS)
    return XAxis(
        _("Hour (UTC)"),
        [f"{day}, {time}" for day, time in zip(days, times, strict=True)],
        [Tick(labels[index], _percent(index, len(hours))) for index in range(0, len(hours), every)],
    )


def rounded(amount: float) -> float:
    """An amount to about three digits, as a chart or a report shows it."""
    if amount >= 1:
        return float(round(amount, 0 if amount >= 100 else 1 if amount >= 10 else 2))
    return float(round(amount, 2 if amount >= 0.1 else 3))


def _percent(part: float, whole: float) -> float:
    return round(100 * part / whole, 2)
