"""Members and groups, and what happens to someone's work when they are no longer one."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.rig.kube import HUB_NAMESPACE
from tests.rig.people import unique
from tests.rig.waiting import eventually


def in_group(hub, person, group, is_in=True):
    hub.admin.post(f"groups/{group}")
    method = "POST" if is_in else "DELETE"
    hub.admin.call(method, f"groups/{group}/users", {"users": [person.name]}).expect(200)


def test_someone_is_added_before_their_first_sign_in_under_the_name_they_will_have(hub, ana, lab):
    name = unique("carla")
    answer = ana.put(f"{lab.path}/members/{name.upper()}", {"role": "launcher"}).expect(200)
    assert {"user": name, "role": "launcher"} in answer.body["members"]
    lab.as_(hub.user(name)).run("work")
    assert lab.used["cpu"] == 1


@pytest.mark.parametrize(
    ("path", "body", "field"),
    [
        ("members/ben", {"role": "boss"}, "role"),
        ("members/ben", {}, "role"),
        ("members/a%2Fb", {"role": "viewer"}, "user"),
        ("groups/a%0Ab", {"role": "viewer"}, "group"),
    ],
)
def test_a_bad_member_is_refused_by_field(ana, lab, path, body, field):
    assert ana.put(f"{lab.path}/{path}", body).expect(400).body["reasons"][0]["field"] == field


def test_members_added_at_once_are_all_kept(ana, lab):
    with ThreadPoolExecutor(10) as pool:
        list(pool.map(lambda n: ana.put(f"{lab.path}/members/u{n}", {"role": "viewer"}), range(10)))
    assert len(ana.get(f"{lab.path}/members").body["items"]) == 11


def test_members_can_leave_and_the_last_owner_cannot(ana, ben, lab):
    lab.share(ben, "viewer").unshare(ben).expect(204)
    assert "no owner" in lab.unshare(ana).refused(403, "not_allowed").message
    ana.put(f"{lab.path}/groups/{unique('empty')}", {"role": "owner"}).expect(200)
    ana.put(f"{lab.path}/members/{ana.name}", {"role": "editor"}).refused(403, "not_allowed")
    lab.share(ben, "owner")
    lab.unshare(ana).expect(204)
    ana.get(lab.path).expect(404)


@pytest.mark.parametrize("how", ["removed", "demoted", "with kubectl"])
def test_losing_the_right_to_launch_stops_what_runs_and_starts_and_keeps_the_files(
    kube, ana, ben, lab, how
):
    his = lab.share(ben)
    his.run("running")
    his.launch("starting", profile="slow").expect(202)
    lab.run("hers")
    eventually(lambda: len(lab.pods()) == 3)
    if how == "removed":
        lab.unshare(ben).expect(204)
    elif how == "demoted":
        lab.share(ben, "viewer")
    else:
        members = [{"user": ana.name, "role": "owner"}]
        kube.patch("labs", HUB_NAMESPACE, lab.name, {"spec": {"members": members}})
    after = {
        (ana.name, "hers"): "running",
        (ben.name, "running"): "stopped",
        (ben.name, "starting"): "stopped",
    }
    eventually(lambda: lab.states() == after, lab.notebooks)
    assert (len(lab.pods()), len(lab.claims())) == (1, 3)
    assert lab.notebooks()[-1]["problem"]["code"] == "removed"
    ben.hub_start("running").expect(403)
    assert len(ben.get("labs").body["items"]) == (how == "demoted")


def test_leaving_a_group_blocks_launches_at_once_and_spares_what_runs(hub, ana, ben, lab):
    group, his = unique("class"), lab.as_(ben)
    ana.put(f"{lab.path}/groups/{group}", {"role": "launcher"}).expect(200)
    his.launch("work").expect(404)
    in_group(hub, ben, group)
    his.run("work")

    in_group(hub, ben, group, False)
    ben.hub_start("more", {"lab": lab.name}).expect(403)
    # The mark shows that the lab has been looked at since.
    eventually(lambda: lab.workspace(ben)["kept_until"])
    assert lab.states() == {(ben.name, "work"): "running"}
    in_group(hub, ben, group)
    eventually(lambda: lab.workspace(ben)["kept_until"] is None)

    ana.delete(f"{lab.path}/groups/{group}").expect(204)
    eventually(lambda: lab.states() == {(ben.name, "work"): "stopped"})


def test_a_group_that_is_deleted_begins_its_members_grace_period(hub, ana, ben, lab):
    group = unique("class")
    in_group(hub, ben, group)
    ana.put(f"{lab.path}/groups/{group}", {"role": "launcher"}).expect(200)
    lab.as_(ben).run("work")
    hub.admin.delete(f"groups/{group}").expect(204)
    eventually(lambda: lab.workspace(ben)["kept_until"])
    assert lab.states() == {(ben.name, "work"): "running"}


def test_a_deleted_owner_leaves_the_lab_whole_and_nothing_to_a_later_namesake(hub, ana, ben, lab):
    his = lab.share(ben)
    lab.create_volume("data").expect(201)
    for each in (lab, his):
        each.run("work")
    hers = lab.workspace()["name"]

    hub.admin.delete(f"users/{ana.name}").expect(204)
    namesake = hub.user(ana.name)
    assert namesake.get("labs").body["items"] == namesake.get("lab-workspaces").body["items"] == []
    assert his.states() == {(ben.name, "work"): "running"}
    owners = {each["name"]: each.get("user") for each in his.volumes()}
    assert owners == {"data": None, hers: None, his.workspace()["name"]: ben.name}

    lab.as_(hub.admin).share(ben, "owner")
    again = his.share(namesake)
    again.run("work")
    assert again.workspace()["name"] != hers


def test_a_renamed_user_keeps_their_role_and_their_files(hub, ana, lab):
    lab.run("work")
    lab.stop("work")
    before, name = lab.workspace()["name"], unique("anita")
    hub.admin.patch(f"users/{ana.name}", {"name": name}).expect(200)
    ana.name = name
    assert lab.read()["members"] == [{"user": name, "role": "owner"}]
    lab.run("work")
    assert [each["name"] for each in lab.volumes()] == [before]


def test_a_suspended_lab_stops_and_refuses_until_an_admin_lifts_it(hub, ana, lab):
    lab.run("work")
    ana.put(f"{lab.path}/suspension", {}).refused(403, "not_allowed")
    hub.admin.put(f"{lab.path}/suspension", {"reason": "Unpaid {bill}"}).expect(200)
    assert lab.until_notebook("work", "stopped")["problem"]["code"] == "suspended"
    assert lab.launch("work").refused(403, "not_allowed").message.endswith("Unpaid {bill}")
    lab.create_volume("data").refused(403, "not_allowed")
    assert lab.read()["suspended"]
    hub.admin.delete(f"{lab.path}/suspension").expect(200)
    lab.run("work")


def test_ten_labs_each_is_the_default_limit(hub):
    person = hub.user()
    for _ in range(10):
        person.post("labs", {"name": unique("lab"), "size": "CPU"}).expect(201)
    person.post("labs", {"name": unique("lab")}).refused(409, "over_limit")


def test_a_namesake_of_a_renamed_user_neither_ends_nor_discounts_their_notebook(hub, ana, lab):
    lab.run("work", gpus=1)
    old, ana.name = ana.name, unique("anita")
    hub.admin.patch(f"users/{old}", {"name": ana.name}).expect(200)
    theirs = lab.share(hub.user(old))
    answer = theirs.launch("work", gpus=1).refused(409, "lab_full")
    assert f"{ana.name}'s notebook work holds" in answer.message
    assert lab.states() == {(ana.name, "work"): "running"}
    lab.stop("work")
    assert lab.used["vram"] == 0


def test_a_demotion_ends_the_grace_period_and_anyone_can_stop_their_own(hub, ana, ben, lab):
    group, his = unique("class"), lab.as_(ben)
    ana.put(f"{lab.path}/groups/{group}", {"role": "launcher"}).expect(200)
    in_group(hub, ben, group)
    his.run("first")
    his.run("second")
    in_group(hub, ben, group, False)
    his.cancel("first").expect(202)
    lab.share(ben, "viewer")
    eventually(lambda: set(lab.states().values()) == {"stopped"})


def test_a_removal_while_the_hub_is_down_is_not_taken_for_a_lost_group(hub, ana, ben, lab):
    lab.share(ben).run("work")
    members = [{"user": ana.name, "role": "owner"}, {"group": "class", "role": "launcher"}]
    hub.kill_hub()
    hub.kube.patch("labs", HUB_NAMESPACE, lab.name, {"spec": {"members": members}})
    hub.until_ready()
    eventually(lambda: lab.states() == {(ben.name, "work"): "stopped"})
