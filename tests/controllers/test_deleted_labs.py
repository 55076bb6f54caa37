"""What becomes of the hub's servers when their lab goes."""

from dataclasses import replace

import pytest

from labspawner.cluster.client.api import NAMESPACES
from labspawner.controllers.deleted_labs import DeletedLabController
from labspawner.operations.labs.lifecycle import LabLifecycle
from labspawner.operations.servers import Listed, Notebook, NotebookState
from tests.controllers.rig import ADMIN, ANA, LAB, MINUTE, NAMESPACE, SECOND, Hub

ITS_NAMESPACE = NAMESPACES.path(name=NAMESPACE)


class HubWithServers(Hub):
    def __init__(self):
        self.rows = {}
        super().__init__(DeletedLabController)

    def add(self, name, state=NotebookState.STOPPED):
        self.rows[name] = Notebook("ana", name, self.lab.id, state, "", {})

    def lab_ids(self):
        return {"vision": {each.lab_id for each in self.rows.values()}}

    def placed_in(self, lab_id):
        return [Listed.of(each) for each in self.rows.values() if each.lab_id == lab_id]

    def find(self, user, name=None):
        return super().find(user) if name is None else self.rows.get(name)

    def remove(self, notebook):
        del self.rows[notebook.name]


@pytest.fixture
async def hub():
    hub = HubWithServers()
    await hub.apply()
    hub.add("work")
    return hub


async def test_a_deleted_labs_notebooks_go_once_they_have_stopped(hub):
    hub.add("busy", NotebookState.STOPPING)
    await hub.parts.get(LabLifecycle).delete(ANA, "vision", "vision")
    await hub.run()
    assert list(hub.rows) == ["busy"]
    hub.rows["busy"] = replace(hub.rows["busy"], state=NotebookState.STOPPED)
    await hub.run(SECOND)
    assert hub.rows == {}


async def test_a_lost_lab_keeps_them_and_has_them_when_it_is_restored(hub):
    hub.api.remove(LAB)
    hub.restart()
    await hub.run(MINUTE)
    await hub.parts.get(LabLifecycle).restore(ADMIN, "vision")
    await hub.run(MINUTE)
    assert hub.rows["work"].lab_id == hub.lab.id


async def test_a_lost_lab_loses_them_with_its_namespace(hub):
    hub.api.remove(LAB)
    await hub.run()
    hub.api.remove(ITS_NAMESPACE)
    await hub.run(MINUTE)
    assert hub.rows == {}


async def test_a_lab_whose_namespace_is_made_again_keeps_them(hub):
    hub.api.remove(ITS_NAMESPACE)
    await hub.run(MINUTE)
    assert hub.rows["work"].lab_id == hub.lab.id


@pytest.mark.parametrize("is_name_used_again", [False, True])
async def test_they_go_if_it_was_deleted_while_the_hub_was_down(hub, is_name_used_again):
    hub.api.watches = []
    hub.api.remove(LAB)
    hub.api.remove(ITS_NAMESPACE)
    if is_name_used_again:
        hub.api.put_as_other(LAB, {"spec": {"members": [{"user": "ana", "role": "owner"}]}})
    hub.restart()
    await hub.run()
    assert hub.rows == {}
