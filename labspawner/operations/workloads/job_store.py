"""Ending and draining jobs, recording an array's tasks in it, and telling their users."""

from dataclasses import dataclass, replace
from uuid import uuid4

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.client.locks import KeyedLocks
from labspawner.cluster.stores.jobs import JobWriter
from labspawner.core.base.refusals import Problem
from labspawner.core.base.text import Text, _, sentences
from labspawner.core.model.causes import Cause, CauseKind
from labspawner.core.model.events import Action, Events, problem_details
from labspawner.core.model.holdings import Workload
from labspawner.core.model.jobs import NOT_NEEDED, TASKS_FAILED, Job, JobState, Outcome, Tasks
from labspawner.core.model.labs import Person
from labspawner.operations.activity.causes import was_shut_out
from labspawner.operations.activity.notifier import Notifier
from labspawner.operations.queue.manager import QueueManager
from labspawner.operations.workloads.job_records import JobRecords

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
    records: JobRecords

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
        """The first end is the one that stands. The job controller then ends an array's tasks."""
        async with self.locks.held(*job.lock):
            now = self.current(job)
            if now is None and job.task:
                await self._end_before_its_turn(job, state)
            if now is None or now.id != job.id or now.outcome:
                return
            # Whoever knows its exit code has saved its log already.
            if exit_code is None:
                await self.records.save_log(now)
            measures = now.tasks.measures if now.tasks else self.records.meter.measures(now)
            outcome = Outcome(state, self.events.clock(), exit_code, problem, measures)
            # First, since a task's Job is deleted as soon as it has its outcome.
            await self.records.save_run(now, outcome)
            await self.writer.end(now, outcome)
        if job.task:
            return
        self.waitlist.forget(job.key)
        self.events.publish(
            _ACTIONS[state],
            actor,
            job.lab,
            user=job.user,
            name=job.name,
            **problem_details(problem),
        )
        if actor != job.user and not (problem and problem.code == NOT_NEEDED):
            self._tell(replace(now, outcome=outcome), state, problem)

    async def cancel(self, job: Job, problem: Problem | None, actor: str | None) -> None:
        """End a job and its schedule, which goes on even while only its chain runs."""
        await self.end(job, JobState.CANCELLED, problem, actor=actor)
        async with self.locks.held(*job.lock):
            now = self.current(job)
            if now is None or now.number != job.number or not now.repeats:
                return
            if now.outcome:
                await self.writer.mark_last_run(now)
                return
        # Its next run was queued meanwhile.
        await self.end(now, JobState.CANCELLED, problem, actor=actor)

    def renewed(self, job: Job, *, all_tasks: bool) -> Job:
        """An ended job as it would wait again. It drops parents that have served and gone."""
        workloads = self.cache.workloads
        again = job.again(uuid4().hex, self.events.clock(), all_tasks=all_tasks)
        kept = (each for each in job.parents if job.was_held_back or workloads.parent_of(job, each))
        return replace(again, parents=tuple(kept))

    async def repeat(self, job: Job) -> None:
        """Queue an ended job for the next round of a schedule. It is judged at its turn."""
        async with self.locks.held(*job.lock):
            if self.current(job) == job:
                await self.writer.create_waiting(self.renewed(job, all_tasks=True))

    async def give_up(
        self, job: Job, state: JobState, problem: Problem | None, actor: str | None = None
    ) -> None:
        """End a job that is not to start. An array's tasks that are running go on."""
        async with self.locks.held(*job.lock):
            now = self.current(job)
            if now and now.id == job.id and now.tasks and now.tasks.count(JobState.RUNNING):
                tasks = now.tasks.turning(JobState.WAITING, state)
                await self.writer.record(now, replace(tasks, problem=tasks.problem or problem))
                return
        await self.end(job, state, problem, actor=actor)

    async def fold(self, task: Job) -> None:
        """Record a task's end in its array, and delete its Job. There could be thousands."""
        async with self.locks.held(*task.lock):
            array = self.cache.workloads.array_of(task)
            if array and array.tasks and task.outcome:
                await self.writer.record(array, array.tasks.with_outcome(task.outcome))
            await self.writer.delete(task)

    async def settle(self, array: Job, tasks: Tasks) -> None:
        """End an array whose tasks all have."""
        total, succeeded = len(tasks.letters), tasks.count(JobState.SUCCEEDED)
        if succeeded == total:
            await self.end(array, JobState.SUCCEEDED, exit_code=0)
            return
        text = _(
            "{number} of its {total} tasks did not succeed.", number=total - succeeded, total=total
        )
        problem = Problem(TASKS_FAILED, text)
        if first := tasks.problem:
            cause = _("The first to fail: {reason}", reason=first.text)
            problem = Problem(problem.code, sentences([text, cause]), first.details)
        state = JobState.FAILED if tasks.count(JobState.FAILED) else JobState.CANCELLED
        await self.end(array, state, problem, exit_code=tasks.exit_code or None)

    async def drain(self, job: Job | None, workload: Workload, why: str = "true") -> None:
        """End this run, so that the job is queued again, even if the hub restarts meanwhile.

        A pod that only looks like a job's is deleted all the same.
        """
        if job and job.launch == workload.launch and not job.is_drained:
            await self.writer.mark_drained(job, why)
        await self.writer.delete_pod(workload.namespace, workload.pod, workload.id)

    async def _end_before_its_turn(self, task: Job, state: JobState) -> None:
        """End a task that has no Job, by its letter."""
        array = self.cache.workloads.array_of(task)
        if array and array.tasks and task.task and not array.outcome:
            position = array.array.position_of(task.task.index) or 0
            if array.tasks.state_at(position) is JobState.WAITING:
                await self.writer.record(array, array.tasks.with_states({position: state}))

    def _tell(self, job: Job, state: JobState, problem: Problem | None) -> None:
        kind, line = CauseKind.JOB_UNFINISHED, _("Your job {name} did not finish.", name=job.name)
        if state is JobState.SUCCEEDED:
            kind, line = CauseKind.JOB_SUCCEEDED, _("Your job {name} succeeded.", name=job.name)
        elif problem and was_shut_out(self.cache, job.lab, Person(job.user, job.groups), problem):
            kind = CauseKind.SHUT_OUT
        lines: list[Text] = [line, *([problem.text] if problem else ())]
        if job.spec.schedule and not job.repeats:
            lines.append(_("Its schedule has stopped."))
        brief = line if kind is CauseKind.SHUT_OUT else None
        self.notifier.send(
            job.user, sentences(lines), job.lab, Cause(kind), job=job.name, brief=brief
        )
