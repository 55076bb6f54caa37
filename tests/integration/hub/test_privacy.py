"""Workspaces and notebooks are their person's own, and bookings are their lab's."""

import io
import tarfile
from datetime import UTC, datetime, timedelta

import pytest
import requests

from tests.rig.people import Client, unique
from tests.rig.waiting import eventually, in_seconds


def download(person, lab, volume):
    url = f"{person.sandbox.url}/hub/api/lab-workspaces/{lab.name}/{volume}/archive"
    return requests.get(url, headers={"Authorization": f"token {person.token}"}, timeout=120)


def can_open(person, owner, name):
    return f"access:servers!server={owner.name}/{name}" in person.get("user").body["scopes"]


def test_not_even_an_owner_mounts_deletes_or_takes_a_members_workspace(hub, ana, ben, lab):
    his = lab.share(ben)
    his.run("work")
    his.stop("work")
    workspace = lab.workspace(ben)
    name = workspace["name"]
    assert (workspace["size"], workspace["label"], workspace["notebook"]) == (
        10240,
        "work-workspace",
        "work",
    )

    lab.launch("spy", volumes=[{"name": name}]).refused(403, "not_allowed")
    lab.delete_volume(name).refused(403, "not_allowed")
    lab.change_volume(name, user=ana.name).refused(403, "not_allowed")
    his.change_volume(name, user=ana.name).refused(403, "not_allowed")
    assert [download(each, lab, name).status_code for each in (ana, hub.admin)] == [404, 404]
    his.run("other", volumes=[{"name": name, "read_only": True}])
    his.stop("other")

    lab.as_(hub.admin).change_volume(name, user=ana.name, notebook="inherited").expect(200)
    lab.run("inherited")
    assert lab.workspace()["name"] == name


def test_a_former_member_downloads_for_thirty_days_even_from_a_full_lab(hub, ben, lab):
    his = lab.share(ben)
    his.run("work")
    name = his.workspace()["name"]
    folder = lab.folder_of(name)
    (folder / "résultats").mkdir(parents=True)
    (folder / "résultats" / "model.bin").write_bytes(bytes(range(256)) * 4096)
    (folder / "link").symlink_to("/etc/passwd")
    lab.unshare(ben).expect(204)
    eventually(lambda: lab.used["cpu"] == 0)
    lab.run("everything", cpu=4, memory="16Gi")

    (kept,) = ben.get("lab-workspaces").body["items"]
    assert (datetime.fromisoformat(kept["kept_until"]) - datetime.now(UTC)).days == 29
    with tarfile.open(fileobj=io.BytesIO(download(ben, lab, name).content)) as archive:
        assert (
            archive.extractfile("work-workspace/résultats/model.bin").read()
            == bytes(range(256)) * 4096
        )
        assert archive.getmember("work-workspace/link").issym()
    assert len(lab.pods()) == 1
    limited = Client(hub, ben.name, ben.token_for(ben.name, scopes=["servers!user"]))
    assert download(limited, lab, name).status_code == 403

    assert "kept for its person" in lab.delete_volume(name).refused(403, "not_allowed").message
    long_ago = {"labspawner.io/left-at": (datetime.now(UTC) - timedelta(days=31)).isoformat()}
    hub.kube.patch(
        "persistentvolumeclaims", lab.namespace, name, {"metadata": {"annotations": long_ago}}
    )
    eventually(lambda: lab.client.delete(f"{lab.path}/volumes/{name}").status == 400)
    lab.delete_volume(name).expect(204)
    assert ben.get("lab-workspaces").body["items"] == []


