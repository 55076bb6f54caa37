import json

import pytest

from tests.rig.people import unique
from tests.rig.waiting import eventually, in_seconds


def test_a_link_lets_people_join_until_it_expires_or_is_revoked(hub, ana, ben, lab):
    def invite(**body):
        return ana.post(f"{lab.path}/invitations", body)

    def join(person, invitation):
        return person.post(f"{lab.path}/join", {"code": invitation["code"]})

    invite(role="owner").refused(400, "invalid_option")
    lasting, expired = invite().expect(201).body, invite(expires=in_seconds(-1)).expect(201).body
    assert join(ben, lasting).expect(200).body["role"] == "launcher"
    assert join(ana, lasting).body["role"] == "owner"
    ana.delete(f"{lab.path}/invitations/{lasting['id']}").expect(204)
    assert ana.get(f"{lab.path}/invitations").body["items"] == []
    for invitation in (lasting, expired):
        join(hub.user(), invitation).refused(404, "not_found")
    assert f"{ben.name} joined by a link, with the role launcher." in lab.activity()
    assert lasting["code"] not in hub.hub_log + hub.kubectl("get", "labs", "-A", "-o", "yaml")


def test_defaults_fill_in_only_what_is_left_open_and_are_not_saved(lab):
    lab.put("defaults", profile="nope").refused(400, "invalid_option")
    lab.put("defaults", volumes=[{"name": "nope"}]).refused(400, "invalid_option")
    lab.create_volume("data").expect(201)
    lab.put(
        "defaults", profile="custom", image="large", vram="1Gi", volumes=[{"name": "data"}]
    ).expect(200)
    unlisted = {"profile": "custom", "image--unlisted-choice": "mine:1"}
    assert "Only an administrator" in lab.put("defaults", **unlisted).expect(400).message
    assert lab.check(profile="trainer", vram=None).body["asked"]["vram"] == 1024
    assert lab.check(gpus=1).body["asked"]["vram"] == 1024
    assert lab.check(profile="plain").body["asked"]["cpu"] == 1
    lab.delete_volume("data").expect(204)
    assert lab.run("work", memory="1Gi")["options"] == {"lab": lab.name, "memory": "1Gi"}
    assert (lab.pod()["spec"]["containers"][0]["image"], lab.used["vram"]) == ("large", 0)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("lab,user,role\nNEW,ben,editor\nNEW,carla,boss", "Row 3: role: It must be one of"),
        ("lab,user,role\nNEW,ben,editor\nNEW,BEN,viewer", "Row 3: user: “ben” is listed twice"),
        ("lab,user\nNEW,ben\nOLD,a/b", "Row 3: user: “a/b” cannot be"),
        ("lab,user,role\nNEW,ben,\nOLD,ANA,viewer", "with no owner"),
        ("lab,user,ends\nNEW,ben,2020-01-31", "Row 2: ends: It is in the past"),
        ("lab,user,size\nNEW,ben,s\nOLD,ben,huge", "There is no size"),
    ],
)
def test_a_bad_file_applies_nothing(ana, lab, text, words):
    new = unique("new")
    text = text.replace("NEW", new).replace("OLD", lab.name).replace("ANA", ana.name)
    assert words in ana.post("lab-roster", {"text": text}).expect(400, 403).message
    ana.get(f"labs/{new}").expect(404)
    assert lab.roles() == {ana.name: "owner"}


def test_a_busy_cluster_does_not_block_a_file_and_a_strangers_lab_does(ana, ben, lab):
    name, resources = unique("big"), {"cpu": 1, "memory": "1Gi", "vram": "100Ti", "disk": "1Gi"}
    ana.post("labs", {"name": name, "resources": resources}).refused(409, "cluster_full")
    ana.post(
        "lab-roster", {"text": json.dumps({"labs": [{"name": name, "resources": resources}]})}
    ).expect(200)
    assert ana.in_lab(name).read()["budget"]["vram"] == 100 * 2**20
    ben.post("lab-roster", {"text": ben.name, "lab": lab.name}).refused(409, "name_taken")


def test_a_membership_that_ends_stops_its_work_and_keeps_its_entry(ana, ben, lab):
    lab.put(f"members/{ana.name}", role="owner", ends="2099-01-01").refused(400, "invalid_option")
    his = lab.share(ben)
    his.run("work")
    lab.put(f"members/{ben.name}", role="editor", ends=in_seconds(0)).expect(200)
    ben.until_notice("Your membership has ended.")
    his.until_notebook("work", "stopped")
    his.launch("work").refused(403, "not_allowed")
    assert (lab.roles()[ben.name], len(lab.claims())) == ("editor", 1)


