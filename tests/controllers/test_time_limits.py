"""Leases, time limits and idle limits of notebooks."""

import pytest

from labspawner.cluster.client import labelling
from labspawner.cluster.client.api import WAITERS
from labspawner.cluster.objects.waiters import WaitingNotebook
from labspawner.controllers.time_limits import TimeLimitController
from labspawner.core.model.policy import Partition
from tests.controllers.rig import DENIED, HOUR, LAB, MINUTE, SECOND, START, hub_with_a_lab, pod_path


@pytest.fixture
async def hub():
    return await hub_with_a_lab(
        TimeLimitController,
        lease=4 * HOUR,
        idle_limit=2 * HOUR,
        partitions={"short": Partition("short")},
    )


def someone_waits_for(hub, id):
    entry = WaitingNotebook("ana", "work", hub.lab.id, START, {"lab": "vision"})
    hub.api.put_as_other(WAITERS.path("hub", entry.object_name), entry.manifest())
    hub.want(id)


def lease_ends(hub, id):
    return hub.cache.ledger.workload(id).lease_ends


async def test_a_time_limit_is_announced_once_and_then_kept(hub):
    hub.start_notebook("ben", limit=2 * HOUR)
    await hub.run(90 * MINUTE - SECOND)
    assert hub.notices == []
    await hub.run(SECOND)
    hub.api.put_as_other(pod_path("ben"), {})
    await hub.run(30 * MINUTE - SECOND)
    (warning,) = hub.told("ben")
    assert ("reaches its time limit at 2030-01-01 11:00" in warning, hub.stopped) == (True, {})
    await hub.run(SECOND)
    assert hub.stopped == {"ben": "time_limit"}
    assert hub.told("ben")[1:] == ["work was stopped. It reached its time limit."]


async def test_a_limit_that_passed_while_the_hub_was_down_is_kept_through_an_outage(hub):
    hub.start_notebook("ben", limit=HOUR)
    hub.restart()
    hub.api.errors["pods"] = DENIED
    await hub.run(2 * HOUR)
    await hub.run(MINUTE)
    hub.api.errors.clear()
    await hub.run(MINUTE)
    assert hub.stopped == {"ben": "time_limit"}


async def test_a_limit_holds_again_once_a_lost_lab_is_restored(hub):
    hub.start_notebook("ben", limit=HOUR)
    hub.api.remove(LAB)
    await hub.run(2 * HOUR)
    assert hub.stopped == {}
    await hub.apply()
    await hub.run(SECOND)
    assert hub.stopped == {"ben": "time_limit"}


async def test_a_lease_renews_until_someone_waits_and_then_leaves_time_for_a_warning(hub):
    id = hub.start_notebook("ben", gpus=1)
    await hub.run(7 * HOUR + 45 * MINUTE)
    assert (hub.notices, lease_ends(hub, id)) == ([], None)
    someone_waits_for(hub, id)
    await hub.run(SECOND)
    assert lease_ends(hub, id) == START + 12 * HOUR
    await hub.run(START + 12 * HOUR - SECOND - hub.clock())
    (warning,) = hub.told("ben")
    assert ("Its lease ends at 2030-01-01 21:00" in warning, hub.stopped) == (True, {})
    await hub.run(SECOND)
    assert hub.stopped == {"ben": "lease_ended"}


async def test_an_end_is_withdrawn_when_nobody_wants_it_any_more(hub):
    id = hub.start_notebook("ben", gpus=1)
    someone_waits_for(hub, id)
    await hub.run()
    hub.wanted.clear()
    await hub.run(5 * HOUR)
    assert (lease_ends(hub, id), hub.stopped) == (None, {})


async def test_a_restart_moves_no_end_though_the_waitlist_is_read_later(hub):
    id = hub.start_notebook("ben", gpus=1)
    someone_waits_for(hub, id)
    await hub.run()
    hub.wanted.clear()
    hub.restart()
    await hub.run(4 * HOUR - 10 * MINUTE)
    hub.want(id)
    await hub.run(SECOND)
    assert (lease_ends(hub, id), len(hub.notices)) == (START + 4 * HOUR, 1)


async def test_an_end_that_another_hub_announced_is_not_overwritten(hub):
    id = hub.start_notebook("ben", gpus=1)
    someone_waits_for(hub, id)
    hub.api.unseen, end = [], START + 8 * HOUR
    note = {labelling.LEASE_ENDS: end.isoformat()}
    hub.api.put_as_other(pod_path("ben"), {"metadata": {"annotations": note}})
    await hub.run()
    assert (lease_ends(hub, id), hub.notices) == (end, [])


async def test_only_notebooks_with_a_gpu_have_a_lease_or_an_idle_limit(hub):
    for id in (hub.start_notebook("ben"), hub.start_job("ana", gpus=1, limit=HOUR)):
        someone_waits_for(hub, id)
        hub.idle_since[id] = START
    for _each in range(3):
        await hub.run(5 * HOUR)
    assert (hub.notices, hub.stopped, hub.job().outcome) == ([], {}, None)


async def test_an_idle_gpu_is_stopped_a_whole_warning_after_its_notice(hub):
    hub.idle_since[hub.start_notebook("ben", gpus=1)] = START
    await hub.run(90 * MINUTE - SECOND)
    assert hub.notices == []
    await hub.run(5 * HOUR)
    await hub.run(30 * MINUTE - SECOND)
    assert (len(hub.told("ben")), hub.stopped) == (1, {})
    await hub.run(SECOND)
    assert hub.stopped == {"ben": "idle"}


async def test_using_the_gpu_after_the_notice_starts_the_count_again(hub):
    id = hub.start_notebook("ben", gpus=1)
    hub.idle_since[id] = START
    await hub.run(100 * MINUTE)
    del hub.idle_since[id]
    await hub.run(MINUTE)
    hub.idle_since[id] = hub.clock()
    await hub.run(89 * MINUTE)
    assert (len(hub.told("ben")), hub.stopped) == (1, {})
