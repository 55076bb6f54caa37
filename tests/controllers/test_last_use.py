"""The note of the last day on which a lab and its volumes were used."""

import pytest

from labspawner.cluster.client import labelling
from labspawner.cluster.client.api import KubeError
from labspawner.controllers.last_use import LastUseController
from tests.controllers.rig import DAY, DENIED, HOUR, MINUTE, SECOND, hub_with_a_lab, pod_path


@pytest.fixture
async def hub():
    hub = await hub_with_a_lab(LastUseController)
    for user in ("ana", "ben"):
        hub.add_workspace(user)
    await hub.run(DAY)
    hub.api.writes.clear()
    hub.start_notebook("ben", claims=["ben"])
    return hub


def days(hub):
    """Of the lab, and of ana's and ben's workspaces."""
    lab = labelling.last_used(hub.cache.labs.namespaces["vision"])
    return lab.day, hub.workspace("ana").last_used.day, hub.workspace("ben").last_used.day


async def test_a_start_marks_the_lab_and_what_it_mounts_once_a_day(hub):
    await hub.run()
    hub.api.put_as_other(pod_path("ben"), {})
    await hub.run(HOUR)
    assert (days(hub), len(hub.api.writes)) == ((2, 1, 2), 2)


async def test_what_still_runs_at_midnight_is_used_again_and_what_has_ended_is_not(hub):
    await hub.run()
    await hub.run(15 * HOUR - SECOND)
    assert days(hub) == (2, 1, 2)
    await hub.run(SECOND)
    assert days(hub) == (3, 1, 3)
    hub.api.put_as_other(pod_path("ben"), {"status": {"phase": "Succeeded"}})
    await hub.run(DAY)
    assert days(hub) == (3, 1, 3)


async def test_a_restart_marks_what_runs(hub):
    hub.clock.now += DAY
    hub.restart()
    await hub.run()
    assert days(hub) == (3, 1, 3)


@pytest.mark.parametrize(("error", "day"), [(KubeError(503, "", ""), 2), (DENIED, 1)])
async def test_a_mark_is_tried_again_after_an_outage_but_not_after_a_denial(hub, error, day):
    hub.api.errors["persistentvolumeclaims"] = error
    await hub.run()
    hub.api.errors.clear()
    await hub.run(MINUTE)
    assert days(hub) == (2, 1, day)
