"""Jobs that the scheduler turns down, or that a queue such as Kueue holds."""

import asyncio
import json
from datetime import timedelta
from unittest.mock import AsyncMock

import pytest

from labspawner.cluster.client import labelling
from labspawner.cluster.client.api import KubeError
from labspawner.cluster.client.watch import Ref
from labspawner.cluster.objects.jobs import read_job
from labspawner.cluster.pods.diagnosis import unscheduled
from labspawner.controllers import jobs
from labspawner.core.base.resources import CORE, NOTHING
from labspawner.core.model.jobs import JobState
from tests.controllers.job_rig import Rig

KEY = "vision", "train"
DELETED = {"deletionTimestamp": "2030-01-01T00:00:00Z"}


@pytest.fixture
async def rig(monkeypatch, request):
    """With a waiting job, which is marked `requeue` if the parameter says so."""
    monkeypatch.setattr(unscheduled, "PATIENCE_SECONDS", 0)
    monkeypatch.setattr(jobs, "_POD_WAITS", (0,))
    rig = Rig()
    await rig.lease.renew()
    await rig.submit(requeue=getattr(request, "param", False))
    return rig


def turned_down(message="0/1 nodes are available: 1 node not fit pod"):
    verdict = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
    return {"phase": "Pending", "conditions": [verdict | {"message": message}]}


async def run_until(rig, status):
    """Start the waiting job, follow it to this status of its pod, and clear the pod away."""
    assert await rig.controller.start(rig.job)
    name = f"{rig.job.object_name}-x"
    rig.show_pod_with(status)
    await asyncio.wait_for(rig.controller.reconcile(KEY), 5)
    rig.cache._drop_pod(Ref(rig.job.namespace, name, name))


def restarted(rig):
    """A new process, which is shown the Job."""
    again = Rig()
    again.api.objects = rig.api.objects
    again.cache.workloads._put_job(rig.stored)
    return again


@pytest.mark.parametrize(
    ("status", "code"),
    [
        (turned_down(), "cluster_full"),
        (turned_down("1 node(s) had untolerated taint(s)"), "unschedulable"),
        ({"phase": "Failed", "reason": "OutOfcpu"}, "node_rejected"),
        ({"phase": "Failed", "reason": "Evicted"}, "evicted"),
    ],
)
async def test_a_job_that_never_began_goes_back_to_its_place(rig, status, code):
    since = rig.job.since
    await run_until(rig, status)
    job = rig.job
    assert (job.is_waiting, job.since, job.requeues) == (True, since, 0)
    assert job.false_starts.problem.code == code


