"""Keys that are due to be looked at, each at most once however often it is added."""

import asyncio
import heapq
from collections.abc import Hashable, Iterable, Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import count
from typing import Generic, TypeVar

from labspawner.cluster.client.backoff import pauses
from labspawner.core.model.events import Clock

Key = TypeVar("Key", bound=Hashable)

_LONGEST_PAUSE_SECONDS = 15
# The clock is the wall's, which can be set forward during a wait.
_LONGEST_WAIT_SECONDS = 10


class WorkQueue(Generic[Key]):
    """A key that is added while it is being worked on comes again when that has finished."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._due: dict[Key, datetime] = {}
        self._heap: list[tuple[datetime, int, Key]] = []
        self._order = count()
        self._busy: set[Key] = set()
        self._failing: dict[Key, tuple[datetime, Iterator[float]]] = {}
        self._changed = asyncio.Event()

    @property
    def failing(self) -> int:
        return len(self._failing)

    def is_failing(self, key: Key) -> bool:
        return key in self._failing

    def failing_for(self, key: Key) -> timedelta:
        return self._clock() - self._failing[key][0] if key in self._failing else timedelta()

    def add(self, key: Key, after: timedelta = timedelta()) -> None:
        """Of two times for one key, the earlier counts."""
        time = self._clock() + after
        if key not in self._due or time < self._due[key]:
            self._due[key] = time
            self._push(key)

    def add_all(self, keys: Iterable[Key]) -> None:
        for key in keys:
            self.add(key)

    def take(self) -> Iterator[Key]:
        """The keys that are due. Each is busy until `done` or `failed` is called for it."""
        while self._heap and self._heap[0][0] <= self._clock():
            time, _order, key = heapq.heappop(self._heap)
            if self._due.get(key) == time and key not in self._busy:
                del self._due[key]
                self._busy.add(key)
                yield key

    def done(self, key: Key, again_in: timedelta | None = None) -> None:
        self._failing.pop(key, None)
        self._release(key, again_in)

    def failed(self, key: Key) -> None:
        """It comes again after a pause that grows with each failure in a row."""
        first = (self._clock(), pauses(longest=_LONGEST_PAUSE_SECONDS))
        _since, waits = self._failing.setdefault(key, first)
        self._release(key, timedelta(seconds=next(waits)))

    async def wait(self) -> None:
        """Until a key may be due."""
        left = (self._heap[0][0] - self._clock()).total_seconds() if self._heap else None
        self._changed.clear()
        with suppress(TimeoutError):
            async with asyncio.timeout(left and min(left, _LONGEST_WAIT_SECONDS)):
                await self._changed.wait()

    def _release(self, key: Key, again_in: timedelta | None) -> None:
        self._busy.discard(key)
        if key in self._due:
            self._push(key)
        if again_in is not None:
            self.add(key, again_in)

    def _push(self, key: Key) -> None:
        heapq.heappush(self._heap, (self._due[key], next(self._order), key))
        self._changed.set()
        # Times that were overtaken stay in the heap, and some lie months ahead.
        if len(self._heap) > 2 * len(self._due) + 64:
            self._heap = [(time, next(self._order), each) for each, time in self._due.items()]
            heapq.heapify(self._heap)