def test_an_end_that_an_admin_set_is_not_put_off_by_an_owner(hub, lab):
    assert lab.as_(hub.admin).put("end", ends="2098-06-30").body["ends"] == "2098-06-30T23:59:59Z"
    lab.put("end", ends="2099-01-01").refused(403, "not_allowed")
    lab.put("end", ends="2020-01-01").refused(400, "invalid_option")
    lab.put("end").refused(403, "not_allowed")
    lab.put("end", ends="2097-01-01").expect(200)


def test_a_boost_lapses_without_stopping_what_runs(hub, ana, lab):
    admins = lab.as_(hub.admin)
    assert (
        admins.put("boost", size="L", priority=5, until="2099-01-01")
        .expect(200)
        .body["budget"]["cpu"]
        == 8
    )
    lab.run("work", cpu=8)
    admins.put("boost", size="L", until=in_seconds(1)).expect(200)
    ana.until_notice("boost has lapsed")
    assert (lab.until("ready").read()["budget"]["cpu"], lab.notebook("work")["state"]) == (
        4,
        "running",
    )
    lab.launch("more").refused(409, "lab_full")


def test_a_resize_by_the_command_during_a_boost_does_not_keep_the_boost(hub, ana, lab):
    lab.as_(hub.admin).put("boost", size="L", until="2099-01-01").expect(200)
    assert hub.command(ana, "labs", "resize", lab.name, "--disk", "500Gi").returncode == 0
    budget = hub.admin.delete(f"{lab.path}/boost").expect(200).body["budget"]
    assert (budget["cpu"], budget["disk"]) == (4, 500 * 1024)


def test_abandoned_labs_and_volumes_are_listed_and_deleted_once_confirmed(hub, ana, lab):
    def age(plural, namespace, name):
        hub.kube.patch(
            plural,
            namespace,
            name,
            {"metadata": {"annotations": {"labspawner.io/last-used": "2020-01-01"}}},
        )

    def listed():
        items = hub.admin.get("lab-admin/abandoned").body["items"]
        return [
            {"lab": each["lab"], "volume": each["volume"]}
            for each in items
            if ana.name in each["people"]
        ]

    idle = ana.create_lab()
    for name, size in (("small", "1Gi"), ("large", "9Gi"), ("needed", "5Gi")):
        lab.create_volume(name, size).expect(201)
        age("persistentvolumeclaims", lab.namespace, name)
    age("namespaces", None, idle.namespace)
    earlier = eventually(lambda: len(listed()) == 4 and listed())
    assert [each["volume"] for each in earlier] == ["large", "needed", "small", None]

    lab.run("work", volumes=[{"name": "needed"}])
    eventually(
        lambda: (
            "2020"
            not in str(
                hub.kube.get("persistentvolumeclaims", lab.namespace, "needed")["metadata"][
                    "annotations"
                ].get("labspawner.io/last-used")
            )
        )
    )
    lab.stop("work")
    hub.admin.post("lab-admin/abandoned", {"items": earlier, "confirm": "4"}).refused(
        409, "volume_busy"
    )
    hub.admin.post("lab-admin/abandoned", {"items": listed(), "confirm": "4"}).refused(
        400, "invalid_option"
    )
    hub.admin.post("lab-admin/abandoned", {"items": listed(), "confirm": "3"}).expect(202)
    assert [each["name"] for each in lab.volumes() if each["kind"] == "data"] == ["needed"]
    eventually(lambda: ana.get(idle.path).status == 404)


def test_the_command_lists_the_columns_and_tells_how_it_read_the_file(hub, ana, ben, lab):
    def apply(*flags):
        text = f"Name,Kennung\nTotal,\nBen,{ben.name}\nMaya,maya-to-come"
        return hub.command(ana, "apply", "-", "--lab", lab.name, *flags, input=text)

    unclear = apply()
    assert unclear.returncode == 1
    assert unclear.stderr.splitlines()[1:] == ["  --column Name", "  --column Kennung"]
    done = apply("--column", "Kennung")
    assert "Row 2 has no user name, and is skipped: “Total”" in done.stderr
    assert done.stderr.endswith("may yet sign in with it: maya-to-come.\n")
    assert lab.roles().keys() == {ana.name, ben.name, "maya-to-come"}
