"""Submitting jobs, checking them first, and running them again."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any
from uuid import uuid4

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.client.locks import KeyedLocks
from labspawner.cluster.stores.jobs import JobWriter
from labspawner.core.admission.fixes.rewording import for_a_job
from labspawner.core.admission.job_advice import Advice, advice_on
from labspawner.core.admission.planning import has_site_home, mounts_private_files
from labspawner.core.admission.pre_launch import NOTHING_FIRST, PreLaunch
from labspawner.core.base.fields import Fields, Name, ShortText, take
from labspawner.core.base.names import LONGEST_NAME, nearest_name
from labspawner.core.base.refusals import Code, FixKind, Kind, Objection, Refusal, invalid, refuse
from labspawner.core.base.text import _, all_of, quoted
from labspawner.core.model.events import Action, Events, refusal_details
from labspawner.core.model.job_spec import YIELDING_KEYS, JobSpec
from labspawner.core.model.jobs import Job, JobState, Parent, fresh_tasks
from labspawner.core.model.labs import Lab, Person
from labspawner.core.model.policy import Partition
from labspawner.core.model.request import Plan, Request
from labspawner.operations.access import LabAccess, in_lab, lacks_access_scope
from labspawner.operations.queue.entries import QueueEntries
from labspawner.operations.servers import Notebook, NotebookState, Servers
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
class JobVerdict:
    job: Job
    request: Request
    decided: Plan | Refusal
    advice: Advice


@dataclass(frozen=True)
class JobSubmission:
    """Unless a caller's token `may_open_files`, their job must mount none of their own."""

    cache: ClusterCache
    access: LabAccess
    locks: KeyedLocks
    launcher: Launcher
    events: Events
    servers: Servers
    orphans: Orphans
    job_store: JobStore
    writer: JobWriter
    entries: QueueEntries

    async def submit(
        self, caller: Person, lab_name: str, body: Mapping[str, Any], *, may_open_files: bool
    ) -> str:
        """Returns the job's name."""
        lab = self.access.lab(caller, lab_name)
        number = self.cache.workloads.next_number(lab.name, self.events.clock())
        asked, spec, job = await self._read(caller, lab, body, number, may_open_files)
        steps = PreLaunch(stop_first=asked.stop_first)
        if steps.stops is None:
            await self._queue(lab, job, steps)
            return job.name
        async with self.locks.held("", "handover", job.user, steps.stops):
            notebook = self._to_stop(caller, lab, steps.stops)
            self._refuse_if_deferred(job)
            is_handed_over = notebook.state in (NotebookState.STOPPING, NotebookState.STOPPED)
            # A repeat that has a name is refused for that name.
            if is_handed_over and not asked.name and (first := self._just_submitted(job, spec)):
                job = first
            else:
                await self._queue(lab, job, steps)
            # Only now, when the job stands in line for what that frees.
            await self.orphans.stop_own(job.user, steps.stops, job.user, patiently=False)
        return job.name

    async def check(
        self, caller: Person, lab_name: str, body: Mapping[str, Any], *, may_open_files: bool
    ) -> JobVerdict:
        """The verdict that `submit` would reach. What to run may be left out."""
        lab = self.access.lab(caller, lab_name)
        if not body.keys() & {"command", "notebook"}:
            body = {
                **body,
                **({"notebook": "-"} if "parameters" in body else {"command": ["true"]}),
            }
        asked, _spec, job = await self._read(caller, lab, body, 0, may_open_files)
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
        with self.launcher.view_for(request, replaces_its_pod=False) as snapshot:
            advice = advice_on(snapshot, lab, job.spec, request, verdict)
        if isinstance(verdict, Refusal):
            verdict = for_a_job(
                verdict,
                asks_for_a_workspace="workspace" in job.options,
                may_start_now=self._may_start_now(job),
            )
        return JobVerdict(job, request, verdict, advice)

    async def run_again(self, caller: Person, lab: Lab, job: Job, *, may_open_files: bool) -> None:
        """Queue an ended job again, with its user's jobs that failed because of it."""
        if job.user != caller.name:
            raise refuse(Code.NOT_ALLOWED, _("Only its own person can run a job again."))
        if job.task:
            text = _("Run its array {name} again, for all that failed.", name=job.task.array)
            raise invalid("name", text)
        workloads = self.cache.workloads
        groups = frozenset(caller.groups & lab.groups.keys())

        async def queue(ended: Job) -> None:
            has_succeeded = bool(ended.outcome and ended.outcome.state is JobState.SUCCEEDED)
            again = self.job_store.renewed(ended, all_tasks=has_succeeded)
            again = replace(again, groups=groups, may_open_files=may_open_files)
            await self._queue(lab, again, NOTHING_FIRST)

        later = [each for each in workloads.descendants_of(job) if each.user == job.user]
        await queue(job)
        for each in later:
            # One that another of its parents still holds back would only fail again.
            if each.was_held_back and not self.entries.failed_dependency(each.without_its_run):
                with suppress(Refusal):
                    await queue(each)

    async def _read(
        self, caller: Person, lab: Lab, body: Mapping[str, Any], number: int, may_open_files: bool
    ) -> tuple[_Submission, JobSpec, Job]:
        if caller.name is None:
            raise refuse(
                Code.NOT_ALLOWED, _("A job runs as a person, and this token belongs to none.")
            )
        asked, rest = take(_Submission, body)
        of_site = {key: rest.pop(key) for key in await self._sites_keys(caller.name, lab, rest)}
        spec, options = take(JobSpec, rest)
        options |= of_site
        if spec.spare:
            spec = spec.with_grace_at_most(self.cache.policy.spare_grace)
        name, now = asked.name or _name_for(spec, number), self.events.clock()
        job = Job(
            uuid4().hex,
            lab.name,
            lab.namespace,
            name,
            caller.name,
            _with_its_workspace(spec, options, name),
            in_lab(lab, options),
            now,
            frozenset(caller.groups & lab.groups.keys()),
            may_open_files=may_open_files,
            number=number,
            parents=self._parents(lab, name, spec),
            due=spec.due_after(now),
            tasks=fresh_tasks(spec),
        )
        return asked, spec, job

    async def _sites_keys(self, user: str, lab: Lab, body: Mapping[str, Any]) -> set[str]:
        """Those of a body's keys that are the site's or the profile's own options."""
        keys = set(self.cache.policy.site_options)
        if body.keys() & YIELDING_KEYS:
            chosen = {"lab": lab.name, "profile": body.get("profile")}
            with suppress(Refusal):
                keys |= (
                    await self.servers.read_request(user, "", chosen)
                ).profile_keys & YIELDING_KEYS
        return keys & body.keys()

    def _parents(self, lab: Lab, name: str, spec: JobSpec) -> tuple[Parent, ...]:
        parents = []
        for other, condition in spec.named_parents:
            found = self.cache.workloads.jobs.get((lab.name, other))
            if other == name or found is None:
                text = _("Name another job of this lab, that does not wait for this one.")
                raise invalid(condition.value, text)
            parents.append(Parent(other, condition, found.number))
        return tuple(parents)

    def _to_stop(self, caller: Person, lab: Lab, name: str) -> Notebook:
        notebook = self.servers.find(caller.name or "", name)
        if notebook is None or (caller.only_lab and notebook.lab_id != lab.id):
            raise invalid("stop_first", _("It no longer exists."))
        return notebook

    def _namesake(self, job: Job) -> Job | None:
        """The ended job whose name this takes over. Refuses a name that is in use."""
        if (earlier := self.job_store.current(job)) is None:
            return None
        # An array's tasks take a moment to follow it.
        parts = [earlier, *self.cache.workloads.tasks_under(earlier)]
        is_scheduled = earlier.repeats and earlier.number != job.number
        if earlier.user != job.user or is_scheduled or not all(each.outcome for each in parts):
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
        for other in self.cache.workloads.sorted_jobs(job.lab).latest_first:
            if (
                (other.user, other.options) == (job.user, job.options)
                and other.spec == _with_its_workspace(given, job.options, other.name)
                and job.since - other.since < _REPEAT_WITHIN
                and (other.outcome is None or other.outcome.state is JobState.SUCCEEDED)
            ):
                return other
        return None

    async def _queue(self, lab: Lab, job: Job, steps: PreLaunch) -> None:
        # Outside the lock, or a hook that hangs would keep a namesake from being cancelled.
        request = await self.servers.read_job_request(job)
        async with self.locks.held(*job.lock):
            if not job.may_open_files and mounts_private_files(self.cache.snapshot(), lab, request):
                raise lacks_access_scope()
            with self.events.refusals(
                job.user, lab.name, Kind.JOB, user=job.user, name=job.name
            ) as details:
                verdict = self.launcher.check(request, replaces_its_pod=False, steps=steps)
                details |= self.launcher.amounts_of(request, verdict)
                # A notebook is not stopped for a job that would have to wait all the same.
                if isinstance(verdict, Refusal) and (steps.stop_first or not verdict.retryable):
                    fixes = [each for each in verdict.fixes if each.kind is FixKind.SPARE]
                    whole = [replace(each, options=_as_spare(job)) for each in fixes]
                    raise Refusal(verdict.reasons, whole, subject=Kind.JOB, asker=job.user)
            earlier = self._namesake(job)
            self._validate(lab, job, request)
            job = replace(job, serial=earlier.serial + 1 if earlier else 1)
            with self.entries.counting(job):
                await self.writer.create_waiting(job)
        # One that may not start yet is not waiting for room.
        if isinstance(verdict, Refusal) and self._may_start_now(job):
            details |= refusal_details(verdict)
        self.events.publish(Action.JOB_SUBMITTED, job.user, lab.name, **details)
        await self.entries.catch_up(job.key)

    def _validate(self, lab: Lab, job: Job, request: Request) -> None:
        spec, snapshot = job.spec, self.cache.snapshot()
        refuse_if_too_long(spec.minutes, snapshot.policy.partition(request.options.partition))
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
        before = [each for each in self.cache.workloads.ancestors_of(job) if each.repeats]
        for other in (each for each in before if each.user != job.user):
            text = _("{name} is on a schedule, which only its user's jobs follow.", name=other.name)
            raise invalid("after", text)
        scheduled = [each.name for each in before]
        if len(scheduled) > 1:
            text = _(
                "It can follow only one schedule, and {names} each have one.",
                names=all_of(scheduled),
            )
            raise invalid("after", text)


def refuse_if_too_long(minutes: float | None, partition: Partition) -> None:
    if minutes and partition.time_limit and minutes * 60 > partition.time_limit.total_seconds():
        text = _(
            "Partition {name} allows at most {minutes} minutes.",
            name=partition.name,
            minutes=partition.time_limit.total_seconds() / 60,
        )
        raise Refusal([Objection(Code.OVER_LIMIT, text, "minutes")])


def _as_spare(job: Job) -> dict[str, Any]:
    """The body that submits the same as a spare job."""
    return {**job.options, **job.spec.to_json(), "name": job.name, "spare": True}


def _name_for(spec: JobSpec, number: int) -> str:
    if spec.title is None:
        return f"job-{uuid4().hex[:6]}"
    stem = (nearest_name(spec.title) or "job")[: LONGEST_NAME - len(f"-{number}")]
    return f"{stem.rstrip('-')}-{number}"


def _with_its_workspace(spec: JobSpec, options: Mapping[str, Any], name: str) -> JobSpec:
    """A job that asks for a workspace and names none gets one under its own name."""
    if "workspace" in options and spec.workspace_of is None:
        return spec.model_copy(update={"workspace_of": name})
    return spec
