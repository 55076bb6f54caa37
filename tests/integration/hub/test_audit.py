"""Who did what, as the lab's members and the admins read it."""

import re
import sqlite3
from contextlib import closing

from tests.rig.browsing import signed_in
from tests.rig.waiting import eventually


def test_a_labs_activity_tells_who_did_what(hub, ana, ben, lab):
    his = lab.share(ben)
    his.create_volume("data").expect(201)
    his.run("train", cpu=4)
    lab.launch("work").expect(409)
    assert lab.read()["problem"]["code"] == "lab_full"
    lab.cancel("train", ben.name).expect(202)
    assert his.until_notebook("train", "stopped")["problem"]["message"] == f"{ana.name} stopped it."
    ana.patch(lab.path, {"size": "L"}).expect(200)
    lab.run("work")
    assert lab.read()["problem"] is None
    ana.hub_stop("work", remove=True)
    eventually(lambda: "deleted" in lab.activity()[-1])
    lab.unshare(ben).expect(204)
    a, b = ana.name, ben.name
    medium = "4 CPUs, 16 GiB of memory, 12 GiB of VRAM and 50 GiB of disk"
    large = "8 CPUs, 32 GiB of memory, 24 GiB of VRAM and 100 GiB of disk"
    assert lab.activity() == [
        f"{a} created the lab at size M. It got {medium}.",
        f"{a} gave {b} the role editor.",
        f"{b} created the volume data, of 5 GiB.",
        f"{b} launched the notebook train. It got 4 CPUs and 4 GiB of memory.",
        f"{a} was refused. Lab {lab.name} has 0 of its 4 CPUs free and this notebook needs 1 CPU. "
        f"The request was for {a}'s notebook work. It asked for 1 CPU and 4 GiB of memory.",
        f"{a} stopped {b}'s notebook train.",
        f"{a} resized the lab to size L. It got {large}. Before, it had size M ({medium}).",
        f"{a} launched the notebook work. It got 1 CPU and 4 GiB of memory.",
        f"{a} stopped the notebook work.",
        f"{a} deleted the notebook work.",
        f"{a} removed {b}.",
    ]


def test_the_audit_outlives_a_lab_and_its_successor_sees_none_of_it(hub, ana, ben, lab):
    ana.delete(f"{lab.path}?confirm={lab.name}").expect(202)
    eventually(lambda: ana.get(lab.path).status == 404)
    (line,) = ben.create_lab(lab.name).activity()
    assert line.startswith(f"{ben.name} created the lab at size M.")
    events = hub.admin.get(f"lab-admin/audit?lab={lab.name}&actor={ana.name}").body["items"]
    assert [event["action"] for event in events] == ["lab_deleted", "lab_created"]
    hub.admin.get("lab-admin/audit?action=' OR 1=1").refused(400, "invalid_option")


def test_a_search_finds_a_reason_and_a_member_only_in_their_own_lab(hub, ana, ben, lab):
    def actions(person, path):
        return [each["action"] for each in person.get(path).expect(200).body["items"]]

    other = ben.create_lab()
    lab.share(ben, "viewer")
    for each in (lab, other):
        hub.admin.put(f"{each.path}/suspension", {"reason": f"Unpaid by {ben.name}"}).expect(200)
    part = ben.name[1:].upper()
    assert actions(ben, f"{lab.path}/activity?search={part}") == ["lab_suspended", "member_set"]
    assert actions(ben, f"{lab.path}/activity?search={part}&action=member_set") == ["member_set"]
    assert len(actions(hub.admin, f"lab-admin/audit?search=PAID BY {ben.name.upper()}")) == 2
    assert actions(hub.admin, f"lab-admin/audit?actor={ben.name[1:]}") == []
    hub.admin.get("lab-admin/audit?search=%00a%E2%80%8B").refused(400, "invalid_option")
    assert lab.activity()[-1].endswith(f"suspended the lab. Reason: Unpaid by {ben.name}")

    def rows(query):
        page = signed_in(hub, "admin").get(f"{hub.url}/hub/admin/labs?tab=audit&{query}")
        return re.findall(r'data-event="(\w+)"', page.text)

    assert rows(f"lab={lab.name}&search={part}") == ["lab_suspended", "member_set"]
    assert rows(f"actor={ben.name}&action=lab_created") == ["lab_created"]


def test_those_who_wait_are_in_the_report_apart_from_those_refused(ana, lab):
    lab.run("all", cpu=4)
    lab.launch("refused", cpu=1).expect(409)
    lab.wait("patient", cpu=2)
    ana.post(f"{lab.path}/jobs", {"name": "later", "command": ["true", "s3cret"], "cpu": 3})
    report = ana.get(f"{lab.path}/usage").expect(200).body
    demand = {
        key: [(each["code"], each["count"], each["largest_asked"]) for each in report[key]]
        for key in ("refused", "chose_to_wait")
    }
    assert demand == {"refused": [("lab_full", 1, 1)], "chose_to_wait": [("lab_full", 2, 3)]}
    assert [(each["model"], each["count"]) for each in report["still_waiting"]] == [("", 2)]
    assert report["waits"] == []
    assert lab.activity()[-1].endswith("It asked for 3 CPUs and 4 GiB of memory.")
    assert "s3cret" not in ana.get(f"{lab.path}/activity").text
    ana.post(f"{lab.path}/stop")


def test_a_locked_history_holds_up_no_launch_and_loses_nothing(hub, ana, lab):
    lab.activity()
    with closing(sqlite3.connect(hub.directory / "hub" / "labspawner.sqlite")) as database:
        database.execute("BEGIN EXCLUSIVE")
        lab.run("work")
        assert "history cannot be read" in ana.get(f"{lab.path}/activity").expect(503).message
    eventually(lambda: "launched" in ana.get(f"{lab.path}/activity").text)
