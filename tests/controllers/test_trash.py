"""What the trash keeps, for whom and for how long, and what comes back out of it."""

import json
from copy import deepcopy
from datetime import timedelta

import pytest

from labspawner.cluster.client import labelling
from labspawner.cluster.client.api import CLAIMS, LABS, NAMESPACES, QUOTAS
from labspawner.cluster.objects.namespace_objects import OBJECT_NAME
from labspawner.controllers.trash import TrashController
from labspawner.core.admission.trash import pushed_out_by_volumes
from labspawner.core.base.refusals import Code, Refusal
from labspawner.core.base.resources import GIB, Resource
from labspawner.core.model.labs import LabState, Person
from labspawner.core.model.policy import Tenant
from labspawner.operations.admin.accounts import AccountChange, Accounts
from labspawner.operations.consequences import Consequences
from labspawner.operations.labs.lifecycle import LabLifecycle
from labspawner.operations.storage.trash import Trash
from labspawner.operations.storage.volumes import Volumes
from tests.controllers.rig import ADMIN, ANA, DAY, DENIED, LAB, MINUTE, NAMESPACE, SECOND, Hub
from tests.unit.builders import words

BEN, CARLA, DAVE = Person("ben"), Person("carla"), Person("dave")
MEMBERS = {"user": "ben", "role": "editor"}, {"user": "carla", "role": "launcher"}
ITS_NAMESPACE = NAMESPACES.path(name=NAMESPACE)


class HubWithATrash(Hub):
    """Lab vision has 50 GiB of disk."""

    def __init__(self, **policy):
        super().__init__(TrashController, **policy)

    async def create(self, name, gib=10, lab="vision"):
        body = {"name": name, "size": f"{gib}Gi"}
        await self.driven(self.parts.get(Volumes).create(ANA, lab, body))

    async def delete(self, name, person=ANA, lab="vision"):
        found = self.cache.labs.by_name[lab]
        await self.driven(self.parts.get(Volumes).delete(person, found, name, name))
        self.clock.now += SECOND

    async def delete_lab(self, name="vision", person=ANA):
        await self.driven(self.parts.get(LabLifecycle).delete(person, name, name))
        self.clock.now += SECOND

    async def new_lab(self, name):
        await self.driven(self.parts.get(LabLifecycle).create(ANA, {"name": name, "size": "CPU"}))

    async def restore(self, name, person=ANA, /, **body):
        item = next(each for each in self.items(ADMIN) if each.name == name)
        return await self.driven(self.parts.get(Trash).restore(person, item.id, body))

    def items(self, person):
        return self.parts.get(Trash).items(person)

    def trash(self, person=ANA):
        return [each.name for each in self.items(person)]

    def volumes(self, lab="vision"):
        namespace = self.cache.labs.by_name[lab].namespace
        return {each.name: each.claim for each in self.cache.ledger.volumes(namespace)}

    def quota(self):
        return self.api.objects[QUOTAS.path(NAMESPACE, OBJECT_NAME)]["spec"]["hard"]


async def with_a_lab(**policy):
    hub = HubWithATrash(**policy)
    await hub.apply(*MEMBERS)
    return hub


@pytest.fixture
async def hub():
    return await with_a_lab()


async def test_a_deletion_frees_the_name_and_the_budget_and_keeps_the_claim(hub):
    await hub.create("data", 50)
    states = []
    hub.cache.changes.follow("lab", lambda _name: states.append(hub.lab.state))
    await hub.delete("data", BEN)
    assert (hub.cache.snapshot().used(hub.lab).disk, hub.trash()) == (0, ["data"])
    assert hub.quota()["requests.storage"] == "100Gi"
    await hub.create("data", 50)
    assert hub.volumes() == {"data": "data--2"}
    assert set(states) == {LabState.READY}


async def test_it_is_kept_for_its_days_through_a_restart_and_then_goes(hub):
    await hub.create("data")
    await hub.delete("data")
    hub.restart()
    await hub.run(7 * DAY - MINUTE)
    assert hub.trash() == ["data"]
    await hub.run(MINUTE)
    assert CLAIMS.path(NAMESPACE, "data") not in hub.api.objects
    assert (hub.quota()["requests.storage"], hub.heard[-1].action) == ("50Gi", "volume_purged")


async def test_with_no_days_a_deletion_is_at_once():
    hub = await with_a_lab(trash_period=timedelta())
    await hub.create("data")
    await hub.delete("data")
    assert CLAIMS.path(NAMESPACE, "data") not in hub.api.objects
    await hub.delete_lab()
    assert {LAB, ITS_NAMESPACE}.isdisjoint(hub.api.objects)


