"""What a page is told before it changes a lab."""

import pytest

from labspawner.controllers.expiry import ExpiryController
from labspawner.core.base.refusals import Code, Refusal
from labspawner.core.base.text import _, written
from labspawner.operations.consequences import Consequences, refuse_unless_seen
from labspawner.operations.labs.lifecycle import LabLifecycle
from labspawner.operations.shown import WAITING, Shown
from tests.controllers.rig import ADMIN, ANA, DAY, START, hub_with_a_lab
from tests.unit.builders import words

END = written(START + 30 * DAY)


@pytest.fixture
async def hub():
    return await hub_with_a_lab(ExpiryController)


def told(hub, change, *arguments):
    return " ".join(map(str, getattr(hub.parts.get(Consequences), change)(*arguments)))


def test_going_ahead_holds_only_for_the_consequences_that_were_seen():
    refuse_unless_seen([], "")
    with pytest.raises(Refusal) as refused:
        refuse_unless_seen([_("It is required.")], "")
    (fix,) = refused.value.fixes
    refuse_unless_seen([_("It is required.")], fix.options["seen"])
    with pytest.raises(Refusal, match=Code.UNCONFIRMED):
        refuse_unless_seen([_("It is in the past.")], fix.options["seen"])


async def test_adding_tells_of_a_member_and_of_a_group_that_is_not_there(hub):
    hub.groups["carla"] = {"readers"}
    await hub.apply({"user": "ben", "role": "launcher", "ends": END})

    def adding(kind, name):
        return told(hub, "adding_a_member", ANA, "vision", kind, name)

    assert adding("user", "ben").startswith("ben is in this lab already, as launcher, until ")
    assert adding("group", "writers").startswith("The hub has no group “writers”")
    assert adding("user", "carla") == adding("group", "readers") == ""
    for kind, name, said in [("group", "Readers", "“readers”"), ("user", "carla, dave", "roster")]:
        with pytest.raises(Refusal) as refused:
            adding(kind, name)
        assert said in words(refused.value)


async def test_removing_someone_tells_of_the_group_that_keeps_them_in(hub):
    assert told(hub, "removing_a_member", ANA, "vision", "ben") == ""
    hub.groups["ben"] = {"class"}
    await hub.apply({"user": "ben", "role": "editor"}, {"group": "class", "role": "launcher"})
    said = told(hub, "removing_a_member", ANA, "vision", "ben")
    assert said == "ben stays in the lab through the group “class”, as launcher."


async def test_only_those_who_lose_access_hear_of_a_groups_end(hub):
    hub.groups["ben"] = hub.groups["carla"] = {"class"}
    ending = {"group": "class", "role": "launcher", "ends": END}
    await hub.apply({"user": "ben", "role": "editor"}, ending)
    await hub.run(29 * DAY)
    await hub.run(DAY)
    assert (len(hub.told("carla")), hub.told("ben")) == (2, [])


async def test_a_limit_below_the_defaults_is_told(hub):
    await hub.apply(defaults={"cpu": 2, "gpus": 1, "vram": "4Gi"})

    def limiting(**limit):
        return told(hub, "limiting_members", ANA, "vision", limit)

    assert "asks for 2 CPUs and 4 GiB of memory, which" in limiting(cpu=1, memory="2Gi")
    assert "4 GiB of VRAM" in limiting(vram=0)
    assert limiting(cpu=2, memory="4Gi", vram="4Gi", disk="1Gi", running=1) == ""


async def test_a_deadline_that_has_passed_is_told(hub):
    assert "at once" in told(
        hub, "beginning_maintenance", ADMIN, {"deadline": written(START - DAY)}
    )
    assert told(hub, "beginning_maintenance", ADMIN, {"deadline": END, "reason": "fans"}) == ""


async def test_only_an_admin_deletes_a_suspended_lab(hub):
    lifecycle = hub.parts.get(LabLifecycle)
    await lifecycle.suspend(ADMIN, "vision", True, {})
    with pytest.raises(Refusal, match=Code.NOT_ALLOWED):
        await lifecycle.delete(ANA, "vision", "vision")
    await lifecycle.delete(ADMIN, "vision", "vision")
    assert hub.lab.state == "deleting"


async def test_a_button_for_a_wait_or_a_job_does_nothing_to_a_later_run(hub):
    shown = hub.parts.get(Shown)
    shown.notebook("vision", "ben", "work", WAITING)
    hub.start_notebook("ben")
    hub.start_job("ben")
    shown.notebook("vision", "ben", "work", "launch-1")
    shown.job(hub.lab, "train", hub.job().id)
    for stale in (
        lambda: shown.notebook("vision", "ben", "work", WAITING),
        lambda: shown.job(hub.lab, "train", "an-earlier-one"),
        lambda: shown.lab(hub.lab, "an-earlier-one"),
    ):
        with pytest.raises(Refusal, match=Code.STALE):
            stale()
