"""Queueing a scheduled job again, and the chain behind it, once all of the last round has ended."""

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.controllers.runner import Controller
from labspawner.core.model.events import Clock
from labspawner.core.model.jobs import Job, JobState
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
        self.queue.add_all(key for key, job in cache.workloads.jobs.items() if job.repeats)

    async def reconcile(self, key: tuple[str, str]) -> None:
        if (job := self._workloads.jobs.get(key)) is None:
            return
        if not job.repeats:
            before = self._workloads.ancestors_of(job) if job.outcome else []
            self.queue.add_all((each.lab, each.name) for each in before if each.repeats)
            return
        chain = [each for each in self._workloads.descendants_of(job) if _follows(each, job)]
        if job.outcome is None:
            for each in chain:
                if each.outcome and each.outcome.time <= job.since:
                    await self._store.repeat(each)
        elif all(each.outcome for each in chain):
            await self._store.repeat(job)

    def _see(self, key: tuple[str, str]) -> None:
        if (job := self._workloads.jobs.get(key)) and (job.repeats or job.parents):
            self.queue.add(key)


def _follows(job: Job, scheduled: Job) -> bool:
    """Whether it runs in each round. Cancelling a job takes it out of the chain."""
    was_cancelled = job.outcome and job.outcome.state is JobState.CANCELLED
    return job.user == scheduled.user and (job.was_held_back or not was_cancelled)