async def test_a_taken_name_is_refused_with_a_free_one_and_a_lack_of_room_with_none(hub):
    await hub.create("data", 30)
    await hub.delete("data")
    await hub.create("data", 10)
    await hub.create("data-2", 15)
    with pytest.raises(Refusal, match=Code.NAME_TAKEN) as refused:
        await hub.restore("data")
    assert refused.value.fixes == ()
    with pytest.raises(Refusal, match=Code.LAB_FULL):
        await hub.restore("data", name="old")
    await hub.delete("data-2")
    with pytest.raises(Refusal, match=Code.NAME_TAKEN) as refused:
        await hub.restore("data")
    await hub.restore("data", **refused.value.fixes[0].options)
    hub.restart()
    assert hub.volumes() == {"data": "data--2", "data-2": "data"}


async def test_a_write_that_fails_leaves_the_volume_where_it_was(hub):
    await hub.create("a")
    await hub.create("b")
    await hub.delete("a")
    hub.api.errors["persistentvolumeclaims"] = DENIED
    for change in (hub.delete("b"), hub.restore("a")):
        with pytest.raises(Refusal, match=Code.CLUSTER_UNREACHABLE):
            await change
    assert (hub.volumes(), hub.trash()) == ({"b": "b"}, ["a"])


async def test_each_person_sees_what_they_could_have_deleted(hub):
    await hub.create("open")
    await hub.create("locked")
    await hub.parts.get(Volumes).change(ANA, "vision", "locked", {"read_only": True})
    hub.add_workspace("carla")
    for name, person in (("open", BEN), ("locked", ANA), ("carla", CARLA)):
        await hub.delete(name, person)
    await hub.apply(MEMBERS[0])
    assert {each.name: hub.trash(each) for each in (ANA, BEN, CARLA, DAVE, ADMIN)} == {
        "ana": ["carla", "locked", "open"],
        "ben": ["open"],
        "carla": ["carla"],
        "dave": [],
        "admin": ["carla", "locked", "open"],
    }
    with pytest.raises(Refusal, match=Code.NOT_FOUND):
        await hub.restore("carla", BEN)
    await hub.restore("carla", ANA, name="other")
    await hub.restore("locked")
    assert (hub.workspace("carla").user, hub.workspace("carla").notebook) == ("carla", "other")
    assert hub.workspace("locked").locked


async def test_only_an_owner_deletes_data_for_good_and_only_its_user_a_workspace(hub):
    await hub.create("data")
    hub.add_workspace("carla")
    await hub.delete("data", BEN)
    await hub.delete("carla", CARLA)
    trash, (workspace, data) = hub.parts.get(Trash), hub.items(ANA)
    for person, item in ((BEN, data), (ANA, workspace)):
        with pytest.raises(Refusal, match=Code.NOT_ALLOWED):
            await trash.purge(person, item.id, item.name)
    with pytest.raises(Refusal, match=Code.INVALID_OPTION):
        await trash.purge(ANA, data.id, "")
    await trash.purge(ANA, data.id, "data")
    await trash.purge(CARLA, workspace.id, "carla")
    assert [path for path in hub.api.objects if "persistentvolumeclaims" in path] == []


@pytest.mark.parametrize(
    ("earlier", "size", "pushed_out"),
    [
        pytest.param([30, 10], 10, [], id="it just fits"),
        pytest.param([30, 10], 20, ["v0"], id="the oldest goes"),
        pytest.param([5, 40], 20, ["v1"], id="a small one stays if its going would not help"),
        pytest.param([20, 20], 50, ["v0", "v1"], id="all go"),
    ],
)
async def test_the_trash_holds_one_budget_and_says_first_what_goes(hub, earlier, size, pushed_out):
    for number, gib in enumerate(earlier):
        await hub.create(f"v{number}", gib)
        await hub.delete(f"v{number}")
    await hub.create("new", size)
    told = " ".join(map(str, hub.parts.get(Consequences).deleting_a_volume(ANA, hub.lab, "new")))
    with pytest.raises(Refusal) as unconfirmed:
        await hub.parts.get(Volumes).delete(ANA, hub.lab, "new", None)
    for text in (told, words(unconfirmed.value)):
        assert [name for name in ("v0", "v1") if name in text] == pushed_out
    await hub.delete("new")
    assert set(hub.trash()) == {"new", "v0", "v1"} - set(pushed_out)


