"""Starts a job when its turn has come, and follows it to its end."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from functools import partial
from typing import NamedTuple

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.cache.workloads import WORKLOADS
from labspawner.cluster.client.api import EVENTS, JOBS, Json, KubeError
from labspawner.cluster.client.labelling import is_deleting
from labspawner.cluster.client.locks import KeyedLocks
from labspawner.cluster.client.watch import Ref
from labspawner.cluster.objects import jobs as job_objects
from labspawner.cluster.objects.job_pods import make_pod_a_job
from labspawner.cluster.pods.diagnosis import ending
from labspawner.cluster.pods.diagnosis.job_result import result_of
from labspawner.cluster.pods.diagnosis.rejection import why_it_was_rejected, why_its_pod_was_denied
from labspawner.cluster.pods.homes import read_layout
from labspawner.cluster.pods.startup_watch import StageLog, StartupWatch, Timeouts
from labspawner.cluster.pods.submission import ANOTHER_HUB_ACTS
from labspawner.cluster.stores.jobs import JobWriter
from labspawner.cluster.stores.writes import kubernetes_errors
from labspawner.controllers.lease import Lease
from labspawner.controllers.runner import Controller
from labspawner.core.base.refusals import Code, Failure, Problem, Refusal, refuse
from labspawner.core.base.text import _, sentences
from labspawner.core.model.events import Action, Clock, Events, plan_details, problem_details
from labspawner.core.model.jobs import (
    BOOKING_ENDED,
    CARD_BOOKED,
    GAVE_WAY,
    FalseStarts,
    Job,
    JobState,
    Outcome,
)
from labspawner.core.model.options import once_volumes_exist
from labspawner.core.model.request import Plan
from labspawner.history.job_logs import KEPT
from labspawner.operations.access import lacks_access_scope
from labspawner.operations.admin.maintenance import with_reason
from labspawner.operations.queue import hooks
from labspawner.operations.servers import Servers
from labspawner.operations.workloads.job_store import JobStore
from labspawner.operations.workloads.jobs import has_begun
from labspawner.operations.workloads.launcher import Launch, Launcher
from labspawner.operations.workloads.senders import START_SECONDS, JobSender, longest_stay

# A minute's wait for a Job's pod, in steps after each of which a denial is looked for.
# Each look lists the lab's events, which a burst of jobs should not do for a pod that is only late.
_POD_WAITS = (3, 4, 8, 15, 30)
_SAVE_LOG_SECONDS = 60
_LAST_LOG_SECONDS = 0.5
_MOST_REQUEUES = 10
_MOST_GPU_REJECTIONS = 3
_FIRST_PAUSE = timedelta(seconds=2)
_LONGEST_PAUSE = timedelta(minutes=10)
_TURNED_DOWN = {Code.CLUSTER_FULL, Code.LAB_FULL, "unschedulable", "node_rejected"}
_DISRUPTED = {"evicted", "node_lost", "node_shut_down", "preempted"}


class _End(NamedTuple):
    """How a run ended. With no `problem` it succeeded."""

    exit_code: int | None
    problem: Problem | None
    has_begun: bool = True
    had_a_node: bool = True
    was_deleted: bool = False


class JobController(Controller[tuple[str, str]]):
    """Keyed by lab and name. It works from what is there, so a restart of the hub loses no job."""

    name = "jobs"

    def __init__(
        self,
        cache: ClusterCache,
        lease: Lease,
        store: JobStore,
        writer: JobWriter,
        locks: KeyedLocks,
        launcher: Launcher,
        servers: Servers,
        events: Events,
        clock: Clock,
    ) -> None:
        super().__init__(clock)
        self._cache = cache
        self._lease = lease
        self._jobs = store
        self._writer = writer
        self._locks = locks
        self._launcher = launcher
        self._servers = servers
        self._events = events
        self._begun: dict[tuple[str, str], list[tuple[Job, Launch]]] = {}
        """The runs that this process began, each with its reservation, until they have ended."""
        self._sending: set[str | None] = set()
        """Launches whose Job the watch may show before `start` has heard that it was created."""
        self._unrecorded: set[str | None] = set()
        """Launches whose hooks have run for their end, which is yet to be written."""
        cache.workloads.job_listeners.append(self.queue.add)
        self.queue.add_all(cache.workloads.jobs)

    async def start(self, waiting: Job) -> Plan | None:
        """Launch a waiting job or an array's next task, and return its plan. None if cancelled.

        Raises `Refusal` if it does not fit after all, and `Failure` or `HooksHang` if it
        cannot be started.
        """
        if (before := self._cache.workloads.next_to_run(waiting)) is None:
            return None
        request = await hooks.while_unchanged(
            self._cache, waiting, self._servers.read_job_request(before)
        )
        if request is None:
            return None
        launch = self._launcher.begin(request)
        launch.tries = before.false_starts.count if before.false_starts else 0
        job = replace(
            before,
            spec=waiting.spec,
            serial=before.serial + 1,
            launch=request.id,
            options=once_volumes_exist(waiting.options),
        )
        was_sent = False
        self._sending.add(job.launch)
        try:
            was_sent = await self._build_and_send(waiting, job, launch)
        finally:
            self._sending.discard(job.launch)
            if not was_sent:
                ended = self._launcher.end(launch)
                # Until this returns, its entry keeps the room.
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._servers.job_ended(job), hooks.HOOK_SECONDS)
                if ended:
                    await asyncio.shield(ended)
        if not was_sent:
            return None
        self._begun.setdefault((job.lab, job.name), []).append((job, launch))
        self.queue.add((job.lab, job.name))
        # Thousands of tasks would bury the lab's other activity.
        if not (waiting.tasks and waiting.tasks.has_begun):
            details = {"user": job.user, "name": waiting.name, **plan_details(launch.plan)}
            self._events.publish(Action.JOB_STARTED, None, job.lab, **details)
        if job.task and job.options != waiting.options:
            await self._note_that_volumes_exist(waiting)
        return launch.plan

    async def _note_that_volumes_exist(self, array: Job) -> None:
        """Or a volume that is deleted would come back empty. The next task tries again."""
        with suppress(Refusal):
            async with self._locks.held(*array.lock):
                if (now := self._jobs.current(array)) and now.id == array.id:
                    options = once_volumes_exist(now.options)
                    await self._writer.amend(replace(now, options=options, false_starts=None))

    async def _build_and_send(self, waiting: Job, job: Job, launch: Launch) -> bool:
        """Whether the Job was created. False if the job was cancelled first."""
        request, policy = launch.request, self._cache.policy
        pod = await hooks.while_unchanged(
            self._cache, waiting, self._servers.job_pod(job, request, launch.plan)
        )
        if pod is None:
            return False
        if not job.may_open_files:
            # A hook may have mounted a home that was not known when the job was submitted.
            layout = read_layout(pod["spec"], self._cache.site_claims)
            if layout.has_site_home or layout.has_other_home:
                raise lacks_access_scope()
        partition = policy.partition(request.options.partition)
        spec = job.spec
        if not launch.plan.workload.is_budgeted:
            spec = spec.with_grace_at_most(policy.spare_grace)
        make_pod_a_job(pod, replace(job, spec=spec), launch.plan, partition)
        longest = longest_stay(policy, job.spec.time_limit(partition))
        # Until the create is settled, a cancellation could not know which serial to end.
        async with self._locks.held(*job.lock):
            now = self._cache.workloads.next_to_run(waiting)
            if now is None or (now.id, now.serial + 1) != (job.id, job.serial):
                return False
            sender = partial(JobSender, job, longest)
            submission = self._launcher.submit(launch, pod, request.person, sender)
            try:
                await submission.accepted()
            except Failure as failure:
                if await submission.has_landed():
                    return True
                problem = failure.problem
                if problem.code == Code.NAME_TAKEN and await self._was_started_elsewhere(job):
                    raise refuse(Code.HUB_BUSY, ANOTHER_HUB_ACTS) from failure
                self._cache.log.warning("Cannot create the job %r: %s", job.name, problem.details)
                # As a "not now" it keeps its place in the waitlist.
                if problem.code in (Code.LAB_FULL, Code.HUB_BUSY, Code.CLUSTER_UNREACHABLE):
                    raise refuse(Code(problem.code), problem.text) from failure
                raise
        return True

    async def _was_started_elsewhere(self, job: Job) -> bool:
        """Whether the Job of its name is its own, from a hub whose last create landed late."""
        with kubernetes_errors(self._cache):
            found = await self._cache.api.find(JOBS.path(job.namespace, job.object_name))
        other = job_objects.read_job(found, self._cache.site) if found else None
        return other is not None and other.id == job.id

    async def reconcile(self, key: tuple[str, str]) -> timedelta | None:
        """For a job that runs, this lasts until it has ended."""
        for earlier in self._cache.workloads.superseded(key):
            await self._writer.delete(earlier)
        # Also one that was cancelled at once, whose hooks must still hear of its end.
        for run, launch in list(self._begun.get(key, ())):
            await self._follow_to_its_end(run)
            self._launcher.end(launch)
            self._begun[key].remove((run, launch))
        if not self._begun.get(key):
            self._begun.pop(key, None)
        job = self._cache.workloads.jobs.get(key)
        is_ours = key in self._begun or (job and job.launch in self._sending)
        if job and job.launch and not job.outcome and not is_ours:
            # An earlier hub process began it.
            await self._follow_to_its_end(job)
        # It may have been followed for days.
        job = self._cache.workloads.jobs.get(key)
        if job and job.task:
            await self._mind_task(job)
        elif job:
            await self._mind_tasks_under(job)
        if job is None or job.outcome is None or job.task:
            return None
        if (left := job.outcome.time + KEPT - self.clock()) > timedelta():
            return left
        if self._cache.workloads.is_awaited(job):
            return timedelta(days=1)
        await self._writer.delete(job)
        return None

    async def _mind_task(self, task: Job) -> None:
        is_followed = (task.lab, task.name) in self._begun or task.launch in self._sending
        if task.outcome and not is_followed:
            await self._jobs.fold(task)
        elif task.task and (task.lab, task.task.array) not in self._cache.workloads.jobs:
            await self._jobs.end(task, JobState.CANCELLED)

    async def _mind_tasks_under(self, job: Job) -> None:
        """End the tasks whose array has ended, and the array whose tasks have."""
        workloads = self._cache.workloads
        for task in workloads.tasks_under(job):
            array = workloads.array_of(task)
            if not task.outcome and (array is None or array.outcome):
                why = array.outcome.problem if array and array.outcome else None
                await self._jobs.end(task, JobState.CANCELLED, why)
        tasks = job.tasks
        if tasks and not (job.outcome or job.is_waiting or tasks.count(JobState.RUNNING)):
            # Those that were queued again, before the array gave up.
            for task in workloads.tasks_under(job):
                if task.is_waiting:
                    await self._writer.delete(task)
            if not workloads.tasks_under(job) and (now := self._jobs.current(job)) and now.tasks:
                await self._jobs.settle(job, now.tasks)

    async def _follow_to_its_end(self, job: Job) -> None:
        try:
            end = await self._until_over(job)
        except Failure as failure:
            pod = self._cache.workloads.pod_of(job)
            had_a_node = pod is not None and "nodeName" in pod["spec"]
            if pod and not had_a_node and self._lease.is_held:
                # Or it might get a node before its Job has gone, and the command would run twice.
                with suppress(KubeError):
                    await self._writer.delete_pod(job.namespace, *Ref.of(pod)[1:])
            was_deleted = failure.problem.code == "pod_deleted"
            end = _End(None, failure.problem, False, had_a_node, was_deleted)
        await self._cache.until_known()
        if job.launch not in self._unrecorded:
            self._unrecorded.add(job.launch)
            await self._servers.job_ended(job)
        # A run can outlast the Lease, whose next holder records its end.
        await self._lease.until_held()
        now = self._jobs.current(job)
        # Otherwise the job has moved on, and how this run ended no longer matters.
        if now and now.launch == job.launch:
            await self._record_its_end(now, end)
        self._unrecorded.discard(job.launch)
        self._jobs.records.meter.forget(job)

    async def _record_its_end(self, job: Job, end: _End) -> None:
        if end.was_deleted and not job.outcome and await self._is_suspended(job):
            # Even after exit code 0, which may be its answer to the checkpoint signal.
            taken_back = Problem("preempted", _("The cluster's queue took its turn back."))
            end = end._replace(exit_code=None, problem=taken_back)
        code, problem = end.exit_code, end.problem
        may_run_again = job.spec.spare or (job.spec.requeue and job.requeues < _MOST_REQUEUES)
        if problem is None:
            await self._jobs.end(job, JobState.SUCCEEDED, exit_code=code)
        elif job.drained_for == BOOKING_ENDED.code and await self._needed_its_booking(job):
            advice = _("To go on, book cards and run it again, or submit it as a spare job.")
            problem = Problem(BOOKING_ENDED.code, sentences([BOOKING_ENDED.text, advice]))
            await self._jobs.end(job, JobState.FAILED, problem, exit_code=code)
        elif job.is_drained:
            await self._requeue(job, self._why_it_was_drained(job))
        elif _is_a_false_start(job, end):
            await self._requeue(job, problem, self._one_more_false_start(job, problem))
        elif may_run_again and problem.code in (*_DISRUPTED, "pod_lost"):
            await self._requeue(job, problem)
        else:
            await self._jobs.end(job, JobState.FAILED, problem, exit_code=code)

    async def _needed_its_booking(self, job: Job) -> bool:
        """Whether it is now too large ever to start. Any other fault is found as it waits."""
        with suppress(Refusal, TimeoutError):
            reading = self._servers.read_job_request(job)
            request = await asyncio.wait_for(reading, hooks.HOOK_SECONDS)
            verdict = self._launcher.check(request, replaces_its_pod=False)
            if isinstance(verdict, Refusal):
                return verdict.code in (Code.LAB_TOO_SMALL, Code.TENANT_TOO_SMALL)
        return False

    def _why_it_was_drained(self, job: Job) -> Problem:
        for problem in (GAVE_WAY, BOOKING_ENDED, CARD_BOOKED):
            if problem.code == job.drained_for:
                return problem
        pod = self._cache.workloads.pod_of(job)
        node = pod["spec"].get("nodeName", "") if pod else ""
        if maintenance := self._cache.nodes.in_maintenance.get(node):
            text = with_reason(_("Its node went into maintenance."), maintenance)
            return Problem("maintenance", text)
        return Problem("requeued", _("It was stopped, to be queued again."))

    def _one_more_false_start(self, job: Job, problem: Problem) -> FalseStarts:
        earlier = job.false_starts.count if job.false_starts else 0
        pause = min(_FIRST_PAUSE * 2 ** min(earlier, 16), _LONGEST_PAUSE)
        rejections = _gpu_rejections(job) + (1 if problem.code == "gpu_rejected" else 0)
        return FalseStarts(earlier + 1, problem, self.clock() + pause, rejections)

    async def _is_suspended(self, job: Job) -> bool:
        """Asked of the API server, since the watch on pods can be ahead of the one on Jobs."""
        found = await self._cache.api.find(JOBS.path(job.namespace, job.object_name))
        return bool(found and found["spec"].get("suspend"))

    async def _until_it_has_a_pod(self, job: Job) -> Json | None:
        """None if none came in time. Raises `Failure` if the API server refuses the pod."""
        workloads = self._cache.workloads

        def is_settled() -> bool:
            now = self._jobs.current(job)
            return (
                workloads.pod_of(job) is not None
                or now is None
                or now.launch != job.launch
                or now.outcome is not None
                or now.has_succeeded is not None
            )

        def is_queued() -> bool:
            return not is_settled() and (self._jobs.current(job) or job).is_suspended

        refusals: list[str] = []
        waits = list(_POD_WAITS)
        while waits or is_queued():
            if is_queued():
                # A queue such as Kueue holds it, for however long. Then the minute begins anew.
                await self._cache.changes.until(WORKLOADS, lambda: not is_queued())
                waits = list(_POD_WAITS)
            if await self._cache.changes.until(WORKLOADS, is_settled, waits.pop(0)):
                break
            # During an outage the pod may well have come.
            await self._cache.until_known()
            refusals += await self._refusals_of_its_pod(job)
            for problem in map(why_its_pod_was_denied, refusals):
                if problem and not is_settled():
                    raise Failure(problem)
        for problem in (why_it_was_rejected(KubeError(403, "", each)) for each in refusals):
            if problem.code == Code.LAB_FULL and not is_settled():
                raise Failure(problem)
        return workloads.pod_of(job)

    async def _refusals_of_its_pod(self, job: Job) -> list[str]:
        """Why Kubernetes could not create the Job's pod, which it reports only in events."""
        about = f"involvedObject.kind=Job,involvedObject.name={job.object_name},reason=FailedCreate"
        with suppress(KubeError):
            events = await self._cache.api.get(EVENTS.path(job.namespace), fieldSelector=about)
            return [event.get("message", "") for event in events["items"]]
        return []

    async def _until_over(self, job: Job) -> _End:
        cache = self._cache
        beginnings = cache.event_tail.beginnings if (job.lab, job.name) in self._begun else None
        if (pod := await self._until_it_has_a_pod(job)) is None:
            if (self._jobs.current(job) or job).has_succeeded:
                return _End(0, None)
            text = _("Its pod was never created, or disappeared while the hub was down.")
            return _End(None, Problem("pod_lost", text))
        key = f"{job.namespace}/{pod['metadata']['name']}"
        timeouts = Timeouts(START_SECONDS, cache.policy.slow_start.total_seconds(), 0)
        is_new = beginnings == cache.event_tail.beginnings
        await StartupWatch(cache, key, StageLog(), str, is_new=is_new).until(
            has_begun, timeouts, may_have_ended=True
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
            if not is_over():
                await self._jobs.records.save_log(job)
        await self._jobs.records.save_log(job)
        pod = cache.pods.get(key) or cache.gone_pods.get(key) or pod
        if key in cache.pods and is_deleting(pod):
            with suppress(KubeError):
                metadata = pod["metadata"]
                await self._writer.delete_pod(
                    job.namespace, metadata["name"], metadata["uid"], grace=0
                )
        is_gone = key not in cache.pods
        code, problem = result_of(job, pod, is_gone=is_gone)
        return _End(code, problem, was_deleted=is_gone or is_deleting(pod))

    async def _requeue(
        self, job: Job, problem: Problem, false_starts: FalseStarts | None = None
    ) -> None:
        """It keeps the place that it had. A false start does not count as a requeue."""
        jobs = self._jobs
        async with self._locks.held(*job.lock):
            now = jobs.current(job)
            if now is None or now.serial != job.serial or now.outcome:
                return
            await jobs.records.save_log(now)
            if not false_starts:
                measures = jobs.records.meter.measures(now)
                stopped = Outcome(JobState.CANCELLED, self.clock(), None, problem, measures)
                await jobs.records.save_run(now, stopped)
            requeues = job.requeues if false_starts else job.requeues + 1
            again = replace(
                now,
                serial=job.serial + 1,
                requeues=requeues,
                launch=None,
                false_starts=false_starts,
            )
            await self._writer.create_waiting(again)
        self._events.publish(
            Action.JOB_REQUEUED,
            None,
            job.lab,
            user=job.user,
            name=job.name,
            **problem_details(problem),
        )


def _is_a_false_start(job: Job, end: _End) -> bool:
    """Whether its command never ran, because the cluster did not give it what was promised."""
    code = end.problem.code if end.problem else None
    if code in _TURNED_DOWN or (code == "timeout" and not end.had_a_node):
        return True
    if code == "gpu_rejected":
        # A device plugin may object to the pod itself, and then always will.
        return _gpu_rejections(job) < _MOST_GPU_REJECTIONS
    return code in _DISRUPTED and not end.has_begun


def _gpu_rejections(job: Job) -> int:
    return job.false_starts.gpu_rejections if job.false_starts else 0
