"""What becomes of the hub's servers when their lab goes."""

from copy import deepcopy
from dataclasses import replace

import pytest

from labspawner.cluster.client.api import NAMESPACES
from labspawner.controllers.deleted_labs import DeletedLabController
from labspawner.operations.labs.lifecycle import LabLifecycle
from labspawner.operations.servers import Listed, Notebook, NotebookState
from tests.controllers.rig import ADMIN, ANA, DAY, LAB, MINUTE, NAMESPACE, SECOND, Hub

ITS_NAMESPACE = NAMESPACES.path(name=NAMESPACE)


class HubWithServers(Hub):
    def __init__(self):
        self.rows = {}
        super().__init__(DeletedLabController)

    def delete_namespace(self):
        """As kubectl does, after which Kubernetes takes a while to empty it."""
        marked = {"metadata": {"deletionTimestamp": "2030-01-01T09:00:00Z"}}
        self.api.put_as_other(ITS_NAMESPACE, marked)
        self.api.remove(ITS_NAMESPACE)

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


@pytest.mark.parametrize("is_namespace_first", [False, True])
async def test_they_go_when_kubectl_deletes_both_the_lab_and_its_namespace(hub, is_namespace_first):
    steps = [lambda: hub.api.remove(LAB), hub.delete_namespace]
    for step in reversed(steps) if is_namespace_first else steps:
        step()
    await hub.run()
    assert hub.rows == {}


async def test_a_lab_whose_namespace_is_made_again_keeps_them(hub):
    hub.delete_namespace()
    await hub.run(MINUTE)
    assert hub.rows["work"].lab_id == hub.lab.id
    # That deletion says nothing of what becomes of the new namespace.
    hub.api.remove(LAB)
    hub.api.remove(ITS_NAMESPACE)
    await hub.run(MINUTE)
    assert list(hub.rows) == ["work"]


@pytest.mark.parametrize("is_restarted", [False, True])
@pytest.mark.parametrize("is_lab_applied_again", [False, True])
async def test_they_stay_in_a_cluster_that_merely_lacks_their_lab(
    hub, is_restarted, is_lab_applied_again
):
    hub.api.remove(LAB)
    hub.api.remove(ITS_NAMESPACE)
    if is_restarted:
        hub.restart()
    if is_lab_applied_again:
        await hub.apply()
    await hub.run(DAY)
    assert list(hub.rows) == ["work"]


@pytest.mark.parametrize(("is_restored", "left"), [(False, []), (True, ["work"])])
async def test_a_deletion_in_the_audit_counts_unless_a_backup_has_undone_it(hub, is_restored, left):
    backup, notebook = deepcopy(hub.api.objects[ITS_NAMESPACE]), hub.rows["work"]
    hub.rows["work"] = replace(notebook, state=NotebookState.STOPPING)
    await hub.parts.get(LabLifecycle).delete(ANA, "vision", "vision")
    await hub.run()
    hub.rows["work"] = notebook
    if is_restored:
        hub.api.objects[ITS_NAMESPACE] = backup
    hub.restart()
    await hub.run()
    assert list(hub.rows) == left
