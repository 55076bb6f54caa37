"""Usage reports, for one lab or for all."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from statistics import median
from typing import Annotated, Any, Literal

from pydantic import Field

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.core.base.fields import Fields, read
from labspawner.core.model.events import Action, Events
from labspawner.core.model.labs import Person
from labspawner.core.model.spans import GROUPINGS, Span, Total, daily, totals
from labspawner.history.audit import Audit
from labspawner.history.database import or_unavailable
from labspawner.operations.access import LabAccess, require_admin
from labspawner.operations.activity.accounting import Accounting

_SAVE_SECONDS = 10


class _Asked(Fields):
    by: Literal["tenant", "lab", "person", "job"] | None = None
    days: Annotated[int, Field(ge=1, le=366, strict=False)] = 30


@dataclass(frozen=True)
class Report:
    by: str
    start: datetime
    totals: dict[tuple[str, ...], dict[str, Total]]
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

    async def report(
        self, caller: Person, lab: str | None, query: Mapping[str, str | None]
    ) -> Report:
        """Over whole days of UTC, today included. With no `lab`, of them all."""
        if lab is None:
            require_admin(caller)
        lab_id = None if lab is None else self.cache.labs.id_of(self.access.lab(caller, lab).name)
        asked = read(_Asked, {key: value for key, value in query.items() if value})
        by = asked.by or ("lab" if lab is None else "person")
        async with or_unavailable(_SAVE_SECONDS):
            await self.accounting.save(lab and self.access.lab(caller, lab).namespace)
        now = self.events.clock()
        start = now.replace(hour=0, minute=0, second=0, microsecond=0) - timedelta(asked.days - 1)

        def add(
            spans: list[Span],
        ) -> tuple[dict[tuple[str, ...], dict[str, Total]], list[dict[str, float]]]:
            return totals(spans, by, start, now), daily(spans, start, asked.days)

        sums, days = await self.accounting.store.sum_up(start, lab_id, add)
        waits = _waits(await self.audit.details_of(Action.WAIT_ENDED, start, lab_id))
        refused = _refused(await self.audit.details_of(Action.REFUSED, start, lab_id))
        return Report(by, start, sums, days, waits, refused)


def _waits(events: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """By the card that they got. An empty model is no GPU."""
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


def _refused(events: list[dict[str, Any]]) -> list[dict[str, Any]]:
    by_cause = defaultdict(list)
    for each in events:
        if "asked" in each:
            by_cause[each["code"], each["resource"]].append(each)
    rows = [
        {
            "code": code,
            "resource": resource,
            "count": len(group),
            "people": len({each.get("user") for each in group}),
            "median_asked": median(each["asked"] for each in group),
            "largest_asked": max(each["asked"] for each in group),
        }
        for (code, resource), group in by_cause.items()
    ]
    return sorted(rows, key=lambda row: -row["count"])