async def test_its_pause_doubles_up_to_a_limit_and_it_is_never_failed(rig):
    pauses = []
    for _again in range(12):
        await run_until(rig, turned_down())
        pauses.append((rig.job.false_starts.until - rig.clock()) // timedelta(seconds=1))
    assert pauses == [2, 4, 8, 16, 32, 64, 128, 256, 512, 600, 600, 600]
    assert (rig.job.is_waiting, rig.job.requeues) == (True, 0)


@pytest.mark.parametrize("earlier", [0, 3])
async def test_a_job_whose_node_never_hands_over_the_gpu_fails_after_a_few_tries(rig, earlier):
    for _again in range(earlier):
        await run_until(rig, turned_down())
    for _again in range(4):
        assert rig.job.is_waiting
        await run_until(rig, {"phase": "Failed", "reason": "UnexpectedAdmissionError"})
    assert rig.job.outcome.problem.code == "gpu_rejected"


async def test_a_job_whose_image_is_wrong_is_failed_and_not_tried_for_ever(rig):
    main = {"name": "notebook", "image": "x", "state": {"waiting": {"reason": "InvalidImageName"}}}
    assert await rig.controller.start(rig.job)
    rig.stored["spec"]["template"]["spec"]["nodeName"] = "node"
    rig.show_pod_with({"phase": "Pending", "containerStatuses": [main]})
    await asyncio.wait_for(rig.controller.reconcile(KEY), 5)
    assert (rig.job.outcome.state, rig.job.outcome.problem.code) == (JobState.FAILED, "bad_image")


async def test_the_pause_outlasts_a_restart_and_a_job_stored_without_one_is_read(rig):
    await run_until(rig, turned_down())
    last = restarted(rig).job.false_starts
    assert (last.count, last.until) == (1, rig.clock() + timedelta(seconds=2))
    assert "no card is free" in str(last.problem.text)
    notes = rig.stored["metadata"]["annotations"]
    older = json.loads(notes[labelling.JOB])
    del older["false_starts"]
    notes[labelling.JOB] = json.dumps(older)
    assert read_job(rig.stored, rig.cache.site).false_starts is None


@pytest.mark.parametrize(("has_a_pod", "code"), [(True, None), (False, "pod_lost")])
async def test_the_wait_for_a_pod_begins_only_when_the_queue_lets_it_go(rig, has_a_pod, code):
    assert await rig.controller.start(rig.job)
    rig.suspend()
    changes, is_held = rig.cache.changes, asyncio.Event()
    until = changes.until

    def note_an_endless_wait(topic, condition, timeout=None):
        if timeout is None and not condition():
            is_held.set()
        return until(topic, condition, timeout)

    changes.until = note_an_endless_wait
    following = asyncio.create_task(rig.controller.reconcile(KEY))
    await asyncio.wait_for(is_held.wait(), 5)
    assert (rig.job.outcome, rig.used.cpu) == (None, CORE)
    rig.suspend(False)
    if has_a_pod:
        rig.show_pod(exit_code=0)
    await asyncio.wait_for(following, 5)
    problem = rig.job.outcome.problem
    assert (problem and problem.code) == code


async def suspend_while_it_runs(rig, exit_code, is_seen=True):
    assert await rig.controller.start(rig.job)
    rig.show_pod(exit_code, **DELETED)
    if is_seen:
        rig.suspend()
    rig.stored["spec"]["suspend"] = True
    await asyncio.wait_for(rig.controller.reconcile(KEY), 5)


@pytest.mark.parametrize("rig", [True], indirect=True, ids=["requeue"])
@pytest.mark.parametrize("exit_code", [0, 143])
@pytest.mark.parametrize("is_seen", [True, False], ids=["seen", "the watch lags"])
async def test_a_running_job_that_is_suspended_is_queued_again(rig, exit_code, is_seen):
    await suspend_while_it_runs(rig, exit_code, is_seen)
    assert (rig.job.is_waiting, rig.job.requeues, rig.job.false_starts) == (True, 1, None)


async def test_one_that_may_not_run_twice_is_not_taken_to_have_succeeded(rig):
    await suspend_while_it_runs(rig, exit_code=0)
    assert (rig.job.outcome.state, rig.job.outcome.problem.code) == (JobState.FAILED, "preempted")


async def test_one_that_is_suspended_before_it_began_goes_back_all_the_same(rig):
    assert await rig.controller.start(rig.job)
    rig.show_pod_with({"phase": "Pending"}, **DELETED)
    rig.suspend()
    await asyncio.wait_for(rig.controller.reconcile(KEY), 5)
    assert (rig.job.is_waiting, rig.job.requeues) == (True, 0)


@pytest.mark.parametrize("end", ["cancelled", "deleted", "run"])
async def test_a_suspended_job_holds_its_budget_after_a_restart_until_it_ends(rig, end):
    assert await rig.controller.start(rig.job)
    rig.suspend()
    rig = restarted(rig)
    assert rig.used.cpu == CORE
    if end == "cancelled":
        await rig.cancel()
    elif end == "deleted":
        rig.cache.workloads._drop_job(Ref.of(rig.stored))
    else:
        rig.suspend(False)
        rig.show_pod_with({"phase": "Pending"})
        assert rig.used.cpu == CORE
        rig.show_pod(exit_code=0)
    assert rig.used == NOTHING


async def test_a_job_that_is_cancelled_just_after_its_queue_let_it_go_holds_nothing(rig):
    assert await rig.controller.start(rig.job)
    rig.suspend()
    rig = restarted(rig)
    rig.suspend(False)
    await rig.cancel()
    assert rig.used == NOTHING


@pytest.mark.parametrize(("status", "is_told"), [(400, False), (404, False), (500, True)])
async def test_the_hubs_log_says_why_a_jobs_log_cannot_be_read(rig, caplog, status, is_told):
    assert await rig.controller.start(rig.job)
    rig.show_pod(0)
    rig.api.end_of_text = AsyncMock(side_effect=KubeError(status, "", "no such host"))
    assert await rig.records.live_log(rig.job) is None
    assert ("no such host" in caplog.text) == is_told
