"""Starting a job when hooks hang, creates are denied, and answers or watches are late."""

import asyncio
from unittest.mock import Mock

import pytest

from labspawner.cluster.cache.cluster import HEALTH
from labspawner.cluster.client.api import JOBS, KubeError
from labspawner.cluster.pods import submission
from labspawner.controllers import jobs
from labspawner.core.base.refusals import Failure, Refusal
from labspawner.core.base.resources import CORE, NOTHING
from labspawner.core.model.jobs import JobState
from labspawner.operations.queue import hooks
from tests.controllers.job_rig import Rig
from tests.unit.builders import lab

NO_ANSWER = KubeError(0, "", "no answer from the API server")
DENIED = KubeError(422, "Invalid", "Pods in labs cannot mount hostPath volumes.")
TAKEN = KubeError(409, "AlreadyExists", 'jobs.batch "train-2" already exists')
NEW_VOLUME = {"volumes": [{"name": "results", "size": "1Gi"}]}


@pytest.fixture
async def rig(monkeypatch):
    monkeypatch.setattr(submission, "PATIENCE_SECONDS", 0)
    monkeypatch.setattr(submission, "REQUEST_SECONDS", 0)
    rig = Rig()
    await rig.lease.renew()
    return rig


def raising(error):
    async def create(_path, _body):
        raise error

    return create


async def test_a_denied_create_fails_with_the_reason_and_leaves_nothing(rig):
    rig.api.create_run = raising(DENIED)
    with pytest.raises(Failure) as raised:
        await rig.controller.start(await rig.submit(**NEW_VOLUME))
    problem = raised.value.problem
    assert (problem.code, problem.details) == ("rejected", DENIED.message)
    assert (rig.used, rig.api.names()) == (NOTHING, ["train-1"])
    assert rig.hub.hooks == ["before", "after"]


async def test_a_job_whose_hook_hangs_is_cancelled_at_once_and_holds_nothing(rig):
    rig.hub.hook_hangs = True
    starting = asyncio.create_task(rig.controller.start(await rig.submit()))
    await rig.hub.in_hook.wait()
    assert rig.used.cpu == CORE
    async with asyncio.timeout(5):
        await rig.cancel()
        assert await starting is None
    assert (rig.used, rig.api.names()) == (NOTHING, ["train-1"])
    assert rig.hub.hooks == ["before", "after"]


async def test_hooks_that_hang_before_and_after_are_given_up_on(rig, monkeypatch):
    monkeypatch.setattr(hooks, "HOOK_SECONDS", 0)
    rig.hub.hook_hangs = True
    rig.hub.job_ended = lambda _job: asyncio.Event().wait()
    with pytest.raises(hooks.HooksHang):
        await asyncio.wait_for(rig.controller.start(await rig.submit()), 5)
    assert (rig.used, rig.api.names()) == (NOTHING, ["train-1"])


async def test_a_create_whose_answer_is_lost_stays_reserved_until_it_is_seen(rig):
    was_looked_for = asyncio.Event()

    async def lose_the_answer(path, body):
        await rig.api.store(path, body, is_shown=False)
        raise NO_ANSWER

    async def find(path):
        was_looked_for.set()
        return rig.api.objects.get(path)

    rig.api.create_run, rig.api.find = lose_the_answer, find
    starting = asyncio.create_task(rig.controller.start(await rig.submit()))
    await was_looked_for.wait()
    assert (rig.used.cpu, starting.done()) == (CORE, False)
    rig.api.show(max(rig.api.objects))
    assert await starting
    assert (rig.used.cpu, rig.job.serial, rig.hub.hooks) == (CORE, 2, ["before"])


async def test_a_create_that_is_proven_absent_frees_its_capacity_and_waits_on(rig):
    rig.api.create_run = raising(NO_ANSWER)
    with pytest.raises(Refusal) as raised:
        await rig.controller.start(await rig.submit())
    assert (raised.value.retryable, rig.job.is_waiting, rig.used) == (True, True, NOTHING)
    assert rig.hub.hooks == ["before", "after"]


