"""Listing and cancelling jobs, and reading their tasks, runs and logs."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from itertools import islice

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.client.api import Json
from labspawner.cluster.pods.diagnosis.status import main_status
from labspawner.cluster.pods.diagnosis.unscheduled import QUEUED
from labspawner.core.base.refusals import Code, Refusal, refuse
from labspawner.core.base.text import Text, _, quoted
from labspawner.core.ledger.making_room import making_room, waits_for_room
from labspawner.core.model.holdings import Workload
from labspawner.core.model.jobs import LETTERS, Job, JobState, Outcome, SortedJobs
from labspawner.core.model.labs import Lab, Person, Role
from labspawner.core.model.measures import Measures, Sample
from labspawner.core.model.variables import without_values
from labspawner.history.job_runs import PastRun
from labspawner.operations.access import LabAccess, require, stopped_by
from labspawner.operations.queue.manager import QueueManager, Standing
from labspawner.operations.workloads.amounts import WorkAmounts, job_amounts
from labspawner.operations.workloads.job_records import JobRecords
from labspawner.operations.workloads.job_store import JobStore

MOST_RUNS = 20
_WANT_OF_ROOM = (
    Code.OVER_LIMIT,
    Code.LAB_FULL,
    Code.TENANT_FULL,
    Code.CLUSTER_FULL,
    Code.BOOKING_AHEAD,
)


@dataclass(frozen=True)
class SeenJob:
    job: Job
    state: JobState
    standing: Standing | None
    amounts: WorkAmounts = field(default_factory=WorkAmounts)
    started: datetime | None = None
    measures: Measures | None = None
    time_limit: timedelta | None = None
    task_counts: Mapping[JobState, int] | None = None
    making_room: Text | None = None
    """What to say while spare jobs give way to it."""
    must_end: datetime | None = None
    """When its own booking ends, or that of its card begins."""
    could_be_spare: bool = False
    """Whether it waits for room, and the reader could make it a spare job."""

    @property
    def ended(self) -> datetime | None:
        return self.job.outcome.time if self.job.outcome else None


@dataclass(frozen=True)
class Jobs:
    cache: ClusterCache
    access: LabAccess
    waitlist: QueueManager
    records: JobRecords
    job_store: JobStore

    async def all(
        self, caller: Person, lab_name: str, keeps: Callable[[Job], bool], limit: int | None = None
    ) -> list[SeenJob]:
        """The latest first."""
        chosen = filter(keeps, self.listing(caller, lab_name).latest_first)
        return await self.seen(caller, list(islice(chosen, limit)))

    def listing(self, caller: Person, lab_name: str) -> SortedJobs:
        """A lab's jobs, to sort and filter. Only what `seen` makes of them is for showing."""
        lab = self.access.lab(caller, lab_name)
        return self.cache.workloads.sorted_jobs(lab.name) if lab.id else SortedJobs.of(())

    def own_waiting(self, caller: Person, lab: Lab) -> list[Job]:
        """The caller's jobs that wait whole, the earliest first. It looks at nobody else's."""
        workloads = self.cache.workloads
        entries = (workloads.entries[key] for key in workloads.entries_of(caller.name or ""))
        own = (each for each in entries if isinstance(each, Job) and each.lab == lab.name)
        waiting = (job for job in own if self.state_of(job) is JobState.WAITING)
        return sorted(waiting, key=lambda job: job.since)

    def state_of(self, job: Job) -> JobState:
        if job.outcome:
            return job.outcome.state
        if job.tasks and (job.tasks.count(JobState.RUNNING) or not job.is_waiting):
            return JobState.RUNNING
        if job.is_waiting:
            return JobState.WAITING
        pod = self.cache.workloads.pod_of(job)
        if job.is_suspended and pod is None:
            return JobState.WAITING
        return JobState.RUNNING if pod and has_begun(pod) else JobState.STARTING

    async def seen(self, caller: Person, jobs: Iterable[Job]) -> list[SeenJob]:
        """Some jobs of a `listing`, with their standings and amounts."""
        return [self._seen(caller, job) async for job in self.waitlist.caught_up(jobs)]

    async def get(self, caller: Person, lab_name: str, name: str) -> SeenJob:
        return self._seen(caller, await self.find(self.access.lab(caller, lab_name), name))

    async def find(self, lab: Lab, name: str) -> Job:
        """A job by its name or number, or a task by its array's and its index: "sweep_3"."""
        whole, is_a_task, index = name.partition("_")
        job = self.cache.workloads.jobs.get((lab.name, whole))
        if whole.isdecimal():
            listed = self.cache.workloads.sorted_jobs(lab.name).latest_first
            job = next((each for each in listed if str(each.number) == whole), None)
        if job and not is_a_task:
            return job
        is_a_number = index.isascii() and index.isdecimal() and len(index) < 10
        position = job.array.position_of(int(index)) if job and job.tasks and is_a_number else None
        if job and position is not None:
            return (await self.tasks(lab, job, [position]))[0]
        text = _("Lab {lab} has no job named {name}.", lab=lab.name, name=quoted(name))
        raise refuse(Code.NOT_FOUND, text)

    async def tasks(self, lab: Lab, array: Job, positions: Sequence[int]) -> list[Job]:
        """An array's tasks. Without the history, those that have ended have only their state."""
        assert array.tasks is not None
        states = {array.array.indices[each]: array.tasks.state_at(each) for each in positions}
        tasks = {index: self.cache.workloads.task_of(array, index) for index in states}
        folded = [
            index
            for index, task in tasks.items()
            if not (task.launch or task.outcome) and states[index] is not JobState.WAITING
        ]
        runs: dict[int, PastRun] = {}
        with suppress(Refusal):
            runs = await self.records.runs.of_tasks(lab.id or "", array, folded) if folded else {}
        for index in folded:
            if (run := runs.get(index)) and run.outcome.state is states[index]:
                ended = replace(tasks[index], id=run.job, serial=run.serial, outcome=run.outcome)
            else:
                time = array.outcome.time if array.outcome else array.since
                ended = replace(tasks[index], outcome=Outcome(states[index], time))
            tasks[index] = ended
        return list(tasks.values())

    async def runs(self, lab: Lab, job: Job) -> list[PastRun]:
        """The latest runs that have ended, the latest first, without the ends of their logs."""
        runs = await self.records.runs.of(lab.id or "", job, MOST_RUNS)
        return [replace(each, outcome=_without_details(each.outcome)) for each in runs]

    async def samples(self, lab: Lab, job: Job) -> list[Sample]:
        if job.outcome is None:
            return self.records.meter.samples(job)
        return await self.records.runs.samples(lab.id or "", job)

    def chain(self, job: Job) -> list[Job]:
        """A job with all that it runs after and all that run after it. Empty if there are none."""
        workloads = self.cache.workloads
        others = [*workloads.ancestors_of(job), *workloads.descendants_of(job)]
        return sorted([job, *others], key=lambda each: each.order) if others else []

    async def cancel(
        self, caller: Person, lab_name: str, name: str, *, only_waiting: bool
    ) -> SeenJob:
        lab = self.access.lab(caller, lab_name)
        job = await self.find(lab, name)
        if job.user != caller.name:
            require(lab, caller, Role.OWNER)
        why = stopped_by(caller.name, job.user)
        if not only_waiting:
            await self.job_store.cancel(job, why, caller.name)
        elif job.is_waiting:
            await self.job_store.give_up(job, JobState.CANCELLED, why, caller.name)
        return await self.get(caller, lab_name, name)

    async def cancel_all(self, caller: Person, lab: Lab) -> None:
        jobs = self.cache.workloads.sorted_jobs(lab.name).latest_first if lab.id else []
        for job in sorted(jobs, key=lambda job: not job.is_waiting):
            await self.job_store.cancel(job, stopped_by(caller.name, job.user), caller.name)

    async def log(self, caller: Person, lab_name: str, name: str, run: int | None = None) -> str:
        """The end of a job's output, or with `run`, that of the run with this serial."""
        lab = self.access.lab(caller, lab_name)
        job = await self.find(lab, name)
        if job.user != caller.name and not caller.admin:
            raise refuse(Code.NOT_ALLOWED, _("Only its own person can read a job's log."))
        if run is not None:
            for past in await self.records.runs.of(lab.id or "", job, 1, run):
                return (await self.records.logs.of(past.job)).get(run, "")
            raise refuse(Code.NOT_FOUND, _("It no longer exists."))
        if job.tasks is None:
            return await self._log_of(job)
        position = max(0, job.tasks.letters.find(LETTERS[JobState.FAILED]))
        (task,) = await self.tasks(lab, job, [position])
        text = await self._log_of(task)
        return text and f"==> {task.name} <==\n{text}"

    async def _log_of(self, job: Job) -> str:
        live = await self.records.live_log(job)
        runs = await self.records.logs.of(job.id) if job.requeues or not live else {}
        runs |= {job.serial: live} if live else {}
        return "".join(text for _serial, text in sorted(runs.items()))

    def _seen(self, caller: Person, job: Job) -> SeenJob:
        state, standing, workload = self.state_of(job), None, None
        if job.is_waiting and job.task is None:
            standing = self.waitlist.standing(job.key, job.since, caller.name)
            workload = self.waitlist.planned(job.key)
        elif state is JobState.WAITING and job.launch:
            standing = Standing(
                None, QUEUED, _("In the cluster's queue"), job.since, cause="queued"
            )
        elif not job.outcome and (pod := self.cache.workloads.pod_of(job)):
            workload = self.cache.ledger.workload(pod["metadata"]["uid"])
        measures = job.outcome.measures if job.outcome else self._measures_so_far(job)
        started = None
        if state not in (JobState.WAITING, JobState.STARTING):
            started = (measures and measures.started) or job.started
        partition = self.cache.policy.partition(str(job.options.get("partition")))
        return SeenJob(
            job if job.user == caller.name or caller.admin else _as_others_see(job),
            state,
            standing,
            job_amounts(self.cache.ledger.fleet, job, workload, measures),
            started,
            measures,
            (workload and workload.time_limit) or job.spec.time_limit(partition),
            self._task_counts(job),
            self._making_room(job),
            self._must_end(workload) if workload and job.launch else None,
            job.user == caller.name and self._could_be_spare(job, standing),
        )

    def _making_room(self, job: Job) -> Text | None:
        cache = self.cache
        if not cache.ledger.node_usage.spare_jobs:
            return None
        runs = cache.workloads.tasks_under(job) if job.tasks else [job]
        pods = filter(None, map(cache.workloads.pod_of, runs))
        work = filter(None, (cache.ledger.workload(pod["metadata"]["uid"]) for pod in pods))
        is_waiting = any(not each.started and waits_for_room(cache.ledger, each) for each in work)
        return making_room(cache.policy.spare_grace) if is_waiting else None

    def _must_end(self, workload: Workload) -> datetime | None:
        booked = None if workload.is_spare else self.cache.promises.next_on(workload)
        return workload.booked_until or (booked.booking.start if booked else None)

    def _could_be_spare(self, job: Job, standing: Standing | None) -> bool:
        lab = self.cache.labs.by_name.get(job.lab)
        is_allowed = lab is not None and self.cache.policy.allows_spare_jobs(lab.tenant)
        lacks_room = standing is not None and standing.cause in _WANT_OF_ROOM
        return is_allowed and lacks_room and not job.spec.spare

    def _measures_so_far(self, job: Job) -> Measures | None:
        if job.tasks is None:
            return self.records.meter.measures(job)
        running = map(self.records.meter.measures, self.cache.workloads.tasks_under(job))
        first = job.tasks.measures or next(filter(None, running), None)
        return first and replace(first, node=None)

    def _task_counts(self, job: Job) -> dict[JobState, int] | None:
        if job.tasks is None:
            return None
        counts = Counter({state: job.tasks.count(state) for state in LETTERS})
        for task in self.cache.workloads.tasks_under(job):
            if task.launch and not task.outcome and self.cache.workloads.array_of(task):
                counts[JobState.RUNNING] -= 1
                counts[self.state_of(task)] += 1
        return {state: counts[state] for state in JobState}


def _as_others_see(job: Job) -> Job:
    """People put tokens in commands. The key stays, for programs that read it."""
    parameters = job.spec.parameters and dict.fromkeys(job.spec.parameters, "…")
    hidden = {"command": job.spec.command and ["…"], "parameters": parameters, "slurm": None}
    return replace(
        job,
        spec=job.spec.model_copy(update=hidden),
        options=without_values(job.options),
        outcome=job.outcome and _without_details(job.outcome),
    )


def _without_details(outcome: Outcome) -> Outcome:
    """The details of a job's problem are the end of its log."""
    return replace(outcome, problem=outcome.problem and replace(outcome.problem, details=""))


def has_begun(pod: Json) -> bool:
    return bool(main_status(pod).get("state", {}).keys() & {"running", "terminated"})
