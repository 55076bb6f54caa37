"""The hub's one waitlist: fed from the cache, and asked by launches and pages."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Collection, Hashable, Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass
from datetime import datetime, timedelta

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.cache.workloads import Entry
from labspawner.cluster.client.pacing import Item, yielding
from labspawner.core.admission.decision import Decision
from labspawner.core.base.refusals import Code, Refusal
from labspawner.core.base.text import Text, _, sentences
from labspawner.core.ledger.card_use import NEVER
from labspawner.core.ledger.node_usage import NodeUsage
from labspawner.core.ledger.reservations import Rank
from labspawner.core.ledger.snapshot import Snapshot
from labspawner.core.model.events import Clock
from labspawner.core.model.hardware import CardKey
from labspawner.core.model.holdings import Workload
from labspawner.core.model.labs import Lab
from labspawner.core.model.request import Key, Request
from labspawner.core.model.wording import explain_reason, without_holders
from labspawner.core.queue.forecast import Outlook
from labspawner.core.queue.order import Waiter
from labspawner.core.queue.places import models_for
from labspawner.core.queue.summaries import ABOUT_TO_START, UNTIL_IDLE, summary_of
from labspawner.core.queue.waitlist import Waitlist

_CATCH_UP_SECONDS = 10
# A freed card has a hundred waiters decided again, and then a new forecast made. For this long
# after a start began, such work pauses between its steps, so that the pod comes first.
_START_COMES_FIRST = timedelta(seconds=0.5)
PAUSE = timedelta(milliseconds=50)
_MOST_PAUSES_OF_A_POLL = 6


@dataclass(frozen=True)
class Standing:
    """What a waiter is told. With no `latest_start`, none is guaranteed."""

    place: int | None
    """Among those who wait for the same. None if it waits for a time or a job, or is spare."""
    reason: Text
    summary: Text
    """The reason in a few words."""
    since: datetime
    latest_start: datetime | None = None
    overall_place: int | None = None
    """In the whole waitlist."""
    cause: str = "starting"
    """The reason for programs: a `Deferral`'s cause, or a refusal's code."""


class QueueManager:
    def __init__(
        self, cache: ClusterCache, clock: Clock, gpu_hours: Callable[[], Mapping[str, float]]
    ) -> None:
        self.outlooks: Mapping[Key, Outlook] = {}
        self.listeners: list[Callable[[], None]] = []
        """Told whenever there may be something to decide."""
        self.joining: defaultdict[str, set[Key]] = defaultdict(set)
        """Each user's entries that are being stored."""
        self.in_the_way_listeners: list[Callable[[Iterable[str]], None]] = []
        """Told, after each new forecast, the ids of the workloads whose leases have to end."""
        self.latest_start = clock() - _START_COMES_FIRST
        self._cache = cache
        self._clock = clock
        self._catching_up = asyncio.Lock()
        self._gpu_hours = gpu_hours
        self._waitlist: Waitlist | None = None
        self._sources: dict[Key, Entry] = {}
        self._labs: dict[str, Lab] = {}
        self._in_the_way: set[str] = set()
        self._explained: dict[Hashable, Decision] = {}
        self._explained_version = -1
        self._forecasts = 0
        cache.workloads.entry_listeners.append(self.forget)
        cache.changes.follow("lab", self._see_lab)

    def current(self) -> Waitlist:
        """The waitlist. Refuses while the cluster is unknown, as any decision does."""
        snapshot = self._cache.snapshot()
        if self._waitlist is None:
            self._waitlist = Waitlist(snapshot, self._tell_listeners)
            self._labs = dict(snapshot.labs)
        self._waitlist.set_gpu_hours(self._gpu_hours())
        return self._waitlist

    def pause(self) -> timedelta:
        """How long work that can wait should leave the loop to a start."""
        return PAUSE if self._clock() - self.latest_start < _START_COMES_FIRST else timedelta()

    async def catch_up(self, *, is_a_poll: bool = False) -> None:
        """Make the decisions that are called for, one in each turn of the loop.

        Whoever asks the waitlist anything makes them first, and hundreds at once stall the hub.
        """
        if self._waitlist is None:
            return
        self._waitlist.set_gpu_hours(self._gpu_hours())
        if self._waitlist.is_settled:
            return
        with suppress(TimeoutError):
            async with asyncio.timeout(_CATCH_UP_SECONDS), self._catching_up:
                pauses = _MOST_PAUSES_OF_A_POLL if is_a_poll else 0
                while self._cache.known and self.current().step():
                    pause = self.pause() if pauses else timedelta()
                    pauses -= bool(pause)
                    await asyncio.sleep(pause.total_seconds())

    async def caught_up(self, items: Iterable[Item]) -> AsyncIterator[Item]:
        """`yielding`, for work that asks for standings, since the waitlist changes meanwhile."""
        async for item in yielding(items):
            await self.catch_up()
            yield item

    def put(self, source: Entry, waiter: Waiter) -> None:
        self.current().put(waiter)
        self._sources[source.key] = source

    def source_of(self, key: Key) -> Entry | None:
        """The entry as it was when its request was read."""
        return self._sources.get(key)

    def forget(self, key: Key) -> None:
        """Take out a waiter whose entry has ended. A newer entry of the same name stays."""
        if key not in self._cache.workloads.entries:
            self.set_aside(key)

    def set_aside(self, key: Key) -> None:
        """Take out a waiter until its entry is read again."""
        if self._sources.pop(key, None) and self._waitlist is not None:
            self._waitlist.remove(key)

    def set_outlooks(self, outlooks: Mapping[Key, Outlook]) -> None:
        if outlooks != self.outlooks:
            self.outlooks = outlooks
            self._forecasts += 1
            self._in_the_way = {id for each in outlooks.values() for id in each.in_the_way}
            for listener in self.in_the_way_listeners:
                listener(self._in_the_way)
            self._explained.clear()
            self.current().set_promises({key: each.assignment for key, each in outlooks.items()})
            self._tell_listeners()

    def view_for(self, snapshot: Snapshot, request: Request, *, was_admitted: bool) -> Snapshot:
        """The cluster behind those who wait ahead of a request, or as it is once that has begun."""
        if was_admitted or not self._sources:
            return snapshot
        return self.current().view_for(request)

    def rank_for(self, request: Request) -> Rank | None:
        return self.current().rank_for(request) if self._sources else None

    def kept_ahead_of(self, rank: Rank | None) -> NodeUsage:
        """What is on each node, with what is kept there for those ahead, or with None for all."""
        if self._sources:
            return self.current().kept_ahead_of(rank)
        return self._cache.ledger.node_usage

    def behind_everyone(self) -> Snapshot:
        """The cluster as a newcomer finds it, until the waitlist is next asked. Decides nothing."""
        return self.current().behind_everyone() if self._sources else self._cache.snapshot()

    @property
    def decisions(self) -> int:
        """Changes whenever what is kept or waited for may."""
        return 0 if self._waitlist is None else self._waitlist.decisions

    def planned(self, key: Key) -> Workload | None:
        """What a waiter would run, as last decided."""
        turn = self.current().turn(key) if key in self._sources else None
        return turn.decision.plan.workload if turn and turn.decision.plan else None

    def supposing_freed(
        self, workloads: Collection[Workload], request: Request, most: int | None = None
    ) -> AbstractContextManager[None]:
        if not (workloads and self._sources):
            return nullcontext()
        return self.current().supposing_freed(workloads, request.key, most)

    def version_for(self, lab: Lab) -> object:
        """A value that changes whenever the standing of any waiter in this lab may."""
        if self._waitlist is None or not self._waitlist.has_waiters_in(lab.name):
            return None
        return self._waitlist.version, self._cache.ledger.version, self._forecasts

    def is_in_the_way(self, workload: str) -> bool:
        """Whether a waiter's start counts on the end of the lease of the workload with this id."""
        return bool(self._sources) and workload in self._in_the_way

    def first_start_after(self, workload: str) -> datetime | None:
        """The earliest promised start that counts on the end of the workload with this id."""
        outlooks = (self.outlooks[key] for key in self.outlooks if key in self._sources)
        starts = (each.latest_start for each in outlooks if workload in each.counts_on)
        return min(filter(None, starts), default=None)

    def awaited_cards(self) -> dict[CardKey, datetime]:
        """The cards on which waiters were promised a start, with when those will have ended."""
        awaited: dict[CardKey, datetime] = {}
        for key, outlook in self.outlooks.items():
            waiter = self.current().waiter(key)
            if waiter and outlook.latest_start and outlook.assignment:
                end = outlook.latest_start + waiter.time_limit if waiter.time_limit else NEVER
                for card in outlook.assignment.card_keys:
                    awaited[card] = max(end, awaited.get(card, end))
        return awaited

    def page(self, offset: int, limit: int) -> list[Waiter]:
        return self.current().page(offset, limit) if self._sources else []

    def standing(self, key: Key, since: datetime, reader: str | None) -> Standing:
        turn = self.current().turn(key) if key in self._sources else None
        if turn is None:
            return Standing(None, _("It is about to start."), ABOUT_TO_START, since)
        waitlist, request = self.current(), turn.waiter.request
        overall, outlook = waitlist.place(key), self.outlooks.get(key)
        latest_start = outlook.latest_start if outlook else None
        if deferral := turn.deferral:
            summary = deferral.summary or deferral.text
            return Standing(
                None, deferral.text, summary, since, latest_start, overall, deferral.cause
            )
        if turn.is_ready or not (decision := self._explain(waitlist, key)).reasons:
            return Standing(1, _("It is about to start."), ABOUT_TO_START, since, None, overall)
        is_own, snapshot = reader == request.user, self._cache.snapshot()
        # The holders were chosen for the waiter's own eyes.
        reasons = decision.reasons if is_own else map(without_holders, decision.reasons)
        summary = summary_of(
            snapshot, decision.reasons, models_for(snapshot, decision), is_own=is_own
        )
        code = Refusal(decision.reasons).code
        return Standing(
            None if request.is_spare else waitlist.place_in_line(key, decision),
            sentences(explain_reason(reason, request.kind, reader) for reason in reasons),
            UNTIL_IDLE if request.is_spare and code is Code.CLUSTER_FULL else summary,
            since,
            latest_start,
            overall,
            code,
        )

    def _explain(self, waitlist: Waitlist, key: Key) -> Decision:
        """Worked out once for each change, and once for all who would be told the same."""
        if self._explained_version != waitlist.version:
            self._explained, self._explained_version = {}, waitlist.version
        if key not in self._explained:
            alike = waitlist.situation(key)
            if alike not in self._explained:
                self._explained[alike] = waitlist.explain(key)
            self._explained[key] = self._explained[alike]
        return self._explained[key]

    def _see_lab(self, name: str) -> None:
        lab, earlier = self._cache.labs.by_name.get(name), self._labs.pop(name, None)
        if lab:
            self._labs[name] = lab
        if self._waitlist is not None and (lab is None or lab != earlier):
            self._waitlist.lab_was_edited(name, earlier)

    def _tell_listeners(self) -> None:
        for listener in self.listeners:
            listener()
