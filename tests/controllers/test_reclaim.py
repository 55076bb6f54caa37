"""Evicting spare jobs, and the room that a lab's quota leaves them."""

import pytest

from labspawner.cluster.cache.allowances import LOWERED_AFTER
from labspawner.controllers.reclaim import ReclaimController
from tests.controllers.rig import DENIED, MINUTE, SECOND, hub_with_a_lab, pod_path


@pytest.fixture
async def hub():
    """Three cards, each with a spare job. The youngest is called `third`."""
    hub = await hub_with_a_lab(ReclaimController)
    hub.add_cards(3)
    for name in ("first", "second", "third"):
        hub.start_job("ben", name, gpus=1, terms="spare")
        await hub.run(MINUTE)
    return hub


def gave_way(hub):
    jobs = hub.cache.workloads.jobs.values()
    return {each.name for each in jobs if each.drained_for == "gave_way"}


def cpu_quota(hub):
    (quota,) = [item for path, item in hub.api.objects.items() if "/resourcequotas/" in path]
    return quota["spec"]["hard"]["requests.cpu"]


async def test_one_job_gives_way_however_long_the_pod_then_waits(hub):
    hub.start_notebook("ana", gpus=1, waits=True)
    for _second in range(5):
        await hub.run(SECOND)
    assert gave_way(hub) == {"third"}
    assert pod_path("ben", "third") not in hub.api.objects


async def test_the_scheduler_is_reminded_of_a_pod_that_has_its_room_until_it_is_placed(hub):
    def writes():
        return hub.api.writes.count(pod_path("ana"))

    hub.start_notebook("ana", gpus=1, waits=True)
    await hub.run()
    for _second in range(6):
        await hub.run(SECOND)
    assert writes() == 2
    hub.api.put_as_other(pod_path("ana"), {"spec": {"nodeName": "node"}})
    await hub.run(MINUTE)
    assert writes() == 2


async def test_two_pods_do_not_count_on_the_same_job(hub):
    for name in ("one", "two"):
        hub.start_notebook("ana", name, gpus=1, waits=True)
    await hub.run(SECOND)
    assert gave_way(hub) == {"second", "third"}


async def test_nothing_gives_way_to_a_spare_job_or_to_a_pod_that_cannot_start(hub):
    hub.start_job("ana", "fourth", gpus=1, terms="spare", waits=True)
    hub.start_notebook("ana", gpus=4, waits=True)
    await hub.run(MINUTE)
    assert gave_way(hub) == set()


async def test_room_is_made_after_a_restart_and_through_an_outage(hub):
    hub.start_notebook("ana", gpus=2, waits=True)
    hub.restart()
    hub.api.errors["jobs"] = DENIED
    await hub.run(MINUTE)
    hub.api.errors.clear()
    await hub.run(MINUTE)
    assert gave_way(hub) == {"second", "third"}


async def test_the_quota_is_wider_by_what_spare_jobs_take_until_they_have_gone(hub):
    hub.cache.allowances.update(hub.lab)
    await hub.run()
    assert cpu_quota(hub) == "7"
    for name in ("first", "second", "third"):
        hub.api.remove(pod_path("ben", name))
    await hub.run(LOWERED_AFTER)
    assert (cpu_quota(hub), hub.lab.state) == ("4", "ready")


async def test_a_pod_that_only_looks_spare_widens_no_quota():
    hub = await hub_with_a_lab()
    hub.start_notebook("ben", is_orphan=True, terms="spare")
    hub.restart()
    await hub.run()
    assert cpu_quota(hub) == "4"
