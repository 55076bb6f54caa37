"""What the tabs that read the history show: activity, audit, refusals and usage."""

import asyncio
from datetime import date, timedelta
from typing import Any

from labspawner.core.base.refusals import Code, Objection, Refusal
from labspawner.core.base.text import Text, _
from labspawner.core.model.activity import headline
from labspawner.core.model.events import Action, Event
from labspawner.core.model.field_labels import without_key
from labspawner.core.model.particulars import particulars, problem_of
from labspawner.core.model.periods import Period
from labspawner.core.model.wording import explain
from labspawner.hub.web import action_names, tables
from labspawner.hub.web.form_choices import CAUSES
from labspawner.hub.web.pages.base import LivePage
from labspawner.hub.web.usage_report import GROUPINGS, draw_report, model_name
from labspawner.operations.activity.audit import RECENT, AuditQueries
from labspawner.operations.activity.reports import PARAMETERS, Reports

_DAY_FIELDS = ("first_day", "last_day")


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
    asked = {key: value for key, value in _filters(page, *PARAMETERS).items() if value}
    context = {
        "asked": asked,
        "groupings": GROUPINGS,
        "model_name": model_name,
        "link": tables.link,
        "periods": _usual_periods(page.runtime.events.clock().date()),
    }
    try:
        report = await page.use(Reports).report(page.caller, lab, asked)
    except Refusal as refusal:
        if refusal.code is Code.CLUSTER_UNREACHABLE:
            return {"unavailable": explain(refusal)}
        errors = {
            each.field: without_key(each.text)
            for each in refusal.reasons
            if isinstance(each, Objection) and each.field in _DAY_FIELDS
        }
        # Nothing else can be typed into the form.
        if not errors:
            raise
        page.set_status(refusal.code.status)
        return context | {"errors": errors}
    asked.pop("days", None)
    period = report.period
    asked |= {"by": report.by, "first_day": str(period.first), "last_day": str(period.last)}
    if report.breakdown.model:
        asked["model"] = report.breakdown.model
    drawn = await asyncio.to_thread(draw_report, report, page.language)
    return context | {"report": report, "errors": {}, "drawn_report": drawn}


def _usual_periods(today: date) -> list[tuple[Text, Period]]:
    this_month = Period(today.replace(day=1), today)
    end_of_last_month = this_month.first - timedelta(1)
    return [
        (_("Today"), Period(today, today)),
        *(
            (_("The last {days} days", days=days), Period.asked(today, None, None, days))
            for days in (7, 30, 90, 365)
        ),
        (_("This month"), this_month),
        (_("Last month"), Period(end_of_last_month.replace(day=1), end_of_last_month)),
    ]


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