async def test_what_the_deleter_could_not_have_deleted_is_pushed_out_last(hub):
    hub.add_workspace("carla")
    await hub.delete("carla", CARLA)
    for name, gib in (("scratch", 49), ("more", 1)):
        await hub.create(name, gib)
        await hub.delete(name, BEN)
    assert hub.trash() == ["more", "carla"]


async def test_a_deletion_that_fails_pushes_nothing_out(hub):
    await hub.create("old", 40)
    await hub.delete("old")
    await hub.create("new", 20)
    hub.api.errors["persistentvolumeclaims/new"] = DENIED
    with pytest.raises(Refusal):
        await hub.delete("new")
    assert hub.trash() == ["old"]


async def test_several_deletions_push_out_just_what_was_told(hub):
    for name, gib in (("small", 5), ("large", 40)):
        await hub.create(name, gib)
        await hub.delete(name)
    told = pushed_out_by_volumes(hub.cache.snapshot(), hub.lab, ANA, [10 * GIB] * 2)
    for name in ("a", "b"):
        await hub.create(name)
        await hub.delete(name)
    assert [each.name for each in told] == ["small", "large"]
    assert hub.trash() == ["b", "a"]


async def test_a_lab_that_was_slow_to_empty_gets_its_days_from_then(hub):
    hub.start_job("ben")
    hub.api.errors["/pods/"] = DENIED
    await hub.delete_lab()
    await hub.run(8 * DAY)
    hub.api.errors.clear()
    await hub.run(MINUTE)
    await hub.run(6 * DAY)
    await hub.restore("vision")
    assert hub.lab.namespace == NAMESPACE


async def test_shrinking_a_lab_deletes_nothing_from_its_trash(hub):
    await hub.create("data", 50)
    await hub.delete("data")
    await hub.apply(size="S")
    await hub.run(DAY)
    assert hub.trash() == ["data"]


async def test_a_deleted_lab_is_emptied_and_closed_and_comes_back_whole(hub):
    await hub.create("data")
    id = hub.lab.id
    hub.start_notebook("ben")
    hub.start_job("carla")
    told = " ".join(map(str, hub.parts.get(Consequences).deleting_a_lab(ANA, "vision")))
    assert "this ends it: ben and carla." in told
    await hub.delete_lab()
    assert [each for each in hub.api.objects if "/pods/" in each or "/jobs/" in each] == []
    assert (LAB in hub.api.objects, hub.quota()["pods"]) == (False, "0")
    hub.restart()
    assert (hub.cache.snapshot().tenant_used("default").disk, hub.cache.labs.lost_labs) == (0, {})
    assert [hub.trash(each) for each in (ANA, BEN)] == [["vision"], []]
    await hub.restore("vision")
    assert (hub.lab.id, hub.lab.state, hub.lab.users["ben"]) == (id, LabState.READY, "editor")
    assert (hub.volumes(), hub.trash(), "pods" in hub.quota()) == ({"data": "data"}, [], False)
    await hub.run(30 * DAY)
    assert ITS_NAMESPACE in hub.api.objects


@pytest.mark.parametrize("by_kubectl", [False, True])
async def test_a_new_lab_of_its_name_gets_nothing_of_it_and_both_can_live(hub, by_kubectl):
    await hub.create("data")
    await hub.delete_lab()
    await (hub.apply() if by_kubectl else hub.new_lab("vision"))
    assert (hub.lab.state, hub.volumes()) == (LabState.READY, {})
    assert hub.lab.namespace.startswith(f"{NAMESPACE}--")
    with pytest.raises(Refusal, match=Code.NAME_TAKEN) as refused:
        await hub.restore("vision")
    await hub.restore("vision", **refused.value.fixes[0].options)
    hub.restart()
    await hub.run()
    assert (hub.volumes("vision-2"), hub.volumes()) == ({"data": "data"}, {})
    assert {lab.state for lab in hub.cache.labs.by_name.values()} == {LabState.READY}

    await hub.delete_lab("vision")
    await hub.new_lab("vision")
    assert len({each for each in hub.api.objects if each.startswith(f"{ITS_NAMESPACE}--")}) > 1
    assert (hub.volumes("vision-2"), hub.lab.state) == ({"data": "data"}, LabState.READY)


async def test_a_restoration_that_the_hub_does_not_survive_is_finished_by_the_next(hub):
    await hub.delete_lab()
    chosen = {"annotations": {labelling.NAMESPACE: NAMESPACE}}
    hub.api.put_as_other(LAB, {"metadata": chosen, "spec": {}})
    hub.restart()
    await hub.run(8 * DAY)
    assert (hub.lab.namespace, hub.lab.state) == (NAMESPACE, LabState.READY)


