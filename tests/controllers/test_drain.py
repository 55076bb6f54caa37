"""Cordoned nodes and maintenance, and the evictions that follow."""

import pytest

from labspawner.cluster.client import labelling
from labspawner.cluster.client.api import NODES, PODS
from labspawner.controllers.drain import DrainController
from labspawner.controllers.evictions import EvictionController
from labspawner.core.base.text import written
from labspawner.operations.admin.maintenance import NodeMaintenance
from tests.controllers.rig import (
    ADMIN,
    DAY,
    DENIED,
    HOUR,
    MINUTE,
    NAMESPACE,
    SECOND,
    START,
    hub_with_a_lab,
    pod_path,
)

NODE = NODES.path(name="node")


@pytest.fixture
async def hub():
    hub = await hub_with_a_lab(DrainController)
    hub.start_notebook("ben")
    return hub


async def begin(hub, after):
    body = {"deadline": written(START + after), "reason": "New fans"}
    await hub.parts.get(NodeMaintenance).begin(ADMIN, "node", body)
    await hub.run()


async def end(hub):
    await hub.parts.get(NodeMaintenance).end(ADMIN, "node")


async def test_a_cordon_warns_once_and_stops_nothing(hub):
    hub.api.put_as_other(NODE, {"spec": {"unschedulable": True}})
    await hub.run()
    await hub.run(30 * DAY)
    (warning,) = hub.told("ben")
    assert ("may be emptied at any time" in warning, hub.stopped) == (True, {})


async def test_at_the_deadline_a_notebook_stops_and_a_job_is_to_be_queued_again(hub):
    hub.start_job("ana")
    await begin(hub, HOUR)
    await hub.run(HOUR - SECOND)
    assert (len(hub.notices), hub.stopped, hub.job().is_drained) == (2, {}, False)
    await hub.run(SECOND)
    assert hub.stopped == {"ben": "maintenance"}
    assert "work was stopped" in hub.told("ben")[1]
    assert all("New fans" in text for _user, text in hub.notices)
    assert (hub.job().is_drained, hub.job().outcome) == (True, None)
    assert pod_path("ana", "train") not in hub.api.objects


async def test_a_moved_deadline_is_announced_and_kept(hub):
    await begin(hub, HOUR)
    await begin(hub, 2 * HOUR)
    await hub.run(HOUR)
    assert (len(hub.told("ben")), hub.stopped) == (2, {})


async def test_a_pod_that_lands_late_is_stopped_too(hub):
    await begin(hub, SECOND)
    await hub.run(HOUR)
    hub.start_notebook("ana")
    await hub.run(SECOND)
    assert hub.stopped.keys() == {"ana", "ben"}


async def test_a_server_outside_labs_is_stopped_and_a_strangers_pod_is_not(hub):
    for namespace, user in (("hub", "carla"), (NAMESPACE, "kubeflow"), ("other-hub", "dana")):
        notes = {labelling.HUB_USER: user} if user != "kubeflow" else {labelling.USER: user}
        pod = {"metadata": {"annotations": notes}, "spec": {"nodeName": "node"}}
        hub.api.put_as_other(PODS.path(namespace, user), pod)
    await begin(hub, -SECOND)
    assert hub.stopped.keys() == {"ben", "carla"}


@pytest.mark.parametrize("was_cordoned", [False, True])
async def test_the_end_lifts_only_the_hubs_own_cordon(hub, was_cordoned):
    hub.api.put_as_other(NODE, {"spec": {"unschedulable": was_cordoned}})
    await begin(hub, HOUR)
    await begin(hub, 2 * HOUR)
    assert hub.cache.ledger.nodes["node"].cordoned
    await end(hub)
    await hub.run(DAY)
    assert (hub.cache.ledger.nodes["node"].cordoned, hub.stopped) == (was_cordoned, {})


async def test_without_the_right_to_cordon_the_node_is_emptied_all_the_same(hub):
    hub.api.errors["/nodes/"] = DENIED
    await begin(hub, -SECOND)
    assert not hub.cache.nodes.in_maintenance["node"].cordoned
    assert hub.stopped == {"ben": "maintenance"}


async def test_an_eviction_that_fails_holds_up_no_other_and_is_tried_again(hub):
    hub.start_notebook("ana")
    hub.api.errors["ben-work"] = DENIED
    await begin(hub, -SECOND)
    assert (hub.stopped.keys(), hub.told("ben")) == ({"ana"}, [])
    assert hub.parts.get(EvictionController).queue.failing == 1
    hub.api.errors.clear()
    await hub.run(SECOND)
    await hub.run(MINUTE)
    assert (hub.stopped.keys(), len(hub.told("ben"))) == ({"ana", "ben"}, 1)


async def test_an_eviction_that_failed_is_dropped_once_its_reason_has_gone(hub):
    hub.api.errors["ben-work"] = DENIED
    await begin(hub, -SECOND)
    await end(hub)
    hub.api.errors.clear()
    await hub.run(MINUTE)
    assert (hub.stopped, hub.parts.get(EvictionController).queue.failing) == ({}, 0)


async def test_a_pod_that_takes_long_to_go_is_stopped_once_and_its_user_told(hub):
    async def begin_to_delete(path, **_options):
        hub.api.writes.append(path)
        hub.api.put_as_other(path, {"metadata": {"deletionTimestamp": written(START)}})

    hub.api.delete = begin_to_delete
    await begin(hub, -SECOND)
    for _each in range(3):
        await hub.run(5 * SECOND)
    assert (hub.api.writes.count(pod_path("ben")), len(hub.told("ben"))) == (1, 1)
