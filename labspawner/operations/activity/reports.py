"""Usage reports, for one lab or for all."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from statistics import median
from typing import Annotated, Any, Literal

from pydantic import Field

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.client.pacing import yielding
from labspawner.core.base.fields import Fields, read
from labspawner.core.model.events import Action, Events
from labspawner.core.model.labs import Person
from labspawner.core.model.request import Request
from labspawner.core.model.spans import GROUPINGS, Group, Total
from labspawner.history.audit import Audit
from labspawner.history.database import or_unavailable
from labspawner.history.usage_sums import UsageSums
from labspawner.operations.access import LabAccess, require_admin
from labspawner.operations.activity.accounting import Accounting
from labspawner.operations.queue.manager import QueueManager

_SAVE_SECONDS = 10
_SUM_SECONDS = 120
_JOININGS = (Action.WAIT_BEGAN, Action.JOB_SUBMITTED)


class _Asked(Fields):
    by: Literal["tenant", "lab", "person", "job"] | None = None
    days: Annotated[int, Field(ge=1, le=366, strict=False)] = 30


@dataclass(frozen=True)
class Report:
    by: str
    start: datetime
    totals: Mapping[Group, dict[str, Total]]
    daily: list[dict[str, float]]
    waits: list[dict[str, Any]]
    refused: list[dict[str, Any]]
    chose_to_wait: list[dict[str, Any]] = field(default_factory=list)
    """Demand that found no room and joined the waitlist, summed as `refused` is."""
    still_waiting: list[dict[str, Any]] = field(default_factory=list)
    """The waits that go on, by the model asked for. With None, any GPU would do."""

    @property
    def columns(self) -> tuple[str, ...]:
        return GROUPINGS[self.by]


@dataclass(frozen=True)
class Reports:
    cache: ClusterCache
    access: LabAccess
    events: Events
    audit: Audit
    accounting: Accounting
    sums: UsageSums
    waitlist: QueueManager

    async def report(
        self, caller: Person, lab: str | None, query: Mapping[str, str | None]
    ) -> Report:
        """A report over whole days of UTC, today included. With no `lab`, it covers all labs."""
        if lab is None:
            require_admin(caller)
        lab_id = None if lab is None else self.cache.labs.id_of(self.access.lab(caller, lab).name)
        asked = read(_Asked, {key: value for key, value in query.items() if value})
        by = asked.by or ("lab" if lab is None else "person")
        async with or_unavailable(_SAVE_SECONDS):
            await self.accounting.save(lab and self.access.lab(caller, lab).namespace)
        now = self.events.clock()
        start = now.replace(hour=0, minute=0, second=0, microsecond=0) - timedelta(asked.days - 1)
        async with or_unavailable(_SUM_SECONDS):
            totals, days = await self.sums.totals_and_days(by, start, now, lab_id)
            sum_up = self.audit.sum_up
            waits = await sum_up([Action.WAIT_ENDED], start, lab_id, _waits, having="seconds")
            refused = await sum_up([Action.REFUSED], start, lab_id, _unmet, having="asked")
            chose_to_wait = await sum_up(_JOININGS, start, lab_id, _unmet, having="asked")
        still_waiting = await self._still_waiting(lab, now)
        return Report(by, start, totals, days, waits, refused, chose_to_wait, still_waiting)

    async def _still_waiting(self, lab: str | None, now: datetime) -> list[dict[str, Any]]:
        """How long those who wait for room have waited so far, whenever they began."""
        if not self.cache.known:
            return []
        waiters = self.waitlist.page(0, len(self.cache.workloads.entries))
        waits = [
            {
                "model": _model_asked_for(each.request),
                "seconds": max(0, round((now - each.since).total_seconds())),
            }
            async for each in yielding(waiters)
            if each.deferral is None and lab in (None, each.request.options.lab)
        ]
        return await asyncio.to_thread(_waits, waits)


def _model_asked_for(request: Request) -> str | None:
    options = request.options
    gpus = request.template.gpus if options.gpus is None else options.gpus
    return options.gpu_model if gpus else ""


def _waits(events: Iterable[dict[str, Any]]) -> list[dict[str, Any]]:
    """How long launches waited, by model of card. An empty model is no GPU."""
    by_model = defaultdict(list)
    for each in events:
        by_model[each["model"]].append(each["seconds"])
    return [
        {
            "model": model,
            "count": len(seconds),
            "median_seconds": median(seconds),
            "longest_seconds": max(seconds),
        }
        for model, seconds in sorted(by_model.items(), key=lambda pair: pair[0] or "")
    ]


def _unmet(events: Iterable[dict[str, Any]]) -> list[dict[str, Any]]:
    """What was asked for and found no room, by cause, the most frequent first."""
    amounts, people = defaultdict(list), defaultdict(set)
    for each in events:
        cause = each["code"], each["resource"]
        amounts[cause].append(each["asked"])
        people[cause].add(each.get("user"))
    rows = [
        {
            "code": code,
            "resource": resource,
            "count": len(asked),
            "people": len(people[code, resource]),
            "median_asked": median(asked),
            "largest_asked": max(asked),
        }
        for (code, resource), asked in amounts.items()
    ]
    return sorted(rows, key=lambda row: -row["count"])
