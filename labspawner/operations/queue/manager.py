"""The waitlist as it stands, worked out again only when something has changed."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import datetime

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.core.base.text import Text, _, sentences
from labspawner.core.ledger.snapshot import Snapshot
from labspawner.core.model.events import Clock
from labspawner.core.model.request import Key, Request
from labspawner.core.model.wording import explain_reason, impersonal
from labspawner.core.queue.forecast import Outlook
from labspawner.core.queue.order import Reservation, Turn, Waiter, holding, in_order, line_up


@dataclass(frozen=True)
class Standing:
    """What a waiter is told. With no `latest_start`, none is guaranteed."""

    place: int | None
    reason: Text
    since: datetime
    latest_start: datetime | None = None


class QueueManager:
    def __init__(
        self, cache: ClusterCache, clock: Clock, gpu_hours: Callable[[], Mapping[str, float]]
    ) -> None:
        self.waiters: dict[Key, Waiter] = {}
        self.sources: dict[Key, tuple[object, datetime]] = {}
        """What each waiter's request was read from, and when."""
        self.outlooks: dict[Key, Outlook] = {}
        self._cache = cache
        self._clock = clock
        self._gpu_hours = gpu_hours
        self._turns: list[Turn] = []
        self._as_of: object = None

    def turns(self) -> list[Turn]:
        if not self.waiters:
            return []
        snapshot, now = self._cache.snapshot(), self._clock()
        promised = {key: outlook.assignment for key, outlook in self.outlooks.items()}
        # Hours begin on the minute.
        as_of = (
            snapshot.ledger.version,
            now.replace(second=0, microsecond=0),
            list(self.waiters.values()),
            promised,
        )
        if as_of != self._as_of:
            waiters = in_order(snapshot, self.waiters.values(), self._gpu_hours())
            self._turns, self._as_of = line_up(snapshot, waiters, now, promised), as_of
        return self._turns

    def view_for(
        self, snapshot: Snapshot, request: Request, *, was_admitted: bool
    ) -> AbstractContextManager[Snapshot]:
        """The cluster behind those who wait ahead of a request, or as it is once that has begun."""
        return holding(snapshot, [] if was_admitted else self._reservations_ahead_of(request))

    def forget(self, key: Key) -> None:
        self.waiters.pop(key, None)

    def _reservations_ahead_of(self, request: Request) -> list[Reservation]:
        """A newcomer is behind everyone. An entry's place is only for what it waits with."""
        holds: list[Reservation] = []
        for turn in self.turns():
            waiting = turn.waiter.request
            if waiting.key != request.key:
                holds += filter(None, [turn.hold])
            elif waiting.options == request.options and not turn.deferred:
                break
        return holds

    def is_in_the_way(self, workload: str) -> bool:
        """Whether a waiter's promised start counts on the end of the workload with this id."""
        return any(workload in outlook.in_the_way for outlook in self.outlooks.values())

    def standing(self, key: Key, since: datetime, reader: str | None) -> Standing:
        turn = next((each for each in self.turns() if each.waiter.request.key == key), None)
        if turn is None or turn.is_ready:
            return Standing(turn.place if turn else None, _("It is about to start."), since)
        request, outlook = turn.waiter.request, self.outlooks.get(key)
        reasons = turn.decision.reasons
        # The holders were chosen for the waiter's own eyes.
        if reader != request.user:
            reasons = tuple(map(impersonal, reasons))
        words = sentences(explain_reason(reason, request.kind, reader) for reason in reasons)
        return Standing(
            turn.place, turn.deferred or words, since, outlook.latest_start if outlook else None
        )
