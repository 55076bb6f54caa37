"""The ends of labs, memberships and boosts."""

import json

import pytest

from labspawner.cluster.client import labelling
from labspawner.controllers.expiry import ExpiryController
from labspawner.controllers.membership import MembershipController
from labspawner.core.base.refusals import Refusal
from labspawner.core.base.resources import CORE
from labspawner.core.base.text import written
from labspawner.core.model.events import Action
from labspawner.core.model.labs import Person, Role
from labspawner.operations.labs.invitations import Invitations
from tests.controllers.rig import ANA, DAY, DENIED, HOUR, LAB, MINUTE, SECOND, START, hub_with_a_lab

BEN = {"user": "ben", "role": "editor"}
END = written(START + 30 * DAY)


@pytest.fixture
async def hub():
    return await hub_with_a_lab(ExpiryController, MembershipController)


def beginnings(hub, user):
    return [" ".join(text.split()[:4]) for text in hub.told(user)]


async def test_a_lab_is_warned_a_week_ahead_and_ends_on_time(hub):
    hub.groups["carla"] = {"class"}
    await hub.apply(BEN, {"group": "class", "role": "viewer"}, ends=END)
    hub.start_notebook("ben")
    await hub.run(23 * DAY - SECOND)
    assert hub.notices == []
    await hub.run(SECOND)
    await hub.run(7 * DAY - SECOND)
    assert (beginnings(hub, "carla"), hub.stopped) == (["This lab ends at"], {})
    await hub.run(SECOND)
    assert beginnings(hub, "carla") == ["This lab ends at", "This lab has ended."]
    assert hub.stopped == {"ben": "ended"}
    assert [each.action for each in hub.heard] == [Action.LAB_ENDED]


async def test_a_membership_ends_for_its_member_alone(hub):
    await hub.apply(BEN | {"ends": END})
    hub.start_notebook("ben")
    await hub.run(29 * DAY)
    await hub.run(DAY)
    assert beginnings(hub, "ben")[:2] == ["Your membership ends at", "Your membership has ended."]
    assert (hub.told("ana"), hub.lab.users["ben"]) == ([], Role.VIEWER)
    assert hub.stopped == {"ben": "removed"}


async def test_a_boost_lapses_with_a_word_to_the_owners_and_stops_nothing(hub):
    resources = {"cpu": 8, "memory": "32Gi", "disk": "50Gi"}
    await hub.apply(BEN, boost={"until": END, "resources": resources})
    hub.start_notebook("ben")
    await hub.run(30 * DAY - SECOND)
    assert hub.lab.budget.cpu == 8 * CORE
    await hub.run(SECOND)
    assert (hub.lab.budget.cpu, hub.stopped, hub.told("ben")) == (4 * CORE, {}, [])
    assert beginnings(hub, "ana") == ["This lab's boost has"]


async def test_a_restart_repeats_nothing_and_skips_a_warning_that_is_too_late(hub):
    await hub.apply(ends=END)
    for _each in range(2):
        hub.restart()
        await hub.run(31 * DAY)
    assert beginnings(hub, "ana") == ["This lab has ended."]


async def test_an_end_that_is_put_off_is_announced_anew(hub):
    await hub.apply(ends=written(START + DAY))
    await hub.apply(ends=END)
    await hub.run(29 * DAY)
    assert (beginnings(hub, "ana"), hub.lab.has_ended) == (["This lab ends at"] * 2, False)


async def test_a_lab_ends_though_that_cannot_be_noted_and_is_told_when_it_can(hub):
    await hub.apply(ends=END)
    hub.api.errors[LAB] = DENIED
    await hub.run(30 * DAY)
    assert (hub.lab.has_ended, hub.notices) == (True, [])
    hub.api.errors.clear()
    await hub.run(MINUTE)
    assert beginnings(hub, "ana") == ["This lab has ended."]


async def test_what_another_hub_has_just_announced_is_not_repeated(hub):
    await hub.apply(ends=written(START + HOUR))
    (soon,) = json.loads(labelling.annotations_of(hub.api.objects[LAB])[labelling.ANNOUNCED])
    hub.api.unseen = []
    note = {labelling.ANNOUNCED: json.dumps([soon, soon.removesuffix("-soon")])}
    hub.api.put_as_other(LAB, {"metadata": {"annotations": note}})
    await hub.run(HOUR)
    assert (hub.lab.has_ended, beginnings(hub, "ana")) == (True, ["This lab ends at"])


async def test_an_invitation_expires_after_a_week(hub):
    invitations = hub.parts.get(Invitations)
    _invitation, code = await invitations.create(ANA, "vision", {})
    await hub.run(7 * DAY - SECOND)
    await invitations.accept(Person("carla"), "vision", {"code": code})
    await hub.run(SECOND)
    assert invitations.open(ANA, "vision") == []
    with pytest.raises(Refusal, match="not_found"):
        await invitations.accept(Person("dana"), "vision", {"code": code})
