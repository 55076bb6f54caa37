"""Queueing a scheduled job again, and the chain behind it, once all of the last round has ended."""

from collections import defaultdict

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.controllers.runner import Controller
from labspawner.core.model.events import Clock
from labspawner.core.model.jobs import Job
from labspawner.operations.workloads.job_store import JobStore


class ScheduleController(Controller[tuple[str, str]]):
    """Keyed by lab and name.

    The next run is the job itself, waiting with its `due` time under its next serial. So there is
    only ever one, and Kubernetes refuses a second hub's or a second try's.
    """

    name = "schedules"

    def __init__(self, cache: ClusterCache, store: JobStore, clock: Clock) -> None:
        super().__init__(clock)
        self._workloads = cache.workloads
        self._store = store
        cache.workloads.job_listeners.append(self._see)
        self._scheduled: defaultdict[str, set[tuple[str, str]]] = defaultdict(set)
        """By lab."""
        for key in cache.workloads.jobs:
            self._see(key)

    async def reconcile(self, key: tuple[str, str]) -> None:
        if (job := self._workloads.jobs.get(key)) is None or not job.repeats:
            self._scheduled[key[0]].discard(key)
            return
        chain = self._chain_behind(job)
        if job.outcome is None:
            for each in chain:
                if each.outcome and each.outcome.time <= job.since:
                    await self._store.repeat(each)
        elif all(each.outcome for each in chain):
            await self._store.repeat(job)

    def _see(self, key: tuple[str, str]) -> None:
        job = self._workloads.jobs.get(key)
        if job and job.repeats:
            self._scheduled[job.lab].add(key)
            self.queue.add(key)
        elif job and job.parents and job.outcome:
            self.queue.add_all(self._scheduled.get(job.lab, ()))

    def _chain_behind(self, scheduled: Job) -> list[Job]:
        """The jobs of each round. A cancelled one is out, with those that only follow it."""
        chain = {scheduled.name: scheduled}
        for job in self._workloads.descendants_of(scheduled):
            follows = any(each.name in chain for each in job.parents)
            if follows and job.user == scheduled.user and not job.was_cancelled:
                chain[job.name] = job
        return list(chain.values())[1:]
