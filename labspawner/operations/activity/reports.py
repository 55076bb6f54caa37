"""Usage reports, for one lab or for all."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from statistics import median
from typing import Annotated, Any, Literal

from pydantic import Field

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.core.base.fields import Fields, read
from labspawner.core.model.events import Action, Events
from labspawner.core.model.labs import Person
from labspawner.core.model.spans import GROUPINGS, Group, Total
from labspawner.history.audit import Audit
from labspawner.history.database import or_unavailable
from labspawner.history.usage_sums import UsageSums
from labspawner.operations.access import LabAccess, require_admin
from labspawner.operations.activity.accounting import Accounting

_SAVE_SECONDS = 10
_SUM_SECONDS = 120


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
            waits = await self.audit.sum_up(Action.WAIT_ENDED, start, lab_id, _waits)
            refused = await self.audit.sum_up(Action.REFUSED, start, lab_id, _refused)
        return Report(by, start, totals, days, waits, refused)


def _waits(events: Iterable[dict[str, Any]]) -> list[dict[str, Any]]:
    """How long launches waited, by the card that they got. An empty model is no GPU."""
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
        for model, seconds in sorted(by_model.items())
    ]


def _refused(events: Iterable[dict[str, Any]]) -> list[dict[str, Any]]:
    """What was asked for and refused, by cause, the most frequent first."""
    amounts, people = defaultdict(list), defaultdict(set)
    for each in events:
        if "asked" in each:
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
