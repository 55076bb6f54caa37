"""Carrying out the evictions that other controllers decide on, so that a slow one holds up none."""

from datetime import timedelta

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.controllers.runner import Controller
from labspawner.core.base.refusals import Problem
from labspawner.core.model.events import Clock
from labspawner.core.model.holdings import Workload
from labspawner.operations.workloads.eviction import Evictor

_AGAIN = timedelta(seconds=5)


class EvictionController(Controller[str]):
    """Keyed by a workload's id. It goes on until that has left the ledger."""

    name = "evictions"
    workers = 64

    def __init__(self, cache: ClusterCache, evictor: Evictor, clock: Clock) -> None:
        super().__init__(clock)
        self._ledger = cache.ledger
        self._evictor = evictor
        self._reasons: dict[str, tuple[Problem, bool]] = {}

    def evict(self, workload: Workload, reason: Problem, *, requeue: bool = False) -> None:
        """The first reason stands."""
        if workload.id not in self._reasons:
            self._reasons[workload.id] = reason, requeue
            self.queue.add(workload.id)

    async def reconcile(self, id: str) -> timedelta | None:
        if (workload := self._ledger.workload(id)) is None:
            self._reasons.pop(id, None)
            return None
        reason, requeue = self._reasons[id]
        if not workload.is_leaving:
            await self._evictor.evict(workload, reason, requeue=requeue)
        return _AGAIN
