"""Ending and draining jobs, telling their users, and keeping their logs."""

from contextlib import suppress
from dataclasses import dataclass

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.client.api import PODS, KubeError
from labspawner.cluster.client.locks import KeyedLocks
from labspawner.cluster.stores.jobs import JobWriter
from labspawner.core.base.refusals import Problem, Refusal
from labspawner.core.base.text import _, sentences
from labspawner.core.model.causes import Cause, CauseKind
from labspawner.core.model.events import Action, Events, problem_details
from labspawner.core.model.holdings import Workload
from labspawner.core.model.jobs import Job, JobState, Outcome
from labspawner.core.model.labs import Person
from labspawner.history.job_logs import JobLogs
from labspawner.operations.activity.causes import was_shut_out
from labspawner.operations.activity.notifier import Notifier
from labspawner.operations.queue.manager import QueueManager

_LOG_LINES = 5000
_LOG_CHARACTERS = 1_000_000
_MOST_BYTES_PER_CHARACTER = 4
_ACTIONS = {
    JobState.SUCCEEDED: Action.JOB_SUCCEEDED,
    JobState.FAILED: Action.JOB_FAILED,
    JobState.CANCELLED: Action.JOB_CANCELLED,
}


@dataclass(frozen=True)
class JobStore:
    """The changes to a job that several use cases and controllers share."""

    cache: ClusterCache
    writer: JobWriter
    locks: KeyedLocks
    events: Events
    waitlist: QueueManager
    notifier: Notifier
    job_logs: JobLogs

    def current(self, job: Job) -> Job | None:
        return self.cache.workloads.jobs.get((job.lab, job.name))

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
            # Whoever knows its exit code has saved its log already.
            if exit_code is None:
                await self.save_log(now)
            await self.writer.end(now, Outcome(state, self.events.clock(), exit_code, problem))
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
            self._tell(job, state, problem)

    def _tell(self, job: Job, state: JobState, problem: Problem | None) -> None:
        kind, line = CauseKind.JOB_UNFINISHED, _("Your job {name} did not finish.", name=job.name)
        if state is JobState.SUCCEEDED:
            kind, line = CauseKind.JOB_SUCCEEDED, _("Your job {name} succeeded.", name=job.name)
        elif problem and was_shut_out(self.cache, job.lab, Person(job.user, job.groups), problem):
            kind = CauseKind.SHUT_OUT
        text = sentences([line, *([problem.text] if problem else ())])
        brief = line if kind is CauseKind.SHUT_OUT else None
        self.notifier.send(job.user, text, job.lab, Cause(kind), job=job.name, brief=brief)

    async def drain(self, job: Job, workload: Workload) -> None:
        """End this run, so that the job is queued again, even if the hub restarts meanwhile."""
        await self.writer.mark_drained(job)
        await self.writer.delete_pod(workload.namespace, workload.pod, workload.id)

    async def live_log(self, job: Job) -> str | None:
        if (pod := self.cache.workloads.pod_of(job)) is None:
            return None
        path = f"{PODS.path(job.namespace, pod['metadata']['name'])}/log"
        container = pod["spec"]["containers"][0]["name"]
        try:
            # Kubernetes' own `limitBytes` would keep the beginning.
            text = await self.cache.api.end_of_text(
                path,
                _LOG_CHARACTERS * _MOST_BYTES_PER_CHARACTER,
                container=container,
                tailLines=_LOG_LINES,
            )
        except KubeError as error:
            # With those two, its container has not begun or its pod has gone.
            if error.status not in (400, 404):
                self.cache.log.warning("Cannot read the log of the job %r: %s", job.name, error)
            return None
        return text[-_LOG_CHARACTERS:]

    async def save_log(self, job: Job) -> None:
        if text := await self.live_log(job):
            with suppress(Refusal):
                await self.job_logs.save(job.id, job.serial, text, self.events.clock())
