"""Writing jobs so that the next read shows the write, and keeping their logs."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.cache.workloads import WORKLOADS
from labspawner.cluster.client import labelling
from labspawner.cluster.client.api import JOBS, PODS, Json, KubeError
from labspawner.cluster.client.backoff import pauses
from labspawner.cluster.objects import jobs as job_objects
from labspawner.cluster.stores.labs import WATCH_SECONDS, kubernetes_errors
from labspawner.cluster.stores.locks import KeyedLocks
from labspawner.core.base.refusals import Problem, Refusal, unreachable
from labspawner.core.base.text import _, sentences
from labspawner.core.model.events import Action, Events, problem_details
from labspawner.core.model.holdings import Workload
from labspawner.core.model.jobs import Job, JobState, Outcome
from labspawner.history.job_logs import JobLogs
from labspawner.operations.activity.notifier import Notifier
from labspawner.operations.queue.manager import QueueManager

_LOG_LINES = 5000
_LOG_CHARACTERS = 1_000_000
_MOST_TRIES = 8
_ACTIONS = {
    JobState.SUCCEEDED: Action.JOB_SUCCEEDED,
    JobState.FAILED: Action.JOB_FAILED,
    JobState.CANCELLED: Action.JOB_CANCELLED,
}


@dataclass(frozen=True)
class JobStore:
    cache: ClusterCache
    locks: KeyedLocks
    events: Events
    waitlist: QueueManager
    notifier: Notifier
    job_logs: JobLogs

    def current(self, job: Job) -> Job | None:
        return self.cache.workloads.jobs.get((job.lab, job.name))

    async def create(self, job: Job, manifest: Json) -> None:
        """Its name has its serial, so a second try after a lost answer makes no twin."""
        with kubernetes_errors(self.cache):
            for tries, pause in enumerate(pauses(0.1), 1):
                try:
                    await self.cache.api.create(JOBS.path(job.namespace), manifest)
                except KubeError as error:
                    if error.passing and tries < _MOST_TRIES:
                        await asyncio.sleep(pause)
                        continue
                    if error.reason != "AlreadyExists" or tries == 1:
                        raise
                break
        await self._until(job, lambda seen: seen.serial >= job.serial)

    async def end(
        self,
        job: Job,
        state: JobState,
        problem: Problem | None = None,
        *,
        exit_code: int | None = None,
        actor: str | None = None,
    ) -> None:
        """The first end is the one that stands."""
        async with self.locks.held(job.lab, "job", job.name):
            now = self.current(job)
            if now is None or now.id != job.id or now.outcome:
                return
            await self.save_log(now)
            changes = job_objects.ending(Outcome(state, self.events.clock(), exit_code, problem))
            with kubernetes_errors(self.cache):
                await self.cache.api.patch(JOBS.path(now.namespace, now.object_name), changes)
            await self._until(now, lambda seen: seen.outcome is not None)
        self.waitlist.forget(job.key)
        self.events.publish(
            _ACTIONS[state],
            actor,
            job.lab,
            user=job.user,
            name=job.name,
            **problem_details(problem),
        )
        if actor != job.user:
            has_succeeded = state is JobState.SUCCEEDED
            line = (
                _("Your job {name} succeeded.", name=job.name)
                if has_succeeded
                else _("Your job {name} did not finish.", name=job.name)
            )
            self.notifier.send(
                job.user, sentences([line, *([problem.text] if problem else ())]), job.lab
            )

    async def drain(self, job: Job, workload: Workload) -> None:
        """End this run, so that the job is queued again, even if the hub restarts meanwhile."""
        mark = {"metadata": {"annotations": {labelling.DRAINED: "true"}}}
        await self.cache.api.patch(JOBS.path(job.namespace, job.object_name), mark)
        await self._until(job, lambda seen: seen.is_drained or seen.serial != job.serial)
        await self.cache.api.delete(PODS.path(workload.namespace, workload.pod), uid=workload.id)

    async def live_log(self, job: Job) -> str | None:
        if (pod := self.cache.workloads.pod_of(job)) is None:
            return None
        path = f"{PODS.path(job.namespace, pod['metadata']['name'])}/log"
        container = pod["spec"]["containers"][0]["name"]
        with suppress(KubeError):
            text = await self.cache.api.text(
                path, container=container, tailLines=_LOG_LINES, limitBytes=8 * _LOG_CHARACTERS
            )
            return text[-_LOG_CHARACTERS:]
        return None

    async def save_log(self, job: Job) -> None:
        if text := await self.live_log(job):
            with suppress(Refusal):
                await self.job_logs.save(job.id, job.serial, text, self.events.clock())

    async def _until(self, job: Job, condition: Callable[[Job], bool]) -> None:
        def holds() -> bool:
            seen = self.current(job)
            return seen is not None and condition(seen)

        if not await self.cache.changes.until(WORKLOADS, holds, WATCH_SECONDS):
            raise unreachable()
