"""Writes that cross someone else's, and finished jobs' pods."""

import re
from pathlib import Path

import pytest

import labspawner
from labspawner.cluster.stores.claims import ClaimStore
from labspawner.controllers.accounts import AccountController
from labspawner.core.base.refusals import Refusal
from labspawner.core.model.events import Action
from labspawner.core.model.jobs import JobState
from labspawner.core.model.labs import Person
from labspawner.operations.admin.accounts import AccountChange, PendingChanges
from labspawner.operations.labs.invitations import Invitations
from labspawner.operations.labs.lifecycle import LabLifecycle
from labspawner.operations.labs.members import Members
from labspawner.operations.labs.roster import Rosters
from labspawner.operations.labs.settings import LabSettings
from labspawner.operations.workloads.job_store import JobStore
from tests.controllers.rig import ADMIN, ANA, LAB, hub_with_a_lab, pod_path


@pytest.fixture
async def hub():
    return await hub_with_a_lab(AccountController)


def behind_the_watch(hub, **spec):
    """Change the lab with kubectl, so recently that the hub has not seen it."""
    hub.api.unseen = []
    hub.api.put_as_other(LAB, {"spec": spec})


async def join(hub, code):
    await hub.parts.get(Invitations).accept(Person("carla"), "vision", {"code": code})


async def add(hub, _code):
    await hub.parts.get(Members).set(ANA, "vision", "user", "carla", {"role": "viewer"})


async def upload(hub, _code):
    await hub.parts.get(Rosters).apply(ANA, {"text": "carla"}, "vision")


async def rename(hub, _code):
    hub.parts.get(PendingChanges).add(AccountChange("ana", "carla"))
    await hub.run()


@pytest.mark.parametrize("bring_carla", [join, add, upload, rename])
async def test_a_removal_with_kubectl_and_a_change_in_the_hub_both_hold(hub, bring_carla):
    _invitation, code = await hub.parts.get(Invitations).create(ANA, "vision", {})
    await hub.run()
    hub.heard.clear()
    behind_the_watch(hub, members=[{"user": "ana", "role": "owner"}])
    await bring_carla(hub, code)
    assert (hub.lab.users.keys() - {"ana"}, len(hub.heard)) == ({"carla"}, 1)


async def test_a_link_that_was_just_revoked_lets_nobody_in(hub):
    _invitation, code = await hub.parts.get(Invitations).create(ANA, "vision", {})
    behind_the_watch(hub, invitations=None)
    with pytest.raises(Refusal, match="not_found"):
        await join(hub, code)


@pytest.mark.parametrize(
    ("use_case", "method", "arguments"),
    [
        (Invitations, "create", [{}]),
        (LabLifecycle, "resize", [{"size": "S"}]),
        (LabLifecycle, "delete", ["vision"]),
        (LabSettings, "set_end", [{"ends": "2031-01-01"}]),
        (LabSettings, "set_member_limit", [{"cpu": 1}]),
        (Members, "remove", ["user", "ben"]),
    ],
)
async def test_an_owner_who_was_just_demoted_changes_nothing(hub, use_case, method, arguments):
    members = [{"user": "ana", "role": "viewer"}, {"user": "ben", "role": "owner"}]
    behind_the_watch(hub, members=members)
    before = hub.api.objects[LAB]
    with pytest.raises(Refusal, match="not_allowed"):
        await getattr(hub.parts.get(use_case), method)(ANA, "vision", *arguments)
    assert hub.api.objects[LAB] == before


@pytest.mark.parametrize(
    ("use_case", "method", "arguments", "action"),
    [
        (LabLifecycle, "suspend", [True, {}], Action.LAB_SUSPENDED),
        (LabLifecycle, "move", [{"tenant": "default"}], Action.LAB_MOVED),
        (LabSettings, "boost", [None], Action.BOOST_ENDED),
    ],
)
async def test_a_write_that_crosses_another_is_made_once(hub, use_case, method, arguments, action):
    behind_the_watch(hub, ends="2031-01-01")
    await getattr(hub.parts.get(use_case), method)(ADMIN, "vision", *arguments)
    assert ([each.action for each in hub.heard], hub.lab.ends.year) == ([action], 2031)


def test_use_cases_and_controllers_write_only_through_stores():
    root, write = Path(labspawner.__file__).parent, re.compile(r"api\.(create|put|patch|delete)\(")
    files = [*root.glob("operations/**/*.py"), *root.glob("controllers/*.py")]
    assert [each.name for each in files if write.search(each.read_text())] == ["lease.py"]


@pytest.mark.parametrize("state", [JobState.SUCCEEDED, JobState.CANCELLED])
async def test_a_finished_jobs_pod_leaves_the_memory_and_still_frees_its_volume(hub, state):
    def kept():
        return [*hub.cache.pods, *hub.cache.gone_pods]

    def end_pod():
        hub.api.put_as_other(pod_path("ana", "train"), {"status": {"phase": "Succeeded"}})

    hub.add_workspace("ana")
    hub.start_job("ana", claims=["ana"])
    if state is JobState.SUCCEEDED:
        end_pod()
    assert kept()
    await hub.parts.get(JobStore).end(hub.job(), state)
    if state is JobState.CANCELLED:
        end_pod()
    assert kept() == []
    hub.restart()
    assert kept() == []
    await hub.parts.get(ClaimStore).delete(hub.workspace("ana"))
    assert pod_path("ana", "train") not in hub.api.objects
