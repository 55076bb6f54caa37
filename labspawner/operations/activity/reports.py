"""Usage reports, for one lab or for all."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import partial
from statistics import median
from typing import Annotated, Any, Literal

from pydantic import Field

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.client.pacing import yielding
from labspawner.core.base.fields import Fields, ShortText, read
from labspawner.core.model.card_names import full_name
from labspawner.core.model.card_states import CardHistory
from labspawner.core.model.cards import model_key
from labspawner.core.model.events import Action, Events
from labspawner.core.model.labs import Person
from labspawner.core.model.periods import MOST_DAYS, Day, Period
from labspawner.core.model.request import Request
from labspawner.core.model.spans import UNKNOWN_MODEL, CardHolder, Group, GroupSums, columns_of
from labspawner.history.audit import Audit
from labspawner.history.card_samples import CardSamples
from labspawner.history.database import or_unavailable
from labspawner.history.usage_sums import Breakdown, UsageSums
from labspawner.operations.access import LabAccess, require_admin
from labspawner.operations.activity.accounting import Accounting
from labspawner.operations.activity.prices import price_of
from labspawner.operations.queue.manager import QueueManager

_SAVE_SECONDS = 10
_SUM_SECONDS = 120
_JOININGS = (Action.WAIT_BEGAN, Action.JOB_SUBMITTED)
_MOST_DAYS_BY_THE_HOUR = 7


class _Asked(Fields):
    by: Literal["tenant", "lab", "person", "job", "model"] | None = None
    days: Annotated[int, Field(ge=1, le=MOST_DAYS, strict=False)] | None = None
    first_day: Day | None = None
    last_day: Day | None = None
    split: Literal["model"] | None = None
    model: ShortText | None = None
    outside: Annotated[bool, Field(strict=False)] = True


PARAMETERS = tuple(_Asked.model_fields)


@dataclass(frozen=True)
class Report:
    by: str
    start: datetime
    totals: Mapping[Group, GroupSums]
    daily: list[dict[str, float]]
    waits: list[dict[str, Any]]
    refused: list[dict[str, Any]]
    chose_to_wait: list[dict[str, Any]] = field(default_factory=list)
    """Demand that found no room and joined the waitlist, summed as `refused` is."""
    still_waiting: list[dict[str, Any]] = field(default_factory=list)
    """The waits that go on, by the model asked for. With None, any GPU would do."""
    holders: list[CardHolder] = field(default_factory=list)
    cards: CardHistory | None = None
    """The whole cluster's, so only in a report of all labs."""
    models: list[str] = field(default_factory=list)
    """Those of which any card was held in the period, whatever the report is limited to."""
    breakdown: Breakdown = field(default_factory=Breakdown)
    currency: str | None = None
    """None if the site has no prices."""

    @property
    def columns(self) -> tuple[str, ...]:
        return columns_of(self.by, is_split=self.breakdown.is_split)

    @property
    def period(self) -> Period:
        return Period(self.start.date(), self.start.date() + timedelta(len(self.daily) - 1))


@dataclass(frozen=True)
class Reports:
    cache: ClusterCache
    access: LabAccess
    events: Events
    audit: Audit
    accounting: Accounting
    sums: UsageSums
    waitlist: QueueManager
    samples: CardSamples

    async def report(
        self, caller: Person, lab: str | None, query: Mapping[str, str | None]
    ) -> Report:
        """A report over whole days of UTC. With no `lab`, of all labs and the servers outside."""
        if lab is None:
            require_admin(caller)
        lab_id = None if lab is None else self.cache.labs.id_of(self.access.lab(caller, lab).name)
        asked = read(_Asked, {key: value for key, value in query.items() if value})
        by = asked.by or ("lab" if lab is None else "person")
        today = self.events.clock().date()
        period = Period.asked(today, asked.first_day, asked.last_day, asked.days)
        async with or_unavailable(_SAVE_SECONDS):
            await self.accounting.save(lab and self.access.lab(caller, lab).namespace)
        now, policy = self.events.clock(), self.cache.policy
        start, end = period.start, min(period.end, now)
        async with or_unavailable(_SUM_SECONDS):
            stored_models = await self.sums.models(start, end, lab_id)
            breakdown = _breakdown(asked, stored_models, policy.prices)
            totals, days = await self.sums.totals_and_days(by, start, end, lab_id, breakdown)
            holders = await self.sums.holders(start, end, lab_id, breakdown)
            cards = await self._cards(period, end, asked.model) if lab is None else None
            sum_up = partial(self.audit.sum_up, since=start, until=period.end, lab_id=lab_id)
            waits = await sum_up([Action.WAIT_ENDED], add=_waits, having="seconds")
            refused = await sum_up([Action.REFUSED], add=_unmet, having="asked")
            chose_to_wait = await sum_up(_JOININGS, add=_unmet, having="asked")
        return Report(
            by=by,
            start=start,
            totals=totals,
            daily=days[: period.days],
            waits=waits,
            refused=refused,
            chose_to_wait=chose_to_wait,
            still_waiting=await self._still_waiting(lab, now),
            holders=holders,
            cards=cards,
            models=sorted(set(breakdown.names.values())),
            breakdown=breakdown,
            currency=policy.currency if policy.prices else None,
        )

    async def _cards(self, period: Period, end: datetime, model: str | None) -> CardHistory:
        is_short = period.days <= _MOST_DAYS_BY_THE_HOUR
        step = timedelta(hours=1) if is_short else timedelta(days=1)
        history = await self.samples.history(period.start, end, step)
        if model is None:
            return history
        chosen = [each for each in history.models if model_key(each.model) == model_key(model)]
        return replace(history, models=chosen)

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


def _breakdown(asked: _Asked, stored: list[str], prices: Mapping[str, float]) -> Breakdown:
    """What was asked for, in terms of the stored models. Each is reported under one spelling."""
    spellings = {model_key(each): each for each in stored} | {UNKNOWN_MODEL: UNKNOWN_MODEL}
    priced = {name: price_of(prices, name) for name in spellings.values()}
    model = asked.model and full_name(asked.model, stored)
    return Breakdown(
        is_split=bool(asked.split),
        names={each: spellings[model_key(each)] for each in stored},
        prices={name: price for name, price in priced.items() if price is not None},
        model=model and spellings.get(model_key(model), model),
        has_outside=asked.outside,
    )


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
