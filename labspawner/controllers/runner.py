"""The one runner of controllers, and of the hub's other long tasks."""

import asyncio
import logging
import time
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from datetime import timedelta
from typing import Any, ClassVar, Generic

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.client.api import KubeError
from labspawner.cluster.client.backoff import pauses
from labspawner.controllers.lease import Lease
from labspawner.controllers.work_queue import Key, WorkQueue
from labspawner.core.base.refusals import Refusal
from labspawner.core.model.events import Clock

# A key that takes longer than this gives its place among the workers to the next.
_SLOW_SECONDS = 0.25
_HEALTHY_SECONDS = 60


class Controller(ABC, Generic[Key]):
    """Brings one thing at a time into its wanted state, working from the present state alone."""

    name: ClassVar[str]
    workers: ClassVar[int] = 8
    needs_lease: ClassVar[bool] = True
    """False if its work is only in this process's memory, so that no other hub could do it."""
    quiet_for: ClassVar[timedelta] = timedelta()
    """How long a key may fail before that is logged."""

    def __init__(self, clock: Clock) -> None:
        self.clock = clock
        self.queue: WorkQueue[Key] = WorkQueue(clock)

    @abstractmethod
    async def reconcile(self, key: Key, /) -> timedelta | None:
        """Returns when to look at the key again, if ever. An error brings it back with back-off."""


class Runner:
    """Controllers act only while the cache is current and this hub holds the Lease."""

    def __init__(self, cache: ClusterCache, lease: Lease, log: logging.Logger) -> None:
        self.lease = lease
        self._cache = cache
        self._log = log
        self._controllers: list[Controller[Any]] = []
        self._is_down: dict[str, bool] = {}
        self._complaints: dict[tuple[str, Any], str] = {}

    def failing(self) -> dict[str, int]:
        """For each controller how many keys are failing, and for each other task 1 if it is."""
        tasks = {name: int(is_down) for name, is_down in self._is_down.items()}
        if self.lease.is_failing:
            tasks["lease"] = 1
        return tasks | {each.name: each.queue.failing for each in self._controllers}

    async def run(self, controller: Controller[Key]) -> None:
        self._controllers.append(controller)
        workers: set[asyncio.Task[None]] = set()
        async with asyncio.TaskGroup() as tasks:
            while True:
                for key in controller.queue.take():
                    await self._until_it_may_act(controller)
                    workers.add(worker := tasks.create_task(self.reconcile(controller, key)))
                    worker.add_done_callback(workers.discard)
                    # Hundreds of keys with nothing to do would otherwise stall the hub.
                    await asyncio.sleep(0)
                    if len(workers) >= controller.workers:
                        done, _slow = await asyncio.wait(
                            workers, timeout=_SLOW_SECONDS, return_when=asyncio.FIRST_COMPLETED
                        )
                        if not done:
                            workers.clear()
                await controller.queue.wait()

    async def reconcile(self, controller: Controller[Key], key: Key) -> None:
        """One attempt at a key that was taken from the controller's queue."""
        try:
            controller.queue.done(key, await controller.reconcile(key))
        except (Exception, asyncio.CancelledError) as error:
            # Unless the hub is stopping, something that it waited for was cancelled.
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            is_news = self._complaints.get((controller.name, key)) != repr(error)
            if is_news and controller.queue.failing_for(key) >= controller.quiet_for:
                self._complaints[controller.name, key] = repr(error)
                self._log.warning(
                    "The %s controller will try %r again: %s",
                    controller.name,
                    key,
                    error,
                    exc_info=not isinstance(error, KubeError | Refusal),
                )
            controller.queue.failed(key)
        else:
            self._complaints.pop((controller.name, key), None)

    async def keep_running(self, name: str, task: Callable[[], Awaitable[None]]) -> None:
        """Run a task that is no controller, and start it again whenever it raises."""
        waits = pauses(0.1, 30)
        while True:
            began, self._is_down[name] = time.monotonic(), False
            try:
                return await task()
            except Exception:
                # An error as it is being cancelled must not keep the hub from exiting.
                if (itself := asyncio.current_task()) and itself.cancelling():
                    raise
                self._is_down[name] = True
                self._log.exception("The %s task failed, and is started again", name)
            if time.monotonic() - began > _HEALTHY_SECONDS:
                waits = pauses(0.1, 30)
            await asyncio.sleep(next(waits))

    async def _until_it_may_act(self, controller: Controller[Any]) -> None:
        while not (self._cache.known and (self.lease.is_held or not controller.needs_lease)):
            await self._cache.until_known()
            if controller.needs_lease:
                await self.lease.until_held()
