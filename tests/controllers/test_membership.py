"""What runs in a lab, when its members, their groups or its state change."""

import pytest

from labspawner.controllers.membership import MembershipController
from labspawner.core.model.events import Action, Events
from labspawner.core.model.jobs import JobState
from labspawner.hub.config.settings import Labs
from labspawner.operations.admin.accounts import AccountChange, PendingChanges
from tests.controllers.rig import DAY, HOUR, SECOND, hub_with_a_lab, pod_path

BEN, CLASS = {"user": "ben", "role": "editor"}, {"group": "class", "role": "launcher"}


@pytest.fixture
async def hub():
    return await hub_with_a_lab(MembershipController)


async def regroup(hub, *groups):
    hub.groups["ben"] = set(groups)
    hub.parts.get(MembershipController).notice_person("ben")
    await hub.run()


@pytest.fixture
async def through_a_group(hub):
    await hub.apply(CLASS)
    await regroup(hub, "class")
    hub.start_notebook("ben", groups=["class"])
    hub.start_job("ben", groups=["class"])


@pytest.mark.parametrize("members", [[], [BEN | {"role": "viewer"}]], ids=["removed", "demoted"])
async def test_someone_who_may_no_longer_launch_loses_their_work_at_once(hub, members):
    hub.start_notebook("ana")
    hub.start_notebook("ben")
    hub.start_job("ben")
    await hub.apply(*members)
    outcome = hub.job().outcome
    assert hub.stopped == {"ben": "removed"}
    assert (outcome.state, outcome.problem.code) == (JobState.CANCELLED, "removed")


async def test_a_suspension_stops_everything(hub):
    hub.start_notebook("ana")
    hub.start_notebook("ben", is_orphan=True)
    hub.start_job("ben")
    await hub.apply(BEN, suspended=True)
    assert (hub.stopped, hub.job().outcome.problem.code) == ({"ana": "suspended"}, "suspended")
    assert pod_path("ben") not in hub.api.objects


async def test_leaving_a_group_has_a_grace_period_which_a_return_ends(hub, through_a_group):
    await regroup(hub)
    await hub.run(2 * DAY)
    await regroup(hub, "class")
    await regroup(hub)
    await hub.run(72 * HOUR - SECOND)
    assert (hub.stopped, hub.job().outcome) == ({}, None)
    await hub.run(SECOND)
    assert (hub.stopped, hub.job().outcome.problem.code) == ({"ben": "removed"}, "removed")
    assert "work was stopped. ben is no longer in a group of lab vision." in hub.told("ben")


def test_the_operator_sets_the_grace_period():
    assert Labs(group_grace_hours=2).policy(None).group_grace == 2 * HOUR


async def test_the_grace_period_outlasts_a_restart(hub, through_a_group):
    hub.groups["ben"] = set()
    hub.restart()
    await hub.run(HOUR)
    assert hub.stopped == {}
    await hub.run(72 * HOUR)
    assert hub.stopped == {"ben": "removed"}


async def test_taking_the_group_out_of_the_lab_has_no_grace_period(hub, through_a_group):
    await hub.apply()
    assert hub.stopped == {"ben": "removed"}


async def test_the_work_of_someone_lost_with_the_database_goes_on(hub, through_a_group):
    del hub.groups["ben"]
    hub.start_notebook("carla", is_orphan=True)
    hub.restart()
    await hub.run()
    await hub.run(30 * DAY)
    assert (hub.job().outcome, pod_path("carla") in hub.api.objects) == (None, True)
    await hub.apply()
    assert pod_path("carla") not in hub.api.objects


async def test_an_orphan_does_not_shelter_its_removed_users_other_work(hub):
    hub.start_notebook("ben", "old", is_orphan=True)
    hub.start_notebook("ben")
    await hub.apply(CLASS)
    assert hub.stopped == {"ben": "removed"}


@pytest.mark.parametrize("action", [Action.LAUNCHED, Action.JOB_STARTED])
async def test_a_launch_that_crossed_a_removal_is_stopped(hub, action):
    await hub.apply()
    hub.start_notebook("ben")
    hub.parts.get(Events).publish(action, "ben", "vision")
    await hub.run(10 * SECOND)
    assert hub.stopped == {"ben": "removed"}


async def test_nobody_is_judged_in_the_middle_of_a_renaming(hub):
    pending = hub.parts.get(PendingChanges)
    hub.start_notebook("ben")
    pending.add(AccountChange("ben", "benjamin"))
    await hub.apply()
    assert hub.stopped == {}
    pending.changes.clear()
    await hub.run(5 * SECOND)
    assert hub.stopped == {"ben": "removed"}


async def test_a_shared_notebook_is_open_to_those_who_may_launch_now(hub):
    hub.start_notebook("ana")
    hub.share(*hub.notebooks(hub.lab), {"ana", "ben"})
    await hub.apply(CLASS)
    assert hub.audiences == {"ana": {"ana"}}
    await regroup(hub, "class")
    assert hub.audiences == {"ana": {"ana", "ben"}}


async def test_a_former_members_workspace_is_dated_until_they_return(hub):
    hub.add_workspace("ben")
    await hub.apply()
    left = hub.clock()
    await hub.run(DAY)
    await hub.apply(CLASS)
    assert hub.workspace("ben").left_at == left
    await regroup(hub, "class")
    assert hub.workspace("ben").left_at is None
