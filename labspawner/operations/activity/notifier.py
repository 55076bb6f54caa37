"""Telling someone something: on the hub's pages, and through the operator's channels."""

import asyncio
import logging
from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable, Hashable
from datetime import datetime, timedelta
from uuid import uuid4

from labspawner.cluster.client.backoff import pauses
from labspawner.core.base.text import Text
from labspawner.core.model.causes import Cause, CauseKind
from labspawner.core.model.events import Clock
from labspawner.history.notices import Notice, NoticeStore
from labspawner.operations.activity.merging import SHUTTING_OUT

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
        id_of: Callable[[str], str | None] = lambda _lab: None,
    ) -> None:
        self.store = store
        self.question_listeners: list[Callable[[Notice], None]] = []
        """Told of each question once it is stored."""
        self.review_listeners: list[Callable[[str], None]] = []
        """Told whose notices include some that are no longer true."""
        self._id_of = id_of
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
        cause: Cause | None = None,
        *,
        topic: Hashable = None,
        notebook: str | None = None,
        job: str | None = None,
        asker: str | None = None,
        brief: Text | None = None,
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
            cause=cause,
            lab_id=self._id_of(lab),
            job=job,
            brief=brief,
        )
        self._put(self._to_store, notice, "kept")
        if self._deliver and self._is_news(notice) and self._take_allowance(notice):
            self._put(self._to_deliver, notice, "delivered")
        return True

    def forget(self, user: str, topic: Hashable) -> None:
        """Let them be told of this `topic` again."""
        self._said.pop((user, topic), None)

    def ask_for_review(self, user: str) -> None:
        for listener in self.review_listeners:
            listener(user)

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

    def _is_news(self, notice: Notice) -> bool:
        """False for the end of work whose reason, such as a suspension, was just sent out."""
        kind, key = notice.cause and notice.cause.kind, (notice.recipient, SHUTTING_OUT, notice.lab)
        if kind in SHUTTING_OUT:
            self._said.pop(key, None)
            self._said[key] = notice.time
        return kind is not CauseKind.SHUT_OUT or key not in self._said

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
            await self._keep_a_batch()

    async def _keep_a_batch(self) -> None:
        batch = [await self._to_store.get()]
        while len(batch) < _BATCH and not self._to_store.empty():
            batch.append(self._to_store.get_nowait())
        for notice in await self._store_patiently(batch):
            self._log.warning("The history rejects a notice for %r", notice.recipient)
        for question in (each for each in batch if each.asker):
            for listener in self.question_listeners:
                listener(question)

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