def test_a_notebook_is_open_to_the_lab_only_while_its_person_says_so(hub, ana, ben, lab):
    group = unique("class")
    viewer, student, late = hub.user(), hub.user(groups=[group]), unique("late")
    lab.share(ben)
    lab.share(viewer, "viewer")
    ana.put(f"{lab.path}/groups/{group}", {"role": "launcher"}).expect(200)
    ana.put(f"{lab.path}/members/{late}", {"role": "launcher"}).expect(200)
    lab.run("work")
    assert not can_open(ben, ana, "work")

    share = lab.notebook_path("work") + "/share"
    assert ana.put(share).expect(200).body["shared"]
    assert [can_open(each, ana, "work") for each in (ben, student, viewer)] == [True, True, False]
    newcomer = hub.user(late)
    eventually(lambda: can_open(newcomer, ana, "work"))
    lab.unshare(ben).expect(204)
    eventually(lambda: not can_open(ben, ana, "work"))
    lab.stop("work")
    assert lab.run("work")["shared"]
    ana.delete(share).expect(200)
    assert not any(can_open(each, ana, "work") for each in (student, newcomer))


def test_a_default_notebook_that_moves_on_is_closed_to_the_lab_it_left(ana, ben, lab):
    lab.share(ben)
    lab.run("-")
    ana.put(lab.notebook_path("-") + "/share").expect(200)
    assert can_open(ben, ana, "")
    lab.stop("-")
    assert not ana.create_lab().run("-")["shared"]
    assert not can_open(ben, ana, "")


def test_a_share_that_is_revoked_through_the_hub_stays_revoked(hub, ana, ben, lab):
    lab.share(ben)
    lab.run("work")
    ana.put(lab.notebook_path("work") + "/share").expect(200)
    hub.admin.delete(f"shares/{ana.name}/work").expect(204)
    lab.share(hub.user())
    eventually(lambda: not lab.notebook("work")["shared"])
    assert not can_open(ben, ana, "work")


@pytest.mark.usefixtures("no_bookings_left")
def test_another_lab_learns_that_cards_are_booked_and_not_by_whom(ana, ben, lab):
    cards = {"gpus": 5, "gpu_model": "A100", "start": in_seconds(3600), "hours": 2}
    booking = ana.post(f"{lab.path}/bookings", cards).expect(201).body
    his, card = ben.create_lab(), {"gpus": 1, "gpu_model": booking["gpu_model"], "vram": "8Gi"}
    timeline = ben.get(f"{his.path}/booking-timeline").expect(200)
    (a100,) = [each for each in timeline.body["items"] if each["short_name"] == "A100"]
    assert 0 in [each["free"] for each in a100["periods"]]
    refusals = [
        ben.post(f"{his.path}/bookings", cards).refused(409, "cluster_full"),
        his.launch("work", **card).refused(409, "cluster_full"),
        ben.post(f"{his.path}/check?for=job", card).expect(200),
        his.submit("train", "pass", **card).expect(202),
    ]
    assert all("booked" in each.text for each in refusals)
    ben.delete(f"{his.path}/jobs/train").expect(202)
    lists = ("bookings", "booking-calendar", "activity", "usage")
    read = [ben.get(f"{his.path}/{part}").expect(200) for part in lists]
    for answer in (timeline, *refusals, *read, ben.get("lab-availability").expect(200)):
        assert not any(each in answer.text for each in (lab.name, ana.name, booking["id"]))
    for method in ("GET", "DELETE"):
        ben.call(method, f"{his.path}/bookings/{booking['id']}").refused(404, "not_found")


def test_a_home_outside_labs_goes_with_its_person_even_after_a_visit_to_a_lab(hub, ana, lab):
    ana.hub_start("diary").expect(202)
    ana.until_server_ready("diary")
    ana.hub_stop("diary")
    home = ana.server("diary")["state"]["pvc_name"]
    assert "last ran outside labs" in lab.check(name="diary").body["warnings"][0]
    lab.run("diary")
    lab.stop("diary")
    ana.post(lab.notebook_path("diary") + "/remove", {"workspace": "keep"}).expect(204)
    assert (lab.notebooks(), ana.server("diary")["state"]["pvc_name"]) == ([], home)
