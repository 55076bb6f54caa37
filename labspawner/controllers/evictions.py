"""Carrying out the evictions that other controllers decide on, so that a slow one holds up none."""

from datetime import datetime, timedelta

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.controllers.runner import Controller
from labspawner.core.base.refusals import Problem
from labspawner.core.model.events import Clock
from labspawner.core.model.holdings import Workload
from labspawner.operations.workloads.eviction import Evictor

_AGAIN = timedelta(seconds=5)
ASK_EVERY = timedelta(seconds=5)
"""A controller asks at least this often for as long as its reason holds."""
_STANDS_FOR = ASK_EVERY + timedelta(seconds=1)


class EvictionController(Controller[str]):
    """Keyed by a workload's id. One that fails is tried again only while it is still asked for."""

    name = "evictions"
    workers = 64

    def __init__(self, cache: ClusterCache, evictor: Evictor, clock: Clock) -> None:
        super().__init__(clock)
        self._ledger = cache.ledger
        self._evictor = evictor
        self._asked: dict[str, tuple[Problem, bool, datetime]] = {}

    def evict(self, workload: Workload, reason: Problem, *, requeue: bool = False) -> None:
        if workload.id not in self._asked:
            self.queue.add(workload.id)
        self._asked[workload.id] = reason, requeue, self.clock()

    async def reconcile(self, id: str) -> timedelta | None:
        workload, (reason, requeue, asked_at) = self._ledger.workload(id), self._asked[id]
        if workload is None or self.clock() - asked_at > _STANDS_FOR:
            del self._asked[id]
            return None
        if not workload.is_leaving:
            await self._evictor.evict(workload, reason, requeue=requeue)
        return _AGAIN
