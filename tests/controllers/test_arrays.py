"""An array's tasks, from the job controller to what is stored."""

import json

import pytest

from labspawner.cluster.client import labelling
from labspawner.controllers import jobs
from labspawner.core.base.refusals import Problem
from labspawner.core.base.text import Text
from labspawner.core.model.jobs import JobState
from tests.controllers.job_rig import Rig

ARRAY = "vision", "train"


@pytest.fixture
async def rig(monkeypatch):
    monkeypatch.setattr(jobs, "_POD_WAITS", (0,))
    rig = Rig()
    await rig.lease.renew()
    return rig


async def finish(rig, index, exit_code):
    rig.show_pod(exit_code, of=f"train_{index}")
    await rig.controller.reconcile(("vision", f"train_{index}"))
    await rig.controller.reconcile(ARRAY)


def told(rig):
    return [str(call.args[1]) for call in rig.notifier.send.call_args_list]


async def test_it_is_one_entry_whose_tasks_leave_only_a_letter_behind(rig):
    array = await rig.submit(array="3,5,7%2")
    for _turn in range(3):
        await rig.controller.start(array)
    assert rig.api.names() == ["train--3-1001", "train--5-1001", "train-1"]
    assert [each.name for each in rig.cache.workloads.waiting] == ["train"]
    assert [each.name for each in rig.cache.workloads.sorted_jobs("vision").running] == ["train"]

    await finish(rig, 5, 9)
    await rig.controller.start(array)
    assert (rig.job.tasks.letters, rig.cache.workloads.waiting) == ("rfr", [])
    assert json.loads(rig.stored["metadata"]["annotations"][labelling.TASKS])["states"] == "wf"
    for index in (3, 7):
        await finish(rig, index, 0)
    assert (rig.api.names(), rig.job.outcome.exit_code) == (["train-1"], 9)
    assert told(rig) == [
        "Your job train did not finish. 1 of its 3 tasks did not succeed. "
        "The first to fail: Its command exited with code 9."
    ]
    assert rig.store.renewed(rig.job, all_tasks=False).tasks.letters == "sws"


async def test_one_cancel_ends_those_that_run_and_those_that_wait(rig):
    array = await rig.submit(array="0-9999")
    assert len(json.dumps(rig.stored)) < 2000
    await rig.controller.start(array)
    await rig.cancel()
    assert await rig.controller.start(array) is None
    for key in (ARRAY, ("vision", "train_0")):
        await rig.controller.reconcile(key)
    assert (rig.job.tasks.letters, rig.api.names()) == ("c" * 10_000, ["train-1"])
    assert len(told(rig)) == 1


async def test_a_task_that_is_cancelled_before_its_turn_is_passed_over(rig):
    array = await rig.submit(array="0-1")
    await rig.store.cancel(array.new_task(0), None, "ana")
    await rig.controller.start(array)
    assert rig.job.tasks.letters == "cr"


async def test_a_task_that_is_queued_again_waits_in_its_arrays_entry(rig):
    array = await rig.submit(array="0", requeue=True)
    await rig.controller.start(array)
    for _pass in range(2):
        await rig.controller.reconcile(("vision", "train_0"))
    assert [each.name for each in rig.cache.workloads.waiting] == ["train"]
    await rig.controller.start(rig.job)
    task = rig.cache.workloads.jobs["vision", "train_0"]
    assert (task.requeues, task.serial, rig.job.tasks.letters) == (1, 1003, "r")


async def test_when_no_more_can_start_those_that_run_go_on(rig):
    array = await rig.submit(array="0-2")
    await rig.controller.start(array)
    await rig.store.give_up(array, JobState.FAILED, Problem("small", Text("It has shrunk.")))
    assert (rig.job.tasks.letters, rig.job.outcome) == ("rff", None)
    await finish(rig, 0, 0)
    assert "2 of its 3 tasks did not succeed. The first to fail: It has shrunk." in told(rig)[0]
