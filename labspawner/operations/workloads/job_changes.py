"""What a job's user can do to it before it ends: extend it, make it spare, or requeue it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any, Self

from pydantic import model_validator

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.client import labelling
from labspawner.cluster.client.locks import KeyedLocks
from labspawner.cluster.objects.job_pods import time_limit_note
from labspawner.cluster.scripts.job_supervisor import warning_seconds
from labspawner.cluster.stores.jobs import JobWriter
from labspawner.cluster.stores.pods import PodStore
from labspawner.cluster.stores.writes import kubernetes_errors, redone_if_outdated
from labspawner.core.base.amounts import BadInput
from labspawner.core.base.fields import Fields, read
from labspawner.core.base.refusals import Code, Kind, Objection, Refusal, invalid, refuse
from labspawner.core.base.text import _, moment
from labspawner.core.ledger.card_use import NEVER
from labspawner.core.model.events import Action, Events
from labspawner.core.model.holdings import Workload
from labspawner.core.model.job_spec import Minutes
from labspawner.core.model.jobs import Job
from labspawner.core.model.labs import Person
from labspawner.operations.queue.entries import QueueEntries
from labspawner.operations.queue.manager import QueueManager
from labspawner.operations.servers import Servers
from labspawner.operations.workloads.job_store import JobStore
from labspawner.operations.workloads.job_submission import refuse_if_too_long
from labspawner.operations.workloads.launcher import Launcher
from labspawner.operations.workloads.senders import longest_stay

# The writes must land before the job's supervisor asks for the last time.
_MARGIN = timedelta(seconds=1)
_MINUTE = timedelta(minutes=1)


class JobChange(Fields):
    """A new time limit, counted from the job's start, or whether one that waits is spare."""

    minutes: Minutes | None = None
    spare: bool | None = None

    @model_validator(mode="after")
    def _is_one_change(self) -> Self:
        if (self.minutes is None) == (self.spare is None):
            raise BadInput(_("Give minutes or spare, and not both."))
        return self


@dataclass(frozen=True)
class JobChanges:
    cache: ClusterCache
    locks: KeyedLocks
    events: Events
    servers: Servers
    waitlist: QueueManager
    job_store: JobStore
    writer: JobWriter
    pods: PodStore
    launcher: Launcher
    entries: QueueEntries

    async def change(self, caller: Person, job: Job, body: Mapping[str, Any]) -> None:
        """An array's change is for the tasks that have yet to start."""
        _require_its_user(caller, job)
        asked = read(JobChange, body)
        if asked.minutes:
            await self._extend(caller, job, asked.minutes)
        else:
            await self._set_spare(caller, job, is_spare=bool(asked.spare))

    async def _set_spare(self, caller: Person, job: Job, *, is_spare: bool) -> None:
        if job.spec.spare == is_spare:
            return
        request = replace(await self.servers.read_job_request(job), is_spare=is_spare)
        async with self.locks.held(*job.lock):
            now = self.job_store.current(job)
            if now is None or now.id != job.id or now.task or not now.is_waiting:
                raise refuse(Code.STALE, _("Its turn has come, so it is no longer waiting."))
            verdict = self.launcher.check(request, replaces_its_pod=False)
            if isinstance(verdict, Refusal) and not verdict.retryable:
                raise Refusal(verdict.reasons, subject=Kind.JOB, asker=job.user)
            spec = now.spec.model_copy(update={"spare": is_spare})
            if is_spare:
                spec = spec.with_grace_at_most(self.cache.policy.spare_grace)
            await self.writer.amend(replace(now, spec=spec))
        details = {"user": job.user, "name": job.name, "spare": is_spare}
        self.events.publish(Action.JOB_SPARE_SET, caller.name, job.lab, **details)
        await self.entries.catch_up(job.key)

    async def _extend(self, caller: Person, job: Job, minutes: float) -> None:
        request = await self.servers.read_job_request(job)
        partition = self.cache.policy.partition(request.options.partition)
        refuse_if_too_long(minutes, partition)
        async with self.locks.held(*job.lock):
            now = self.job_store.current(job)
            if now is None or now.id != job.id or now.outcome:
                raise refuse(Code.STALE, _("It is not running."))
            limit, earlier = minutes * _MINUTE, now.spec.time_limit(partition)
            if earlier is None or limit < earlier:
                text = _("It has no time limit.")
                if earlier:
                    text = _("It has {minutes} minutes already.", minutes=earlier / _MINUTE)
                raise invalid("minutes", text)
            if now.launch:
                await self._extend_its_pod(now, limit)
            elif (planned := self.waitlist.planned(now.key)) and (
                promised := self.waitlist.first_start_after(planned.id)
            ):
                text = _("Someone behind it was promised a start by {time}.", time=moment(promised))
                raise Refusal([Objection(Code.OVER_LIMIT, text, "minutes")])
            longer = replace(now, spec=now.spec.model_copy(update={"minutes": minutes}))
            stay = longest_stay(self.cache.policy, limit) if now.launch else None
            await self.writer.amend(longer, stay)
        details = {"user": job.user, "name": job.name, "minutes": minutes}
        self.events.publish(Action.JOB_EXTENDED, caller.name, job.lab, **details)

    async def requeue(self, caller: Person, job: Job) -> None:
        """Stop a job's run as maintenance would, so that it goes back to its place."""
        _require_its_user(caller, job)
        if job.outcome or (workload := self._workload_of(job)) is None:
            raise refuse(Code.STALE, _("It is not running."))
        with kubernetes_errors(self.cache):
            await self.job_store.drain(job, workload)

    @redone_if_outdated
    async def _extend_its_pod(self, job: Job, limit: timedelta) -> None:
        """Forecasts go by the pod, so it comes first, and the Job may then only end sooner."""
        workload = self._workload_of(job)
        if not (workload and workload.started and workload.time_limit) or workload.is_leaving:
            raise refuse(Code.STALE, _("It is not running."))
        if labelling.REPORTS not in labelling.annotations_of(self.cache.pods[workload.pod_key]):
            raise refuse(Code.NOT_ALLOWED, _("It cannot hear of a new limit while it runs."))
        if self.events.clock() + _MARGIN >= workload.started + signal_after(
            job, workload.time_limit
        ):
            raise refuse(Code.STALE, _("It is too late, since it has been told to stop."))
        booked = None if workload.is_spare else self.cache.promises.next_on(workload)
        starts = (self.waitlist.first_start_after(workload.id), booked and booked.booking.start)
        # Work on a booking has stopped before the next begins.
        until = workload.booked_until or NEVER
        promised = min((each for each in starts if each and each < until), default=None)
        if promised and workload.started + limit > promised:
            text = _(
                "Someone was promised what it holds by {time}, so it can have at most {minutes} "
                "minutes.",
                time=moment(promised),
                minutes=round((promised - workload.started) / _MINUTE, 2),
            )
            raise Refusal([Objection(Code.OVER_LIMIT, text, "minutes")])
        await self.pods.annotate(workload, time_limit_note(limit))

    def _workload_of(self, job: Job) -> Workload | None:
        pod = self.cache.workloads.pod_of(job)
        return self.cache.ledger.workload(pod["metadata"]["uid"]) if pod else None


def signal_after(job: Job, limit: timedelta) -> timedelta:
    """How long a job runs until it is warned of its time limit."""
    return limit - timedelta(seconds=warning_seconds(limit.total_seconds(), job.spec.grace_seconds))


def _require_its_user(caller: Person, job: Job) -> None:
    if job.user != caller.name:
        raise refuse(Code.NOT_ALLOWED, _("Only the user who submitted a job can do that."))
