"""Who did what, as the lab's members and the admins read it."""

import sqlite3
from contextlib import closing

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
    assert lab.activity() == [
        f"{a} created the lab at size M.",
        f"{a} gave {b} the role editor.",
        f"{b} created the volume data, of 5 GiB.",
        f"{b} launched the notebook train.",
        f"{a} was refused. Lab {lab.name} has 0 of its 4 CPUs free and this notebook needs 1 CPU.",
        f"{a} stopped {b}'s notebook train.",
        f"{a} resized the lab to size L.",
        f"{a} launched the notebook work.",
        f"{a} stopped the notebook work.",
        f"The hub deleted {a}'s notebook work.",
        f"{a} removed {b}.",
    ]


def test_the_audit_outlives_a_lab_and_its_successor_sees_none_of_it(hub, ana, ben, lab):
    ana.delete(f"{lab.path}?confirm={lab.name}").expect(202)
    eventually(lambda: ana.get(lab.path).status == 404)
    assert ben.create_lab(lab.name).activity() == [f"{ben.name} created the lab at size M."]
    events = hub.admin.get(f"lab-admin/audit?lab={lab.name}&actor={ana.name}").body["items"]
    assert [event["action"] for event in events] == ["lab_deleted", "lab_created"]
    hub.admin.get("lab-admin/audit?action=' OR 1=1").refused(400, "invalid_option")


def test_a_locked_history_holds_up_no_launch_and_loses_nothing(hub, ana, lab):
    lab.activity()
    with closing(sqlite3.connect(hub.directory / "hub" / "labspawner.sqlite")) as database:
        database.execute("BEGIN EXCLUSIVE")
        lab.run("work")
        assert "history cannot be read" in ana.get(f"{lab.path}/activity").expect(503).message
    eventually(lambda: "launched" in ana.get(f"{lab.path}/activity").text)
