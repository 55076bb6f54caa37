"""Telling someone something: on the hub's pages, and through the operator's channels."""

import asyncio
import logging
from collections import defaultdict, deque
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
_MOST_UNSENT = 1000
# About five minutes. One that the database will never take must not hold up the rest for good.
_MOST_TRIES = 20


class Notifier:
    """`send` only queues, so no delivery can hold anything up."""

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
        self._said: dict[Hashable, datetime] = {}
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
        """False if they were told of this `topic` a short while ago."""
        now = self._clock()
        self._said = {key: time for key, time in self._said.items() if now - time < _REPEAT_AFTER}
        if topic is not None:
            if (user, topic) in self._said:
                return False
            self._said[user, topic] = now
        # A warning about a notebook has an allowance of its own, which lesser news cannot use up.
        is_warning = notebook is not None and asker is None
        notice, sent = (
            Notice(uuid4().hex, now, user, text, lab, notebook, asker),
            self._sent_out[user, is_warning],
        )
        if not self._to_store.full():
            self._to_store.put_nowait(notice)
        is_within_rate = len(sent) < _MOST_SENT_OUT_PER_HOUR or now - sent[0] > _HOUR
        if self._deliver and is_within_rate and not self._to_deliver.full():
            sent.append(now)
            self._to_deliver.put_nowait(notice)
        return True

    async def run(self) -> None:
        await asyncio.gather(self._keep(), self._send_out())

    async def _keep(self) -> None:
        """While the database is away, they wait in the queue."""
        while notice := await self._to_store.get():
            for tries, pause in enumerate(pauses(0.5, 30), 1):
                try:
                    await self.store.add(notice)
                    break
                except Exception as error:
                    self._log.warning(
                        "Cannot keep a notice for %r: %s", notice.recipient, type(error).__name__
                    )
                if tries == _MOST_TRIES:
                    break
                await asyncio.sleep(pause)

    async def _send_out(self) -> None:
        while self._deliver and (notice := await self._to_deliver.get()):
            try:
                is_delivered = await asyncio.to_thread(self._deliver, notice)
            except Exception:
                is_delivered = False
            # Without the error's text, which can repeat an address with its password.
            if not is_delivered:
                self._log.warning("Cannot deliver a notice to %r", notice.recipient)
