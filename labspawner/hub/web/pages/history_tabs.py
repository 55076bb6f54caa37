"""What the tabs that read the history show: activity, audit, refusals and usage."""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from heapq import nlargest
from typing import Any

from labspawner.core.base.durations import duration_in_words
from labspawner.core.base.refusals import Code, Refusal
from labspawner.core.base.resources import GIB, MIB, Resource
from labspawner.core.base.text import Language, Text, _, ngettext
from labspawner.core.model.activity import headline
from labspawner.core.model.events import Action, Event
from labspawner.core.model.particulars import amount_of, particulars, problem_of
from labspawner.core.model.spans import Group, Total
from labspawner.core.model.wording import explain
from labspawner.hub.web import action_names, rendering
from labspawner.hub.web.charts import Chart, column_chart, day_axis, rounded
from labspawner.hub.web.form_choices import CAUSES
from labspawner.hub.web.pages.base import LivePage
from labspawner.operations.activity.audit import RECENT, AuditQueries
from labspawner.operations.activity.reports import Report, Reports

_USAGE_ROWS = 200
_GROUPINGS = {"tenant": _("Tenant"), "lab": _("Lab"), "person": _("Person"), "job": _("Job")}
# Each measure's name, its unit, and the heading of its column.
_MEASURES = {
    "gpus": (_("GPUs"), _("GPU-hours"), _("GPU-hours")),
    "vram": (_("VRAM"), _("GiB-hours"), _("VRAM, GiB-hours")),
    "cpu": (_("CPU"), _("CPU-hours"), _("CPU-hours")),
    "memory": (_("Memory"), _("GiB-hours"), _("Memory, GiB-hours")),
}


@dataclass(frozen=True)
class _Measure:
    """A measure of which something was reserved in a report's period."""

    key: str
    name: Text
    heading: Text
    tone: int
    chart: Chart
    total: float
    most: float


async def activity_tab(page: LivePage, lab: str) -> dict[str, Any]:
    """The context of `lab/activity.html`, for one lab."""
    filters = _filters(page, "search", "actor", "action")
    context = _search_form(filters) | {"actions": action_names.IN_A_LAB}
    try:
        events = await page.use(AuditQueries).activity(
            page.caller, lab, page.offset, page.page_size + 1, filters
        )
    except Refusal as refusal:
        return context | {"unavailable": explain(refusal)}
    return context | _table(page, events)


async def audit_tab(page: LivePage, *, only_refusals: bool) -> dict[str, Any]:
    """The context of `lab/activity.html` for all labs, or of `admin/refusals.html`."""
    audit, filters = page.use(AuditQueries), _filters(page, "search", "lab", "actor")
    try:
        if only_refusals:
            context = _search_form(filters)
            filters = filters | {"action": Action.REFUSED}
            counts = await audit.recent_refusals(page.caller)
            causes = [
                (code, CAUSES.get(Code(code), code), count)
                for code, count in counts.items()
                if code in list(Code)
            ]
            context |= {"causes": causes, "days": RECENT.days}
        else:
            filters |= _filters(page, "action")
            context = _search_form(filters) | {"actions": action_names.EVERYWHERE}
        events = await audit.search(page.caller, filters, page.offset, page.page_size + 1)
    except Refusal as refusal:
        return context | {"unavailable": explain(refusal)}
    return context | _table(page, events)


async def usage_tab(page: LivePage, lab: str | None) -> dict[str, Any]:
    """The context of `usage.html`, for one lab or for all."""
    try:
        report = await page.use(Reports).report(page.caller, lab, _filters(page, "by", "days"))
    except Refusal as refusal:
        if refusal.code is not Code.CLUSTER_UNREACHABLE:
            raise
        return {"unavailable": explain(refusal)}
    drawn = await asyncio.to_thread(draw_report, report, page.language)
    return {"report": report, "groupings": _GROUPINGS, "drawn_report": drawn}


def draw_report(report: Report, language: Language) -> str:
    """A report's charts and tables. A year's take too long for the event loop."""
    largest = nlargest(_USAGE_ROWS, report.totals.items(), _gpu_hours)
    context = {
        "report": report,
        "groupings": _GROUPINGS,
        "measures": list(_measures(report, language)),
        "largest": largest,
        "is_measured": any(
            total.used is not None for _group, sums in largest for total in sums.values()
        ),
        "causes": CAUSES,
        "rounded": rounded,
        "peak": _peak,
        "asked": _asked,
        "lasting": lambda seconds: duration_in_words(timedelta(seconds=seconds)),
    }
    return rendering.render("usage_report.html", language, **context)


def _filters(page: LivePage, *keys: str) -> dict[str, str | None]:
    return {key: page.get_query_argument(key, None) for key in keys}


def _search_form(filters: dict[str, str | None]) -> dict[str, Any]:
    return {"filters": filters, "is_filtered": any(filters.values())}


def _table(page: LivePage, events: list[Event]) -> dict[str, Any]:
    return {
        "events": events[: page.page_size],
        "headline": headline,
        "particulars": particulars,
        "problem_of": problem_of,
        "pager": page.pager(len(events) > page.page_size),
    }


def _measures(report: Report, language: Language) -> Iterator[_Measure]:
    days = [(report.start + timedelta(number)).date() for number in range(len(report.daily))]
    axis = day_axis(days, language)
    for tone, (key, (name, unit, heading)) in enumerate(_MEASURES.items(), 1):
        hours = [day[key] for day in report.daily]
        if chart := column_chart(unit, axis, [(name, hours)]):
            yield _Measure(key, name, heading, tone, chart, sum(hours), max(hours))


def _gpu_hours(row: tuple[Group, dict[str, Total]]) -> tuple[float, float]:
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
