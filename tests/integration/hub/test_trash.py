"""Deleting and restoring, against the real quota, admission policy and controllers."""

from tests.rig.kube import bare_pod
from tests.rig.waiting import eventually


def restore(client, item, **body):
    return client.post(f"lab-trash/{item['id']}/restore", body)


def test_a_volume_comes_back_beside_a_later_one_of_its_name(hub, ana, ben, lab):
    his = lab.share(ben)
    lab.create_volume("data", "40Gi").expect(201)
    lab.upload("data", "results", b"precious").expect(201)
    his.delete_volume("data").expect(204)
    assert lab.used["disk"] == 0
    lab.run("work", volumes=[{"name": "data", "size": "40Gi"}])
    claims = [each.get("persistentVolumeClaim", {}) for each in lab.pod()["spec"]["volumes"]]
    assert "data--2" in [each.get("claimName") for each in claims]
    assert lab.files("data").body["items"] == []

    (item,) = ana.get("lab-trash").expect(200).body["items"]
    assert (item["kind"], item["lab"], item["name"]) == ("volume", lab.name, "data")
    restore(ben, item).refused(409, "name_taken")
    restore(ben, item, name="old").refused(409, "lab_full")
    ana.patch(lab.path, {"size": "L", "anyway": True}).expect(200)
    restore(ben, item, name="old").expect(201)
    restore(ben, item, name="older").refused(404, "not_found")
    assert lab.files("old", "results").text == "precious"
    assert lab.activity()[-1] == (
        f"{ben.name} restored the volume old from the trash. Its name was data."
    )


def test_a_workspace_that_an_owner_restores_is_its_users_again(ana, ben, lab):
    his = lab.share(ben, "launcher")
    his.run("work")
    his.stop("work")
    name = lab.workspace(ben)["name"]
    his.upload(name, "diary", b"private").expect(201)
    removal = {"workspace": "delete", "confirm": "work"}
    ben.post(f"{his.notebook_path('work')}/remove", removal).expect(204)
    his.run("work")
    assert his.files(lab.workspace(ben)["name"]).body["items"] == []
    (item,) = ana.get("lab-trash").body["items"]
    fix = restore(ana, item).refused(409, "name_taken").fix("other_name")
    restore(ana, item, **fix["options"]).expect(201)
    lab.files(name).refused(403, "not_allowed")
    assert "It reuses work-2-workspace" in his.check(name="work-2").message
    assert his.files(name, "diary").text == "private"


def test_a_lab_comes_back_under_another_name_beside_its_successor(hub, kube, ana, ben, lab):
    his, namespace = lab.share(ben), lab.namespace
    lab.create_volume("data").expect(201)
    his.upload("data", "results", b"precious").expect(201)
    his.run("work")
    his.submit("later", "pass", not_before="2099-01-01").expect(202)
    limits = {"cpu": "1", "memory": "1Gi"}
    kube.create("pods", namespace, bare_pod("strangers", limits))
    ana.delete(f"{lab.path}?confirm={lab.name}").expect(202)
    (item,) = ana.get("lab-trash").body["items"]
    assert (item["kind"], item["name"], item["size"]) == ("lab", lab.name, 15360)
    ben.until_notice("an owner can restore it")
    eventually(lambda: ana.get(lab.path).status == 404)
    assert kube.list("pods", namespace) == kube.list("jobs", namespace) == []
    assert kube.call("POST", "pods", namespace, body=bare_pod("again", limits)).status_code == 403

    successor = hub.user().create_lab(lab.name)
    assert (successor.volumes(), successor.namespace != namespace) == ([], True)
    assert successor.client.get("lab-trash").body["items"] == []
    restore(successor.client, item, name="mine").refused(404, "not_found")
    successor.run("work")

    name = restore(ana, item).refused(409, "name_taken").fix("other_name")["options"]["name"]
    restore(ana, item, name=name).expect(201)
    back = ben.in_lab(name)
    assert (back.read()["state"], back.namespace) == ("ready", namespace)
    assert "It reuses work-workspace" in back.check(name="work").message
    back.run("work", volumes=[{"name": "data"}])
    assert back.files("data", "results").text == "precious"
    assert not any("can restore it" in each["message"] for each in ben.notices())


def test_an_admin_sees_the_trashs_size_and_empties_it(hub, kube, ana, lab):
    before = hub.admin.get("lab-admin/trash").expect(200).body
    other = ana.create_lab()
    namespace = other.namespace
    lab.create_volume("data", "3Gi").expect(201)
    lab.upload("data", "f", b"x").expect(201)
    folder = lab.folder_of("data")
    lab.delete_volume("data").expect(204)
    ana.delete(f"{other.path}?confirm={other.name}").expect(202)
    now = hub.admin.get("lab-admin/trash").body
    assert (now["count"] - before["count"], now["size"] - before["size"]) == (2, 3072)
    hub.admin.delete(f"lab-admin/trash?confirm={now['count']}").expect(200)
    assert hub.admin.get("lab-trash").body["items"] == []
    eventually(lambda: not (folder.exists() or kube.get("namespaces", None, namespace)))