async def test_the_stop_hook_runs_once_when_the_watch_is_ahead_of_the_answer(rig):
    key = "vision", "train"

    async def answer_late(path, body):
        await rig.api.store(path, body)
        async with asyncio.timeout(5):
            await rig.controller.reconcile(key)

    rig.api.create_run = answer_late
    assert await rig.controller.start(await rig.submit())
    await rig.cancel()
    for _again in range(2):
        await rig.controller.reconcile(key)
    assert rig.hub.hooks == ["before", "after"]


async def test_a_hub_admits_nothing_while_another_has_the_lease(rig):
    await rig.lose_the_lease()
    with pytest.raises(Refusal) as raised:
        await rig.controller.start(await rig.submit())
    assert (raised.value.code, rig.used, rig.hub.hooks) == ("hub_busy", NOTHING, [])


async def test_a_create_is_not_tried_again_once_another_hub_has_the_lease(rig, monkeypatch):
    monkeypatch.setattr(submission, "PATIENCE_SECONDS", 30)

    async def be_cut_off(_path, _body):
        rig.api.create_run = rig.api.store
        await rig.lose_the_lease()
        raise NO_ANSWER

    rig.api.create_run = be_cut_off
    with pytest.raises(Refusal) as raised:
        await rig.controller.start(await rig.submit())
    assert (raised.value.retryable, rig.job.is_waiting, rig.used) == (True, True, NOTHING)


async def test_a_job_that_another_hub_has_just_started_does_not_fail_for_its_name(rig):
    async def be_second(path, body):
        body["metadata"]["labels"]["labspawner.io/launch"] = "the-other-hubs"
        await rig.api.store(path, body, is_shown=False)
        raise TAKEN

    rig.api.create_run = be_second
    with pytest.raises(Refusal) as raised:
        await rig.controller.start(await rig.submit())
    assert (raised.value.retryable, rig.used) == (True, NOTHING)


async def test_a_job_whose_name_a_strangers_job_has_fails(rig):
    rig.api.objects[JOBS.path(lab().namespace, "train-2")] = {"metadata": {"name": "train-2"}}
    rig.api.create_run = raising(TAKEN)
    with pytest.raises(Failure) as raised:
        await rig.controller.start(await rig.submit())
    assert raised.value.problem.code == "name_taken"


async def test_a_pod_that_an_outage_hides_is_not_taken_for_lost(rig, monkeypatch):
    monkeypatch.setattr(jobs, "_POD_WAITS", (0,))
    assert await rig.controller.start(await rig.submit())
    rig.cache.watches.append(Mock(fresh=False))
    is_waiting, until_known = asyncio.Event(), rig.cache.until_known
    rig.cache.until_known = lambda: is_waiting.set() or until_known()
    following = asyncio.create_task(rig.controller.reconcile(("vision", "train")))
    await is_waiting.wait()
    rig.show_pod(exit_code=0)
    rig.cache.watches.clear()
    rig.cache.changes.announce(HEALTH)
    await following
    assert rig.job.outcome.state is JobState.SUCCEEDED


@pytest.mark.parametrize(
    ("metadata", "code"),
    [({"deletionTimestamp": "2030-01-01T00:00:00Z"}, "pod_deleted"), ({}, "exited")],
)
async def test_a_command_is_not_blamed_when_its_pod_is_deleted(rig, metadata, code):
    assert await rig.controller.start(await rig.submit())
    rig.show_pod(exit_code=143, **metadata)
    await rig.controller.reconcile(("vision", "train"))
    assert (rig.job.outcome.problem.code, rig.job.outcome.exit_code) == (code, 143)


async def test_a_job_whose_pod_the_quota_keeps_refusing_goes_back_to_its_place(rig, monkeypatch):
    monkeypatch.setattr(jobs, "_POD_WAITS", (0,))
    rig.api.events = [{"message": 'pods "train-2-x" is forbidden: exceeded quota: lab'}]
    waiting = await rig.submit()
    assert await rig.controller.start(waiting)
    await rig.controller.reconcile(("vision", "train"))
    assert (rig.job.is_waiting, rig.job.since) == (True, waiting.since)
