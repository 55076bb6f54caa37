"""Submitting, listing and cancelling jobs, and reading their logs."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from itertools import islice
from typing import Any
from uuid import uuid4

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.client.api import Json
from labspawner.cluster.client.locks import KeyedLocks
from labspawner.cluster.pods.diagnosis.status import main_status
from labspawner.cluster.pods.diagnosis.unscheduled import QUEUED
from labspawner.cluster.stores.jobs import JobWriter
from labspawner.core.admission.fixes.rewording import for_a_job
from labspawner.core.admission.planning import has_site_home, mounts_private_files
from labspawner.core.admission.pre_launch import PreLaunch
from labspawner.core.base.fields import Fields, Name, ShortText, take
from labspawner.core.base.refusals import Code, Kind, Objection, Refusal, invalid, refuse
from labspawner.core.base.text import _, quoted
from labspawner.core.model.events import Action, Events, refusal_details
from labspawner.core.model.jobs import Job, JobSpec, JobState, SortedJobs
from labspawner.core.model.labs import Lab, Person, Role
from labspawner.core.model.request import Plan, Request
from labspawner.core.model.variables import without_values
from labspawner.history.job_logs import JobLogs
from labspawner.operations.access import LabAccess, in_lab, lacks_access_scope, require, stopped_by
from labspawner.operations.queue.entries import QueueEntries
from labspawner.operations.queue.manager import QueueManager, Standing
from labspawner.operations.servers import Notebook, NotebookState, Servers
from labspawner.operations.workloads.amounts import WorkAmounts, job_amounts
from labspawner.operations.workloads.job_store import JobStore
from labspawner.operations.workloads.launcher import Launcher
from labspawner.operations.workloads.orphans import Orphans

# Within this time, the same "Submit and stop" is a repeat of the first.
_REPEAT_WITHIN = timedelta(minutes=1)


class _Submission(Fields):
    name: Name | None = None
    stop_first: ShortText | None = None
    # A job always waits, and a body that is meant for a notebook may say so.
    wait: bool = True


@dataclass(frozen=True)
class SeenJob:
    job: Job
    state: JobState
    standing: Standing | None
    amounts: WorkAmounts = field(default_factory=WorkAmounts)
    started: datetime | None = None

    @property
    def ended(self) -> datetime | None:
        return self.job.outcome.time if self.job.outcome else None


@dataclass(frozen=True)
class Jobs:
    cache: ClusterCache
    access: LabAccess
    locks: KeyedLocks
    launcher: Launcher
    events: Events
    servers: Servers
    waitlist: QueueManager
    job_logs: JobLogs
    orphans: Orphans
    job_store: JobStore
    writer: JobWriter
    entries: QueueEntries

    async def all(
        self, caller: Person, lab_name: str, *, only_own: bool = False, limit: int | None = None
    ) -> list[SeenJob]:
        """The latest first."""
        jobs = self.listing(caller, lab_name).latest_first
        chosen = (job for job in jobs if job.user == caller.name or not only_own)
        return await self.seen(caller, list(islice(chosen, limit)))

    def listing(self, caller: Person, lab_name: str) -> SortedJobs:
        """A lab's jobs, to sort and filter. Only what `seen` makes of them is for showing."""
        lab = self.access.lab(caller, lab_name)
        return self.cache.workloads.sorted_jobs(lab.name) if lab.id else SortedJobs.of(())

    def own_waiting(self, caller: Person, lab: Lab) -> list[Job]:
        """The caller's jobs in the waitlist, the earliest first. It looks at nobody else's."""
        workloads = self.cache.workloads
        entries = (workloads.entries[key] for key in workloads.entries_of(caller.name or ""))
        own = (each for each in entries if isinstance(each, Job) and each.lab == lab.name)
        return sorted(own, key=lambda job: job.since)

    def state_of(self, job: Job) -> JobState:
        if job.outcome:
            return job.outcome.state
        if job.is_waiting:
            return JobState.WAITING
        pod = self.cache.workloads.pod_of(job)
        if job.is_suspended and pod is None:
            return JobState.WAITING
        return JobState.RUNNING if pod and has_begun(pod) else JobState.STARTING

    async def seen(self, caller: Person, jobs: Iterable[Job]) -> list[SeenJob]:
        """Some jobs of a `listing`, with their standings and amounts."""
        return [self._seen(caller, job) async for job in self.waitlist.caught_up(jobs)]

    def get(self, caller: Person, lab_name: str, name: str) -> SeenJob:
        return self._seen(caller, self._find(self.access.lab(caller, lab_name), name))

    async def submit(
        self, caller: Person, lab_name: str, body: Mapping[str, Any], *, may_open_files: bool
    ) -> SeenJob:
        """Unless the caller's token `may_open_files`, the job must mount none of their own."""
        lab = self.access.lab(caller, lab_name)
        asked, spec, job = self._read(caller, lab, body, may_open_files=may_open_files)
        name = job.name
        steps = PreLaunch(stop_first=asked.stop_first)
        if steps.stops is None:
            await self._queue(caller, lab, job, steps)
            return self.get(caller, lab_name, name)
        async with self.locks.held("", "handover", job.user, steps.stops):
            notebook = self._to_stop(caller, lab, steps.stops)
            self._refuse_if_deferred(job)
            is_handed_over = notebook.state in (NotebookState.STOPPING, NotebookState.STOPPED)
            # A repeat that has a name is refused for that name.
            if is_handed_over and not asked.name and (first := self._just_submitted(job, spec)):
                name = first.name
            else:
                await self._queue(caller, lab, job, steps)
            # Only now, when the job stands in line for what that frees.
            await self.orphans.stop_own(job.user, steps.stops, job.user, patiently=False)
        return self.get(caller, lab_name, name)

    async def check(
        self, caller: Person, lab_name: str, body: Mapping[str, Any], *, may_open_files: bool
    ) -> tuple[Job, Request, Plan | Refusal]:
        """The verdict that `submit` would reach. What to run may be left out."""
        lab = self.access.lab(caller, lab_name)
        if not body.keys() & {"command", "notebook"}:
            body = {**body, "command": ["true"]}
        asked, _spec, job = self._read(caller, lab, body, may_open_files=may_open_files)
        request = await self.servers.read_job_request(job)
        if not may_open_files and mounts_private_files(self.cache.snapshot(), lab, request):
            raise lacks_access_scope()
        steps = PreLaunch(stop_first=asked.stop_first)
        if steps.stops is not None:
            self._to_stop(caller, lab, steps.stops)
        verdict = self.launcher.check(request, replaces_its_pod=False, steps=steps)
        if isinstance(verdict, Refusal) and verdict.code is Code.INVALID_OPTION:
            raise verdict
        if isinstance(verdict, Plan) or verdict.retryable:
            if steps.stop_first:
                self._refuse_if_deferred(job)
            self._namesake(job)
            self._validate(lab, job, request)
        if isinstance(verdict, Refusal):
            verdict = for_a_job(
                verdict,
                asks_for_a_workspace="workspace" in job.options,
                may_start_now=self._may_start_now(job),
            )
        return job, request, verdict

    def _read(
        self, caller: Person, lab: Lab, body: Mapping[str, Any], *, may_open_files: bool
    ) -> tuple[_Submission, JobSpec, Job]:
        if caller.name is None:
            raise refuse(
                Code.NOT_ALLOWED, _("A job runs as a person, and this token belongs to none.")
            )
        asked, rest = take(_Submission, body)
        of_site = {key: rest.pop(key) for key in self.cache.policy.site_options if key in rest}
        spec, options = take(JobSpec, rest)
        options |= of_site
        name = asked.name or f"job-{uuid4().hex[:6]}"
        job = Job(
            uuid4().hex,
            lab.name,
            lab.namespace,
            name,
            caller.name,
            _with_its_workspace(spec, options, name),
            in_lab(lab, options),
            self.events.clock(),
            frozenset(caller.groups & lab.groups.keys()),
            may_open_files=may_open_files,
        )
        return asked, spec, job

    def _to_stop(self, caller: Person, lab: Lab, name: str) -> Notebook:
        notebook = self.servers.find(caller.name or "", name)
        if notebook is None or (caller.only_lab and notebook.lab_id != lab.id):
            raise invalid("stop_first", _("It no longer exists."))
        return notebook

    def _namesake(self, job: Job) -> Job | None:
        """The ended job whose name this takes over. Refuses a name that is in use."""
        earlier = self.job_store.current(job)
        if earlier and (earlier.outcome is None or earlier.user != job.user):
            text = _(
                "Lab {lab} already has a job named {name}. Choose another name.",
                lab=job.lab,
                name=job.name,
            )
            raise Refusal([Objection(Code.NAME_TAKEN, text, "name")])
        return earlier

    def _may_start_now(self, job: Job) -> bool:
        return self.entries.deferral(job, self.events.clock()) is None

    def _refuse_if_deferred(self, job: Job) -> None:
        """A notebook is not stopped for a job that may not start yet."""
        if not self._may_start_now(job):
            text = _(
                "This job would not start now, so the notebook was not stopped. "
                "Submit it without stopping the notebook, or let it start at once."
            )
            raise Refusal([Objection(Code.INVALID_OPTION, text, "stop_first")], subject=Kind.JOB)

    def _just_submitted(self, job: Job, given: JobSpec) -> Job | None:
        """The job that the same request made a moment ago, unless that has come to nothing."""
        for other in self.cache.workloads.jobs_in(job.lab):
            if (
                (other.user, other.options) == (job.user, job.options)
                and other.spec == _with_its_workspace(given, job.options, other.name)
                and job.since - other.since < _REPEAT_WITHIN
                and (other.outcome is None or other.outcome.state is JobState.SUCCEEDED)
            ):
                return other
        return None

    async def run_again(
        self, caller: Person, lab_name: str, name: str, *, may_open_files: bool
    ) -> SeenJob:
        job = self._find(self.access.lab(caller, lab_name), name)
        if job.user != caller.name:
            raise refuse(Code.NOT_ALLOWED, _("Only its own person can run a job again."))
        return await self.submit(
            caller,
            lab_name,
            {"name": name, **job.options, **job.spec.to_json()},
            may_open_files=may_open_files,
        )

    async def cancel(self, caller: Person, lab_name: str, name: str) -> SeenJob:
        lab = self.access.lab(caller, lab_name)
        job = self._find(lab, name)
        if job.user != caller.name:
            require(lab, caller, Role.OWNER)
        await self.job_store.end(
            job, JobState.CANCELLED, stopped_by(caller.name, job.user), actor=caller.name
        )
        return self.get(caller, lab_name, name)

    async def cancel_all(self, caller: Person, lab: Lab) -> None:
        for job in sorted(self._of(lab), key=lambda job: not job.is_waiting):
            await self.job_store.end(
                job, JobState.CANCELLED, stopped_by(caller.name, job.user), actor=caller.name
            )

    async def log(self, caller: Person, lab_name: str, name: str) -> str:
        job = self._find(self.access.lab(caller, lab_name), name)
        if job.user != caller.name and not caller.admin:
            raise refuse(Code.NOT_ALLOWED, _("Only its own person can read a job's log."))
        live = await self.job_store.live_log(job)
        runs = await self.job_logs.of(job.id) if job.requeues or not live else {}
        runs |= {job.serial: live} if live else {}
        return "".join(text for _serial, text in sorted(runs.items()))

    async def _queue(self, caller: Person, lab: Lab, job: Job, steps: PreLaunch) -> None:
        # Outside the lock, or a hook that hangs would keep a namesake from being cancelled.
        request = await self.servers.read_job_request(job)
        async with self.locks.held(lab.name, "job", job.name):
            if not job.may_open_files and mounts_private_files(self.cache.snapshot(), lab, request):
                raise lacks_access_scope()
            with self.events.refusals(
                caller.name, lab.name, Kind.JOB, user=job.user, name=job.name
            ) as details:
                verdict = self.launcher.check(request, replaces_its_pod=False, steps=steps)
                details |= self.launcher.amounts_of(request, verdict)
                # A notebook is not stopped for a job that would have to wait all the same.
                if isinstance(verdict, Refusal) and (steps.stop_first or not verdict.retryable):
                    raise Refusal(verdict.reasons, subject=Kind.JOB, asker=job.user)
            earlier = self._namesake(job)
            self._validate(lab, job, request)
            job = replace(job, serial=earlier.serial + 1 if earlier else 1)
            with self.entries.counting(job):
                await self.writer.create_waiting(job)
        # One that may not start yet is not waiting for room.
        if isinstance(verdict, Refusal) and self._may_start_now(job):
            details |= refusal_details(verdict)
        self.events.publish(Action.JOB_SUBMITTED, caller.name, lab.name, **details)
        await self.entries.catch_up(job.key)

    def _validate(self, lab: Lab, job: Job, request: Request) -> None:
        spec, snapshot = job.spec, self.cache.snapshot()
        partition = snapshot.policy.partition(request.options.partition)
        if (
            spec.minutes
            and partition.time_limit
            and spec.minutes * 60 > partition.time_limit.total_seconds()
        ):
            text = _(
                "Partition {name} allows at most {minutes} minutes.",
                name=partition.name,
                minutes=partition.time_limit.total_seconds() / 60,
            )
            raise Refusal([Objection(Code.OVER_LIMIT, text, "minutes")])
        is_new = spec.home == job.name and "workspace" in job.options
        at_site = has_site_home(snapshot, lab, request) or request.template.layout.has_other_home
        if spec.home is not None and not (
            has_site_home(snapshot, lab, request)
            or is_new
            or snapshot.workspace(lab, job.user, spec.home)
        ):
            raise invalid(
                "workspace_of",
                _("You have no workspace named {name}.", name=quoted(spec.workspace_of)),
            )
        if spec.notebook and spec.home is None and not (at_site or request.options.volumes):
            raise invalid(
                "notebook",
                _("The job has no files to find it in. Give it a workspace or a volume."),
            )
        after = spec.after
        while after:
            earlier = self.cache.workloads.jobs.get((lab.name, after))
            if after == job.name or (earlier is None and after == spec.after):
                raise invalid(
                    "after", _("Name another job of this lab, that does not wait for this one.")
                )
            after = earlier.spec.after if earlier and earlier.is_waiting else None

    def _of(self, lab: Lab) -> list[Job]:
        return self.cache.workloads.jobs_in(lab.name) if lab.id else []

    def _find(self, lab: Lab, name: str) -> Job:
        if (job := self.cache.workloads.jobs.get((lab.name, name))) is None:
            raise refuse(
                Code.NOT_FOUND,
                _("Lab {lab} has no job named {name}.", lab=lab.name, name=quoted(name)),
            )
        return job

    def _seen(self, caller: Person, job: Job) -> SeenJob:
        state, standing, workload = self.state_of(job), None, None
        is_private = job.user != caller.name and not caller.admin
        if is_private:
            job = replace(job, options=without_values(job.options))
        if is_private and job.spec.command:
            # People put tokens in commands. The key stays, for programs that read it.
            job = replace(job, spec=job.spec.model_copy(update={"command": ["…"]}))
        if outcome := job.outcome:
            # The details are the end of its log.
            if outcome.problem and is_private:
                job = replace(
                    job, outcome=replace(outcome, problem=replace(outcome.problem, details=""))
                )
        elif job.is_waiting:
            standing = self.waitlist.standing(job.key, job.since, caller.name)
            workload = self.waitlist.planned(job.key)
        elif state is JobState.WAITING:
            standing = Standing(
                None, QUEUED, _("In the cluster's queue"), job.since, cause="queued"
            )
        elif pod := self.cache.workloads.pod_of(job):
            workload = self.cache.ledger.workload(pod["metadata"]["uid"])
        started = None
        if state not in (JobState.WAITING, JobState.STARTING):
            started = (workload and workload.started) or job.started
        return SeenJob(
            job, state, standing, job_amounts(self.cache.ledger.fleet, job, workload), started
        )


def _with_its_workspace(spec: JobSpec, options: Mapping[str, Any], name: str) -> JobSpec:
    """A job that asks for a workspace and names none gets one under its own name."""
    if "workspace" in options and spec.workspace_of is None:
        return spec.model_copy(update={"workspace_of": name})
    return spec


def has_begun(pod: Json) -> bool:
    return bool(main_status(pod).get("state", {}).keys() & {"running", "terminated"})
