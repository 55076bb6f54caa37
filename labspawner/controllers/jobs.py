"""Starts a job when its turn has come, and follows it to its end."""

from contextlib import suppress
from dataclasses import replace
from datetime import timedelta

from labspawner.cluster.cache.cluster import ClusterCache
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
from labspawner.cluster.stores.locks import KeyedLocks
from labspawner.controllers.runner import Controller
from labspawner.core.admission.admit import release
from labspawner.core.base.refusals import OUT_OF_MEMORY, Failure, Problem
from labspawner.core.base.text import _
from labspawner.core.model.events import Action, Clock, Events, problem_details
from labspawner.core.model.jobs import Job, JobState
from labspawner.core.model.options import once_volumes_exist
from labspawner.core.model.request import Plan
from labspawner.history.job_logs import KEPT
from labspawner.operations.servers import Servers
from labspawner.operations.workloads.job_store import JobStore
from labspawner.operations.workloads.jobs import has_begun
from labspawner.operations.workloads.launcher import Launcher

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


class JobController(Controller[tuple[str, str]]):
    """Keyed by lab and name. It works from what is there, so a restart of the hub loses no job."""

    name = "jobs"

    def __init__(
        self,
        cache: ClusterCache,
        store: JobStore,
        claims: ClaimStore,
        locks: KeyedLocks,
        launcher: Launcher,
        servers: Servers,
        events: Events,
        clock: Clock,
    ) -> None:
        super().__init__(clock)
        self._cache = cache
        self._jobs = store
        self._claims = claims
        self._locks = locks
        self._launcher = launcher
        self._servers = servers
        self._events = events
        self._begun: dict[tuple[str, str], list[tuple[Job, Plan]]] = {}
        """The runs that this process began, each with its reservation, until they have ended."""
        self._unrecorded: set[str | None] = set()
        """Launches whose hooks have run for their end, which is yet to be written."""
        cache.workloads.job_listeners.append(self.queue.add)
        self.queue.add_all(cache.workloads.jobs)

    async def start(self, waiting: Job) -> Plan | None:
        """Raises a refusal if it no longer fits. None if it was cancelled meanwhile."""
        jobs, cache = self._jobs, self._cache
        async with self._locks.held(waiting.lab, "job", waiting.name):
            request = await self._servers.read_job_request(waiting)
            if jobs.current(waiting) != waiting:
                return None
            plan = self._launcher.reserve(request)
            job = replace(
                waiting,
                serial=waiting.serial + 1,
                launch=request.id,
                options=once_volumes_exist(waiting.options),
            )
            try:
                limit = job.spec.time_limit(cache.policy.partition(request.options.partition))
                pod = await self._servers.job_pod(job, request, plan)
                job_objects.make_pod_a_job(pod, job, limit)
                release(cache.ledger, plan)
                plan = self._launcher.reserve(
                    self._launcher.as_built(request, plan, pod), was_admitted=True
                )
                self._launcher.finish(pod, plan)
                for volume in plan.new_volumes:
                    await self._claims.create(job.lab, volume)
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
                await self._servers.job_ended(job)
                raise
        self._begun.setdefault((job.lab, job.name), []).append((job, plan))
        self.queue.add((job.lab, job.name))
        self._events.publish(Action.JOB_STARTED, None, job.lab, user=job.user, name=job.name)
        return plan

    async def reconcile(self, key: tuple[str, str]) -> timedelta | None:
        """For a job that runs, this lasts until it has ended."""
        await self._delete(self._cache.workloads.superseded(key))
        # Also one that was cancelled at once, whose hooks must still hear of its end.
        for run, plan in list(self._begun.get(key, ())):
            await self._follow_to_its_end(run)
            release(self._cache.ledger, plan)
            self._begun[key].remove((run, plan))
        if not self._begun.get(key):
            self._begun.pop(key, None)
        job = self._cache.workloads.jobs.get(key)
        if job and job.launch and not job.outcome and key not in self._begun:
            await self._follow_to_its_end(job)
        if job is None or job.outcome is None:
            return None
        if (left := job.outcome.time + KEPT - self.clock()) > timedelta():
            return left
        await self._delete([job])
        return None

    async def _delete(self, jobs: list[Job]) -> None:
        for job in jobs:
            await self._cache.api.delete(JOBS.path(job.namespace, job.object_name))

    async def _follow_to_its_end(self, job: Job) -> None:
        try:
            code, problem = await self._until_over(job)
        except Failure as failure:
            code, problem = None, failure.problem
        await self._cache.until_known()
        if job.launch not in self._unrecorded:
            self._unrecorded.add(job.launch)
            await self._servers.job_ended(job)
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
        if is_requeued:
            await self._requeue(job, problem)
        else:
            state = JobState.FAILED if problem else JobState.SUCCEEDED
            await self._jobs.end(job, state, problem, exit_code=code)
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
        async with self._locks.held(job.lab, "job", job.name):
            now = jobs.current(job)
            if now is None or now.serial != job.serial or now.outcome:
                return
            await jobs.save_log(now)
            again = replace(now, serial=job.serial + 1, requeues=job.requeues + 1, launch=None)
            await jobs.create(again, job_objects.waiting_manifest(again, self._cache.site))
        self._events.publish(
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
