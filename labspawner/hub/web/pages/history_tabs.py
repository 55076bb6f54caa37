"""What the tabs that read the history show: activity, audit, refusals and usage."""

import asyncio
from datetime import timedelta
from heapq import nlargest
from typing import Any

from labspawner.core.base.refusals import Code, Refusal
from labspawner.core.base.resources import Resource
from labspawner.core.model.activity import describe
from labspawner.core.model.events import Action, Event
from labspawner.core.model.spans import Group, Total
from labspawner.core.model.wording import explain
from labspawner.hub.web.form_choices import CAUSES
from labspawner.hub.web.pages.base import LivePage
from labspawner.operations.activity.audit import RECENT, AuditQueries
from labspawner.operations.activity.reports import Reports

_USAGE_ROWS = 200


async def activity_tab(page: LivePage, lab: str) -> dict[str, Any]:
    """The context of `lab/activity.html`, for one lab."""
    try:
        events = await page.use(AuditQueries).activity(
            page.caller, lab, page.offset, page.page_size + 1
        )
    except Refusal as refusal:
        return {"unavailable": explain(refusal)}
    return _listed(page, events)


async def audit_tab(page: LivePage, *, only_refusals: bool) -> dict[str, Any]:
    """The context of `lab/activity.html` for all labs, or of `admin/refusals.html`."""
    audit, causes = page.use(AuditQueries), []
    filters = {key: page.get_query_argument(key, None) for key in ("lab", "actor")}
    try:
        if only_refusals:
            filters["action"] = Action.REFUSED
            counts = await audit.recent_refusals(page.caller)
            causes = [
                (CAUSES.get(Code(code), code), counts[code])
                for code in counts
                if code in list(Code)
            ]
        events = await audit.search(page.caller, filters, page.offset, page.page_size + 1)
    except Refusal as refusal:
        return {"unavailable": explain(refusal), "filters": filters}
    return {"causes": causes, "days": RECENT.days, "filters": filters, **_listed(page, events)}


async def usage_tab(page: LivePage, lab: str | None) -> dict[str, Any]:
    """The context of `usage.html`, for one lab or for all."""
    query = {key: page.get_query_argument(key, None) for key in ("by", "days")}
    try:
        report = await page.use(Reports).report(page.caller, lab, query)
    except Refusal as refusal:
        if refusal.code is not Code.CLUSTER_UNREACHABLE:
            raise
        return {"unavailable": explain(refusal)}
    dates = [(report.start + timedelta(day)).date() for day in range(len(report.daily))]
    largest = await asyncio.to_thread(nlargest, _USAGE_ROWS, report.totals.items(), _gpu_hours)
    return {
        "report": report,
        "largest": largest,
        "dates": dates,
        "causes": CAUSES,
        "resource": Resource,
    }


def _listed(page: LivePage, events: list[Event]) -> dict[str, Any]:
    return {
        "events": events[: page.page_size],
        "describe": describe,
        "pager": page.pager(len(events) > page.page_size),
    }


def _gpu_hours(row: tuple[Group, dict[str, Total]]) -> float:
    return row[1]["gpus"].reserved