async def test_a_lab_object_cannot_take_another_labs_namespace(hub):
    chosen = {"annotations": {labelling.NAMESPACE: NAMESPACE}}
    hub.api.put_as_other(LABS.path("hub", "other"), {"metadata": chosen, "spec": {}})
    await hub.run()
    assert hub.cache.labs.by_name["other"].problem.code == "name_taken"
    await hub.delete_lab("other", ADMIN)
    assert (hub.lab.state, hub.trash(ADMIN)) == (LabState.READY, [])


async def test_a_deleted_lab_goes_after_its_days_or_when_an_admin_empties_the_trash(hub):
    await hub.delete_lab()
    await hub.run(6 * DAY)
    await hub.new_lab("other")
    await hub.delete_lab("other")
    await hub.run(DAY)
    assert (ITS_NAMESPACE in hub.api.objects, hub.trash()) == (False, ["other"])
    with pytest.raises(Refusal, match=Code.INVALID_OPTION):
        await hub.parts.get(Trash).empty(ADMIN, "2")
    assert await hub.parts.get(Trash).empty(ADMIN, "1") == 1
    assert hub.cache.labs.all_namespaces.trashed == {}


@pytest.mark.parametrize("tenant", [{"labs_per_person": 2}, {"limit": {Resource.DISK: 100 * GIB}}])
async def test_deleting_lab_after_lab_stores_no_more_than_one_could_keep(tenant):
    hub = HubWithATrash(tenants={"default": Tenant("default", **tenant)})
    for name in ("a", "b", "c"):
        await hub.new_lab(name)
        await hub.create("data", 50, name)
        told = " ".join(map(str, hub.parts.get(Consequences).deleting_a_lab(ANA, name)))
        assert ("for good: lab a." in told) == (name == "c")
        await hub.delete_lab(name)
    assert hub.trash() == ["c", "b"]
    for name in ("d", "e"):
        await hub.new_lab(name)
        await hub.create("data", 50, name)
    with pytest.raises(Refusal, match=f"{Code.OVER_LIMIT}|{Code.TENANT_FULL}"):
        await hub.restore("b")


async def test_a_deleted_lab_and_its_own_trash_are_one_budget(hub):
    for name in ("old", "recent"):
        await hub.create(name, 20)
        await hub.delete(name)
    await hub.create("data", 30)
    await hub.delete_lab()
    assert [each.size for each in hub.items(ANA)] == [50 * GIB]
    await hub.restore("vision")
    assert hub.trash() == ["recent"]


async def test_a_later_user_of_a_deleted_users_name_gets_nothing_from_the_trash(hub):
    await hub.apply({"user": "carla", "role": "owner"})
    hub.add_workspace("carla")
    await hub.delete("carla", CARLA)
    await hub.delete_lab()
    await hub.parts.get(Accounts).follow(AccountChange("carla", None))
    assert hub.trash(CARLA) == []
    await hub.restore("vision")
    assert (hub.trash(CARLA), hub.items(ANA)[0].volume.former_user) == ([], "carla")


async def test_an_owner_whose_membership_has_ended_since_cannot_restore_the_lab(hub):
    await hub.apply({"user": "ben", "role": "owner", "ends": "2030-01-03"})
    await hub.delete_lab()
    assert hub.trash(BEN) == ["vision"]
    await hub.run(4 * DAY)
    assert hub.trash(BEN) == []


async def test_what_comes_back_from_a_backup_gets_its_whole_time_again(hub):
    await hub.create("data")
    await hub.delete("data")
    path = CLAIMS.path(NAMESPACE, "data")
    saved = deepcopy(hub.api.objects[path])
    await hub.run(30 * DAY)
    del saved["metadata"]["uid"]
    hub.api.put_as_other(path, saved)
    await hub.run()
    await hub.run(6 * DAY)
    assert hub.trash() == ["data"]
    await hub.run(DAY)
    assert hub.trash() == []


@pytest.mark.parametrize("note", ["", "[]", json.dumps({"until": "2001-01-01"})])
async def test_a_note_that_makes_no_sense_deletes_nothing(hub, note):
    await hub.create("data")
    marks = {"metadata": {"annotations": {labelling.TRASHED: note}}}
    hub.api.put_as_other(CLAIMS.path(NAMESPACE, "data"), marks)
    await hub.run(30 * DAY)
    assert hub.volumes() == {"data": "data"}
