"""Background writes of the stand-in node, retried as a real node's would be."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

from labspawner.cluster.client.api import KubeError
from labspawner.cluster.client.backoff import pauses

log = logging.getLogger("labspawner.sandbox")


async def retry_write(write: Callable[[], Awaitable[object]]) -> None:
    """Write through any outage. A refusal means that the object is gone or has moved on."""
    for pause in pauses(0.1):
        try:
            await write()
            return
        except KubeError as error:
            if not (error.in_doubt or error.status == 429):
                log.debug("A write was dropped: %s", error)
                return
        await asyncio.sleep(pause)


class BackgroundTasks:
    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[None]] = set()

    def start(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._finished)

    async def cancel(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _finished(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and task.exception():
            log.error("The stand-in node failed at a task", exc_info=task.exception())
