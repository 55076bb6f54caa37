"""Users who are renamed or deleted in the hub."""

import asyncio

import pytest

from labspawner.cluster.objects.labs import mirrored_spec
from labspawner.controllers.accounts import AccountController
from labspawner.controllers.membership import MembershipController
from labspawner.core.model.jobs import JobState
from labspawner.operations.admin.accounts import AccountChange, PendingChanges
from tests.controllers.rig import DENIED, LAB, MINUTE, hub_with_a_lab


@pytest.fixture
async def hub():
    hub = await hub_with_a_lab(AccountController, MembershipController)
    hub.add_workspace("ben")
    return hub


@pytest.fixture
def pending(hub):
    return hub.parts.get(PendingChanges)


async def test_a_renaming_carries_the_role_the_workspace_and_running_work(hub, pending):
    ids = hub.start_notebook("ben"), hub.start_job("ben")
    pending.add(AccountChange("ben", "benjamin"))
    await hub.run()
    await hub.run(MINUTE)
    users = [hub.cache.ledger.workload(id).user for id in ids]
    assert [*users, hub.job().user, hub.workspace("ben").user] == ["benjamin"] * 4
    assert (hub.lab.users.keys(), hub.stopped, pending.changes) == ({"ana", "benjamin"}, {}, [])


async def test_a_deletion_leaves_nothing_to_a_later_namesake(hub, pending):
    hub.start_job("ben")
    pending.add(AccountChange("ben", None))
    await hub.run()
    workspace, job = hub.workspace("ben"), hub.job()
    assert (workspace.user, workspace.former_user, workspace.left_at) == (None, "ben", hub.clock())
    assert (job.user, job.outcome.state, hub.lab.users.keys()) == ("", JobState.CANCELLED, {"ana"})


async def test_a_lost_lab_is_not_restored_with_a_deleted_user(hub, pending):
    hub.api.remove(LAB)
    pending.add(AccountChange("ben", None))
    await hub.run()
    members = mirrored_spec(hub.cache.labs.namespaces["vision"])["members"]
    assert [each["user"] for each in members] == ["ana"]


async def test_a_change_that_cannot_be_applied_holds_up_only_its_own_names(hub, pending):
    hub.api.errors["persistentvolumeclaims/ben"] = DENIED
    for names in (("ben", None), ("carla", "ben"), ("ana", "anna")):
        pending.add(AccountChange(*names))
    await hub.run()
    assert hub.lab.users.keys() == {"anna"}
    assert [pending.involve(each) for each in ("ben", "carla", "anna")] == [True, True, False]
    await asyncio.wait_for(pending.settle(), 1)
    hub.api.errors.clear()
    await hub.run(MINUTE)
    assert (pending.changes, hub.workspace("ben").user) == ([], None)


async def test_changes_of_one_name_are_applied_in_order_after_an_outage(hub, pending):
    hub.api.errors[LAB] = DENIED
    for names in (("ben", "b"), ("ana", "ben"), ("b", "ana")):
        pending.add(AccountChange(*names))
    await hub.run()
    await asyncio.wait_for(pending.settle(), 1)
    hub.api.errors.clear()
    await hub.run(MINUTE)
    assert (hub.lab.owners, hub.workspace("ben").user) == (("ben",), "ana")
