"""Whose secrets stay, as people come and go and writes fail."""

from base64 import b64decode

import pytest

from labspawner.controllers.secrets import SecretController
from labspawner.core.base.refusals import Refusal
from labspawner.core.model.labs import Person
from labspawner.operations.admin.accounts import AccountChange, Accounts
from labspawner.operations.labs.secrets import Secrets
from tests.controllers.rig import ANA, DAY, DENIED, HOUR, SECOND, hub_with_a_lab

BEN, CLASS = {"user": "ben", "role": "editor"}, {"group": "class", "role": "launcher"}


@pytest.fixture
async def hub():
    hub = await hub_with_a_lab(SecretController)
    await put(hub, Person("ben"), "his")
    await put(hub, Person("ben"), "ours", shared=True)
    await hub.run()
    return hub


async def put(hub, person, value, **more):
    await hub.parts.get(Secrets).set(person, "vision", "KEY", {"value": value, **more})


def values(hub):
    """Each value in Kubernetes, by whose the lab's list says that it is."""
    whose = {each.id: each.user for each in hub.lab.secrets}
    found = {
        whose.pop(path.rpartition("-")[2]): b64decode(item["data"]["value"]).decode()
        for path, item in hub.api.objects.items()
        if "/secrets/" in path
    }
    assert whose == {}
    return found


async def regroup(hub, *groups):
    hub.groups["ben"] = set(groups)
    hub.parts.get(SecretController).notice_person("ben")
    await hub.run()


async def test_a_second_value_replaces_the_first_and_leaves_namesakes_alone(hub):
    await put(hub, ANA, "hers")
    await put(hub, Person("ben"), "new")
    assert values(hub) == {"ana": "hers", "ben": "new", None: "ours"}


async def test_they_go_with_their_person_but_shared_ones_stay(hub):
    await hub.apply(BEN | {"role": "viewer"})
    assert values(hub) == {"ben": "his", None: "ours"}
    await hub.apply(CLASS)
    assert values(hub) == {None: "ours"}


async def test_leaving_a_group_has_the_grace_period_also_after_a_restart(hub):
    await regroup(hub, "class")
    await hub.apply(CLASS)
    await regroup(hub)
    await hub.run(2 * DAY)
    hub.restart()
    await hub.run()
    await hub.run(72 * HOUR - SECOND)
    assert "ben" in values(hub)
    await hub.run(SECOND)
    assert "ben" not in values(hub)


async def test_someone_who_was_lost_with_the_hubs_database_keeps_theirs(hub):
    await regroup(hub, "class")
    await hub.apply(CLASS)
    del hub.groups["ben"]
    hub.restart()
    await hub.run()
    await hub.run(30 * DAY)
    assert "ben" in values(hub)


@pytest.mark.parametrize(("new_name", "left"), [("benjamin", {"benjamin": "his"}), (None, {})])
async def test_a_later_user_of_the_name_gets_none(hub, new_name, left):
    await hub.parts.get(Accounts).follow(AccountChange("ben", new_name))
    assert values(hub) == {None: "ours", **left}


async def test_a_write_that_is_denied_changes_nothing(hub):
    hub.api.errors["/secrets/"] = DENIED
    for person in (Person("ben"), ANA):
        with pytest.raises(Refusal, match="cluster_unreachable"):
            await put(hub, person, "new")
    assert values(hub) == {"ben": "his", None: "ours"}
