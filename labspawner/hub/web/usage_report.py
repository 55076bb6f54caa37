"""A usage report's charts and tables, as `usage_report.html` draws them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from heapq import nlargest

from labspawner.core.base.durations import duration_in_words
from labspawner.core.base.resources import GIB, MIB, Resource
from labspawner.core.base.text import Language, Text, Value, _, ngettext
from labspawner.core.model.card_states import CardHistory, ModelHistory
from labspawner.core.model.particulars import amount_of
from labspawner.core.model.spans import MEASURES, UNKNOWN_MODEL, Group, GroupSums
from labspawner.hub.web import rendering
from labspawner.hub.web.charts import Chart, column_chart, day_axis, hour_axis, rounded
from labspawner.hub.web.form_choices import CAUSES
from labspawner.operations.activity.reports import Report

GROUPINGS = {
    "tenant": _("Tenant"),
    "lab": _("Lab"),
    "person": _("Person"),
    "job": _("Job"),
    "model": _("Card model"),
}
_USAGE_ROWS = 200
_HOLDER_ROWS = 20
# Each measure's name, its unit, and the heading of its column.
_MEASURES = {
    "gpus": (_("GPUs"), _("GPU-hours"), _("GPU-hours")),
    "vram": (_("VRAM"), _("GiB-hours"), _("VRAM, GiB-hours")),
    "cpu": (_("CPU"), _("CPU-hours"), _("CPU-hours")),
    "memory": (_("Memory"), _("GiB-hours"), _("Memory, GiB-hours")),
}
_SPARE_TONE = 5
# Each state of a card, with its name and its colour.
_STATES = {
    "used": (_("Used"), 1),
    "spare": (_("Spare work"), _SPARE_TONE),
    "idle": (_("Idle"), 6),
    "asked": (_("Asked for"), 2),
}


@dataclass(frozen=True)
class _Measure:
    """A measure of which something was reserved in a report's period."""

    key: str
    name: Text
    heading: Text
    tones: tuple[int, int]
    chart: Chart
    total: float
    most: float


def draw_report(report: Report, language: Language) -> str:
    """A report's charts and tables. A year's take too long for the event loop."""
    largest = nlargest(_USAGE_ROWS, report.totals.items(), _gpu_hours)
    spare = _with_spare_work(report)
    heading = language.say(GROUPINGS[report.by])
    if report.by != "model" and "model" in report.columns:
        heading += f" · {language.say(GROUPINGS['model'])}"
    context = {
        "report": report,
        "heading": heading,
        "row_name": partial(_row_name, report.columns, language),
        "measures": list(_measures(report, language)),
        "largest": largest,
        "is_measured": any(
            sums[each].used is not None for _group, sums in largest for each in MEASURES
        ),
        "spare": [(group, report.totals[group]) for *_hours, group in nlargest(_USAGE_ROWS, spare)],
        "spare_count": len(spare),
        "money": _money(report.currency, language),
        "holders": report.holders[:_HOLDER_ROWS],
        "card_charts": list(_card_charts(report.cards, language)) if report.cards else [],
        "state_tones": [tone for _name, tone in _STATES.values()],
        "causes": CAUSES,
        "rounded": rounded,
        "peak": _peak,
        "asked": _asked,
        "lasting": lambda seconds: duration_in_words(timedelta(seconds=seconds)),
    }
    return rendering.render("usage_report.html", language, **context)


def model_name(model: str) -> Value:
    return _("Unknown model") if model == UNKNOWN_MODEL else model or _("No GPU")


def _row_name(columns: tuple[str, ...], language: Language, group: Group) -> str:
    values = dict(zip(columns, group, strict=True))
    model = values.pop("model", None)
    parts: list[Value] = [each for each in values.values() if each]
    if values and not parts:
        parts = [_("Other work") if "person" in values else _("Servers outside labs")]
    if model is not None:
        parts.append(model_name(model))
    return " · ".join(map(language.say, parts))


def _money(currency: str | None, language: Language) -> Callable[[float], str] | None:
    """How to write a cost, or None if there are no prices."""
    if currency is None:
        return None
    return lambda cost: f"{cost:.2f}".replace(".", language.decimal_mark) + f" {currency}".rstrip()


def _measures(report: Report, language: Language) -> Iterator[_Measure]:
    days = [(report.start + timedelta(number)).date() for number in range(len(report.daily))]
    axis = day_axis(days, language)
    for tone, (key, (name, unit, heading)) in enumerate(_MEASURES.items(), 1):
        hours = [day[key] for day in report.daily]
        spare = [day[f"spare_{key}"] for day in report.daily]
        series = [(name, hours)]
        if any(spare):
            series = [(_("Ordinary work"), hours), (_("Spare work"), spare)]
        if chart := column_chart(unit, axis, series):
            both = list(map(sum, zip(hours, spare, strict=True)))
            yield _Measure(key, name, heading, (tone, _SPARE_TONE), chart, sum(both), max(both))


def _card_charts(history: CardHistory, language: Language) -> Iterator[tuple[ModelHistory, Chart]]:
    if history.step < timedelta(days=1):
        axis = hour_axis(history.times, language)
    else:
        axis = day_axis([time.date() for time in history.times], language)
    for each in history.models:
        series = [
            (name, [getattr(use, state) if use else None for use in each.steps])
            for state, (name, _tone) in _STATES.items()
        ]
        if chart := column_chart(_("GPUs"), axis, series):
            yield each, chart


def _with_spare_work(report: Report) -> list[tuple[float, float, Group]]:
    """The spare GPU- and CPU-hours of each group that has any spare work."""
    if not any(day[f"spare_{each}"] for day in report.daily for each in MEASURES):
        return []
    return [
        (sums["gpus"].spare, sums["cpu"].spare, group)
        for group, sums in report.totals.items()
        if any(sums[each].spare for each in MEASURES)
    ]


def _gpu_hours(row: tuple[Group, GroupSums]) -> tuple[float, float]:
    """On a site without GPUs, CPU-hours decide."""
    return row[1]["gpus"].reserved, row[1]["cpu"].reserved


def _peak(measure: str, peak: float) -> Text:
    if measure == "gpus":
        return ngettext("{count} GPU", "{count} GPUs", peak)
    if measure == "cpu":
        return Resource.CPU.in_words(amount_of(Resource.CPU, peak))
    return Resource(measure).in_words(round(peak * GIB / MIB) * MIB)


def _asked(resource: str, amount: float) -> Text:
    return Resource(resource).named(amount_of(Resource(resource), amount))
