"""Scheduled jobs and their chains, on a clock that the tests set."""

from uuid import uuid4

import pytest

from labspawner.cluster.stores.jobs import JobWriter
from labspawner.controllers.schedules import ScheduleController
from labspawner.core.model.job_spec import JobSpec
from labspawner.core.model.jobs import Job, JobState, Parent, Tasks
from labspawner.operations.workloads.job_store import JobStore
from tests.controllers.rig import DAY, HOUR, MINUTE, NAMESPACE, START, hub_with_a_lab


async def submit(hub, name, user="ana", **keys):
    spec, workloads = JobSpec(command=["true"], **keys), hub.cache.workloads
    parents = [Parent(other, how, hub.job(other).number) for other, how in spec.named_parents]
    earlier, now = workloads.jobs.get(("vision", name)), hub.clock()
    job = Job(
        *(uuid4().hex, "vision", NAMESPACE, name, user, spec, {}, now),
        serial=earlier.serial + 1 if earlier else 1,
        number=workloads.next_number("vision", now),
        parents=tuple(parents),
        due=spec.due_after(now),
    )
    await hub.parts.get(JobWriter).create_waiting(job)


async def end(hub, name, state=JobState.SUCCEEDED, later=MINUTE):
    hub.clock.now += later
    await hub.parts.get(JobStore).end(hub.job(name), state)
    await hub.run()


def waiting(hub):
    return sorted(each.name for each in hub.cache.workloads.waiting)


@pytest.fixture
async def hub():
    hub = await hub_with_a_lab(ScheduleController)
    await submit(hub, "fetch", schedule="0 * * * *")
    return hub


async def test_a_run_that_outlasts_its_next_times_is_followed_by_one(hub):
    assert hub.job("fetch").due == START + HOUR
    await end(hub, "fetch", JobState.FAILED, later=5 * HOUR + MINUTE)
    assert (hub.job("fetch").due, hub.job("fetch").serial) == (START + 6 * HOUR, 2)


async def test_a_run_that_ends_in_the_second_that_it_was_due_is_not_doubled_nor_by_a_restart(hub):
    hub.clock.now += HOUR
    await hub.parts.get(JobStore).end(hub.job("fetch"), JobState.SUCCEEDED)
    for _restart in range(2):
        hub.restart()
        await hub.run()
    assert (hub.job("fetch").due, hub.job("fetch").serial) == (START + 2 * HOUR, 2)


async def test_a_chain_goes_round_again_only_when_all_of_it_has_ended(hub):
    await submit(hub, "index", after="fetch")
    await submit(hub, "report", after="index")
    await end(hub, "fetch", later=HOUR)
    await end(hub, "index")
    assert waiting(hub) == ["report"]
    await end(hub, "report", later=DAY)
    assert waiting(hub) == ["fetch", "index", "report"]
    (parent,) = hub.job("index").parents
    assert hub.cache.workloads.parent_of(hub.job("index"), parent).outcome is None


async def test_a_cancelled_step_leaves_the_chain_with_what_follows_it(hub):
    await submit(hub, "index", after="fetch")
    await submit(hub, "report", after_end=["index"])
    await end(hub, "index", JobState.CANCELLED)
    await end(hub, "report")
    await end(hub, "fetch", later=HOUR)
    assert waiting(hub) == ["fetch"]


async def test_a_round_of_which_only_a_task_was_cancelled_is_followed_by_the_next(hub):
    hub.clock.now += HOUR
    await hub.parts.get(JobStore).settle(hub.job("fetch"), Tasks("sc"))
    await hub.run()
    assert waiting(hub) == ["fetch"]


async def test_a_cancel_stops_it_even_while_only_its_chain_runs(hub):
    await submit(hub, "index", after="fetch")
    await end(hub, "fetch", later=HOUR)
    await hub.parts.get(JobStore).cancel(hub.job("fetch"), None, "ana")
    await end(hub, "index")
    assert waiting(hub) == []


async def test_one_that_fails_before_it_is_due_stops_and_says_so(hub):
    await end(hub, "fetch", JobState.FAILED)
    assert waiting(hub) == []
    assert hub.told("ana") == ["Your job fetch did not finish. Its schedule has stopped."]


async def test_a_later_job_of_its_parents_name_is_not_its_parent(hub):
    await submit(hub, "first")
    await submit(hub, "second", after="first")
    await end(hub, "first")
    await submit(hub, "first")
    hub.restart()
    workloads, second = hub.cache.workloads, hub.job("second")
    assert workloads.parent_of(second, second.parents[0]).outcome.state is JobState.SUCCEEDED
    assert workloads.superseded(("vision", "first")) == []
    await end(hub, "second")
    assert [each.serial for each in workloads.superseded(("vision", "first"))] == [1]
