"""Starts a job when its turn has come, and follows it to its end."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

from labspawner.cluster.cache.workloads import WORKLOADS
from labspawner.cluster.client.api import JOBS, PODS, Json, KubeError
from labspawner.cluster.client.labelling import TIME_LIMIT, annotations_of, is_deleting, read_time
from labspawner.cluster.objects import jobs as job_objects
from labspawner.cluster.objects.references import references_in
from labspawner.cluster.pods.diagnosis import ending
from labspawner.cluster.pods.diagnosis.status import latest_exit, main_status
from labspawner.cluster.pods.startup_watch import Allowance, Narration, StartupWatch
from labspawner.cluster.scripts.job_supervisor import TIME_IS_UP
from labspawner.cluster.stores.claims import ClaimStore
from labspawner.cluster.stores.labs import kubernetes_errors
from labspawner.core.admission.admit import release
from labspawner.core.base.refusals import OUT_OF_MEMORY, Failure, Problem, Refusal
from labspawner.core.base.text import _
from labspawner.core.model.events import Action, problem_details
from labspawner.core.model.jobs import Job, JobState
from labspawner.core.model.labs import LabState, Person, Role
from labspawner.core.model.options import once_volumes_exist
from labspawner.core.model.request import Plan
from labspawner.history.job_logs import KEPT
from labspawner.operations.context import Context
from labspawner.operations.workloads.job_store import JobStore
from labspawner.operations.workloads.jobs import has_begun

_POD_SECONDS = 60
_START_SECONDS = 300
_SAVE_LOG_SECONDS = 60
_LAST_LOG_SECONDS = 0.5
_MOST_REQUEUES = 10
_NOT_ITS_FAULT = {
    "evicted",
    "node_lost",
    "node_shut_down",
    "node_rejected",
    "preempted",
    "pod_lost",
}


class JobController:
    def __init__(
        self,
        context: Context,
        in_background: Callable[[Coroutine[Any, Any, Any]], asyncio.Task[Any]],
    ) -> None:
        self._jobs = context.as_(JobStore)
        self._cache = context.cache
        self._in_background = in_background
        self._following: dict[str, asyncio.Task[None]] = {}
        self._lapsed: dict[str, datetime] = {}
        self._unrecorded: set[str | None] = set()
        """Launches whose hooks have run for their end, which is yet to be written."""

    async def start(self, waiting: Job) -> Plan | None:
        """Raises a refusal if it no longer fits. None if it was cancelled meanwhile."""
        jobs, cache = self._jobs, self._cache
        async with jobs.store.editing(waiting.lab, "job", waiting.name):
            request = await jobs.servers.read_job_request(waiting)
            if jobs.current(waiting) != waiting:
                return None
            plan = jobs.launcher.reserve(request)
            job = replace(
                waiting,
                serial=waiting.serial + 1,
                launch=request.id,
                options=once_volumes_exist(waiting.options),
            )
            try:
                limit = job.spec.time_limit(cache.policy.partition(request.options.partition))
                pod = await jobs.servers.job_pod(job, request, plan)
                job_objects.make_pod_a_job(pod, job, limit)
                release(cache.ledger, plan)
                plan = jobs.launcher.reserve(
                    jobs.launcher.as_built(request, plan, pod), was_admitted=True
                )
                jobs.launcher.finish(pod, plan)
                for volume in plan.new_volumes:
                    await ClaimStore(cache).create(job.lab, volume)
                with kubernetes_errors(cache):
                    await cache.replicated.write(
                        job.lab, job.namespace, references_in(pod["spec"], optional_too=True)
                    )
                longest = limit and limit + cache.policy.slow_start + timedelta(
                    seconds=_START_SECONDS
                )
                await jobs.create(job, job_objects.running_manifest(job, cache.site, pod, longest))
            except BaseException:
                release(cache.ledger, plan)
                await jobs.servers.job_ended(job)
                raise
        self._follow(job).add_done_callback(lambda _task: release(cache.ledger, plan))
        jobs.events.publish(Action.JOB_STARTED, None, job.lab, user=job.user, name=job.name)
        return plan

    async def reconcile(self) -> None:
        """Works from what is there, so that a restart of the hub loses no job."""
        workload_cache, now = self._cache.workloads, self._jobs.events.clock()
        old = [
            job
            for job in workload_cache.jobs.values()
            if job.outcome and now - job.outcome.time > KEPT
        ]
        for job in (*workload_cache.superseded, *old):
            await self._cache.api.delete(JOBS.path(job.namespace, job.object_name))
        for job in [job for job in workload_cache.jobs.values() if job.launch and not job.outcome]:
            self._follow(job)
            if why := self._why_it_must_stop(job, now):
                await self._jobs.end(job, JobState.CANCELLED, why)

    def _why_it_must_stop(self, job: Job, now: datetime) -> Problem | None:
        lab = self._cache.labs.by_name.get(job.lab)
        if lab is None or lab.state is LabState.DELETING or lab.suspension:
            return lab.suspension if lab else None
        if lab.grants(Person(job.user), Role.LAUNCHER):
            return None
        person = self._jobs.people.find(job.user) or Person(job.user, job.groups)
        if lab.grants(person, Role.LAUNCHER):
            self._lapsed.pop(job.id, None)
            return None
        only_groups_changed = lab.grants(Person(job.user, job.groups), Role.LAUNCHER)
        if (
            only_groups_changed
            and now - self._lapsed.setdefault(job.id, now) < self._cache.policy.group_grace
        ):
            return None
        return Problem(
            "removed", _("{user} may no longer launch in lab {lab}.", user=job.user, lab=lab.name)
        )

    def _follow(self, job: Job) -> asyncio.Task[None]:
        launch = job.launch or ""
        if launch not in self._following:
            self._following[launch] = self._in_background(self._follow_to_its_end(job))
            self._following[launch].add_done_callback(lambda _task: self._following.pop(launch))
        return self._following[launch]

    async def _follow_to_its_end(self, job: Job) -> None:
        try:
            code, problem = await self._until_over(job)
        except Failure as failure:
            code, problem = None, failure.problem
        await self._cache.until_known()
        self._lapsed.pop(job.id, None)
        if job.launch not in self._unrecorded:
            self._unrecorded.add(job.launch)
            await self._jobs.servers.job_ended(job)
        is_requeued = (
            problem
            and problem.code in _NOT_ITS_FAULT
            and job.spec.requeue
            and job.requeues < _MOST_REQUEUES
        )
        if problem and (self._jobs.current(job) or job).is_drained:
            is_requeued, problem = (
                True,
                Problem("maintenance", _("Its node went into maintenance.")),
            )
        try:
            if is_requeued:
                await self._requeue(job, problem)
            else:
                await self._jobs.end(
                    job, JobState.FAILED if problem else JobState.SUCCEEDED, problem, exit_code=code
                )
        except Refusal as refusal:
            self._cache.log.warning("Cannot record the end of job %s yet: %s", job.name, refusal)
        else:
            self._unrecorded.discard(job.launch)

    async def _until_over(self, job: Job) -> tuple[int | None, Problem | None]:
        cache, workload_cache = self._cache, self._cache.workloads

        def is_settled() -> bool:
            now = self._jobs.current(job)
            return (
                workload_cache.pod_of(job) is not None
                or now is None
                or now.outcome is not None
                or now.has_succeeded is not None
            )

        await cache.changes.until(WORKLOADS, is_settled, _POD_SECONDS)
        if (pod := workload_cache.pod_of(job)) is None:
            if (self._jobs.current(job) or job).has_succeeded:
                return 0, None
            text = _("Its pod was never created, or disappeared while the hub was down.")
            return None, Problem("pod_lost", text)
        key = f"{job.namespace}/{pod['metadata']['name']}"
        allowance = Allowance(_START_SECONDS, cache.policy.slow_start.total_seconds(), 0)
        await StartupWatch(cache, key, Narration(), str).until(
            has_begun, allowance, may_have_ended=True
        )

        def is_over() -> bool:
            return key not in cache.pods or ending.is_over(cache.pods[key])

        # Once it is being deleted, its log goes with it at any moment.
        while not is_over():
            if is_deleting(cache.pods[key]):
                await cache.changes.until(("pod", key), is_over, _LAST_LOG_SECONDS)
            else:
                await cache.changes.until(
                    ("pod", key),
                    lambda: is_over() or is_deleting(cache.pods[key]),
                    _SAVE_LOG_SECONDS,
                )
            await self._jobs.save_log(job)
        pod = cache.pods.get(key) or cache.gone_pods.get(key) or pod
        if key in cache.pods and is_deleting(pod):
            with suppress(KubeError):
                await cache.api.delete(
                    PODS.path(*key.split("/")), uid=pod["metadata"]["uid"], grace=0
                )
        return _result(pod, is_gone=key not in cache.pods)

    async def _requeue(self, job: Job, problem: Problem | None) -> None:
        """It keeps the place that it had."""
        jobs = self._jobs
        async with jobs.store.editing(job.lab, "job", job.name):
            now = jobs.current(job)
            if now is None or now.serial != job.serial or now.outcome:
                return
            await jobs.save_log(now)
            again = replace(now, serial=job.serial + 1, requeues=job.requeues + 1, launch=None)
            await jobs.create(again, job_objects.waiting_manifest(again, self._cache.site))
        jobs.events.publish(
            Action.JOB_REQUEUED,
            None,
            job.lab,
            user=job.user,
            name=job.name,
            **problem_details(problem),
        )


def _result(pod: Json, *, is_gone: bool) -> tuple[int | None, Problem | None]:
    main = main_status(pod)
    code = latest_exit(main).get("exitCode")
    if problem := ending.by_the_cluster(pod):
        return None, problem
    if code is None:
        return None, ending.why_it_ended(pod, is_gone) or Problem(
            "pod_failed", _("The cluster ended it.")
        )
    if code == TIME_IS_UP and _has_had_its_time(pod):
        return code, Problem("time_limit", _("It reached its time limit."))
    if code == 0 and latest_exit(main).get("reason") != "OOMKilled":
        return 0, None
    exited = _("Its command exited with code {code}.", code=code)
    problem = ending.why_it_exited(pod, main, exited)
    return code, problem if problem.code == OUT_OF_MEMORY else Problem(
        "exited", exited, problem.details
    )


def _has_had_its_time(pod: Json) -> bool:
    """A command of its own can exit with the same code, as `timeout` does."""
    began, ended = (
        read_time(pod["status"].get("startTime")),
        read_time(latest_exit(main_status(pod)).get("finishedAt")),
    )
    limit = annotations_of(pod).get(TIME_LIMIT)
    return bool(limit and began and ended and (ended - began).total_seconds() >= int(limit) - 1)
