"""Telling someone something: on the hub's pages, and through the operator's channels."""

import asyncio
import logging
from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable, Hashable
from datetime import datetime, timedelta
from uuid import uuid4

from labspawner.cluster.client.backoff import pauses
from labspawner.core.base.text import Text
from labspawner.core.model.events import Clock
from labspawner.history.notices import Notice, NoticeStore

_REPEAT_AFTER = timedelta(minutes=30)
_HOUR = timedelta(hours=1)
_MOST_SENT_OUT_PER_HOUR = 12
_MOST_UNSENT = 100_000
_BATCH = 200


class Notifier:
    """Sends notices. `send` only queues, so no delivery can hold anything up."""

    def __init__(
        self,
        store: NoticeStore,
        deliver: Callable[[Notice], bool] | None,
        clock: Clock,
        log: logging.Logger,
    ) -> None:
        self.store = store
        self._deliver = deliver
        self._clock = clock
        self._log = log
        self._to_store: asyncio.Queue[Notice] = asyncio.Queue(_MOST_UNSENT)
        self._to_deliver: asyncio.Queue[Notice] = asyncio.Queue(_MOST_UNSENT)
        self._said: OrderedDict[Hashable, datetime] = OrderedDict()
        self._sent_out: defaultdict[tuple[str, bool], deque[datetime]] = defaultdict(
            lambda: deque(maxlen=_MOST_SENT_OUT_PER_HOUR)
        )

    def send(
        self,
        user: str,
        text: Text,
        lab: str,
        *,
        topic: Hashable = None,
        notebook: str | None = None,
        asker: str | None = None,
    ) -> bool:
        """Queue a notice. Returns False if they were told of this `topic` a short while ago."""
        now = self._clock()
        while self._said and now - next(iter(self._said.values())) >= _REPEAT_AFTER:
            self._said.popitem(last=False)
        if topic is not None:
            if (user, topic) in self._said:
                return False
            self._said[user, topic] = now
        notice = Notice(
            id=uuid4().hex,
            time=now,
            recipient=user,
            text=text,
            lab=lab,
            notebook=notebook,
            asker=asker,
        )
        self._put(self._to_store, notice, "kept")
        if self._deliver and self._take_allowance(notice):
            self._put(self._to_deliver, notice, "delivered")
        return True

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._keep())
            tasks.create_task(self._send_out())

    def _put(self, queue: asyncio.Queue[Notice], notice: Notice, fate: str) -> None:
        try:
            queue.put_nowait(notice)
        except asyncio.QueueFull:
            self._log.warning(
                "A notice for %r will not be %s: too many are waiting", notice.recipient, fate
            )

    def _take_allowance(self, notice: Notice) -> bool:
        """Count a notice against its recipient's hourly limit. Returns False if that is reached."""
        # A warning about a notebook has an allowance of its own, which lesser news cannot use up.
        is_warning = notice.notebook is not None and notice.asker is None
        sent = self._sent_out[notice.recipient, is_warning]
        if len(sent) == _MOST_SENT_OUT_PER_HOUR and notice.time - sent[0] <= _HOUR:
            self._log.info(
                "A notice for %r is only shown on the hub: its hourly limit is reached",
                notice.recipient,
            )
            return False
        sent.append(notice.time)
        return True

    async def _keep(self) -> None:
        while True:
            batch = [await self._to_store.get()]
            while len(batch) < _BATCH and not self._to_store.empty():
                batch.append(self._to_store.get_nowait())
            for notice in await self._store_patiently(batch):
                self._log.warning("The history rejects a notice for %r", notice.recipient)

    async def _store_patiently(self, batch: list[Notice]) -> list[Notice]:
        """Store notices, however long the database is away. Returns those that it rejects."""
        waits = pauses(0.5, 30)
        while True:
            try:
                return await self.store.add(batch)
            except Exception as error:
                self._log.warning(
                    "Cannot keep a notice for %r: %s", batch[0].recipient, type(error).__name__
                )
            await asyncio.sleep(next(waits))

    async def _send_out(self) -> None:
        while self._deliver and (notice := await self._to_deliver.get()):
            try:
                is_delivered = await asyncio.to_thread(self._deliver, notice)
            except Exception:
                is_delivered = False
            # Without the error's text, which can repeat an address with its password.
            if not is_delivered:
                self._log.warning("Cannot deliver a notice to %r", notice.recipient)
