"""A lab's namespace, from whatever state it is in."""

import pytest

from labspawner.cluster.client.api import NAMESPACES, QUOTAS
from labspawner.cluster.objects.labs import deletion_mark
from labspawner.cluster.objects.namespace_objects import OBJECT_NAME
from labspawner.core.model.labs import LabState
from labspawner.operations.labs.lifecycle import LabLifecycle
from tests.controllers.rig import ANA, DENIED, LAB, MINUTE, NAMESPACE, SECOND, Hub, hub_with_a_lab

ITS_NAMESPACE, QUOTA = NAMESPACES.path(name=NAMESPACE), QUOTAS.path(NAMESPACE, OBJECT_NAME)


@pytest.fixture
async def hub():
    return await hub_with_a_lab()


async def test_a_new_lab_becomes_ready_and_a_restart_writes_nothing(hub):
    assert hub.api.objects[LAB]["status"]["state"] == "ready"
    hub.api.writes.clear()
    hub.restart()
    await hub.run(MINUTE)
    assert (hub.lab.state, hub.api.writes) == (LabState.READY, [])


async def test_a_quota_that_is_edited_or_deleted_is_put_back(hub):
    wanted = hub.api.objects[QUOTA]["spec"]
    hub.api.put_as_other(QUOTA, {"spec": {"hard": {"requests.cpu": "1000"}}})
    await hub.run()
    assert hub.api.objects[QUOTA]["spec"] == wanted
    hub.api.remove(QUOTA)
    await hub.run()
    assert hub.api.objects[QUOTA]["spec"] == wanted


async def test_a_denial_is_shown_only_when_it_lasts_and_goes_when_it_does(caplog):
    hub = Hub()
    hub.api.errors["resourcequotas"] = DENIED
    await hub.apply()
    await hub.run(4 * SECOND)
    assert (hub.lab.state, caplog.messages) == (LabState.PREPARING, [])
    await hub.run(MINUTE)
    assert hub.api.objects[LAB]["status"]["problem"]["code"] == "setup_failed"
    hub.api.errors.clear()
    await hub.run(MINUTE)
    assert (hub.lab.state, hub.lab.problem) == (LabState.READY, None)


async def test_a_strangers_namespace_is_neither_written_nor_deleted():
    hub = Hub()
    hub.api.put_as_other(ITS_NAMESPACE, {})
    await hub.apply()
    assert hub.lab.problem.code == "name_taken"
    await hub.parts.get(LabLifecycle).delete(ANA, "vision", "vision")
    await hub.run()
    assert LAB not in hub.api.objects
    assert [path for path in hub.api.writes if NAMESPACE in path] == []


async def test_only_a_confirmed_deletion_takes_the_namespace(hub):
    hub.api.remove(LAB)
    await hub.run(MINUTE)
    assert ITS_NAMESPACE in hub.api.objects
    await hub.apply()
    await hub.parts.get(LabLifecycle).delete(ANA, "vision", "vision")
    await hub.run()
    assert LAB not in hub.api.objects
    assert list(hub.cache.labs.deleted_labs) == [NAMESPACE]


async def test_a_deletion_that_an_earlier_release_began_is_finished_for_good(hub):
    hub.api.put_as_other(LAB, deletion_mark(hub.api.objects[LAB]["metadata"]["uid"]))
    await hub.run()
    assert {LAB, ITS_NAMESPACE}.isdisjoint(hub.api.objects)
