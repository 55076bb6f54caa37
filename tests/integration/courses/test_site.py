"""The site's own storage and nodes."""

import os

from tests.rig.kube import HUB_NAMESPACE, Kube
from tests.rig.waiting import eventually, in_seconds

WRITES = """
for path in ("/home/jovyan/a", "/scratch/a", "/public/a"):
    try:
        open(path, "w").close()
    except OSError as error:
        print(path, error.strerror)
"""


def test_site_storage_is_mounted_where_it_is_declared_and_no_name_leaves_its_folder(hub, ana, lab):
    on_site = ana.create_lab("on-site")
    his = on_site.share(hub.user("..\\{lab}"))
    his.submit("writes", WRITES).expect(202)
    his.until_job("writes", "succeeded")
    assert his.log("writes") == "/public/a Read-only file system\n"
    nas = hub.directory / "volumes" / "site" / "nas"
    written = sorted(str(path.relative_to(nas)) for path in nas.rglob("a"))
    assert written == ["homes/%2E.%5C%7Blab%7D/a", "scratch/on-site/%2E.%5C%7Blab%7D/a"]

    on_site.run("work", profile="campus")
    (spec,) = [pod["spec"] for pod in on_site.pods() if pod["status"]["phase"] == "Running"]
    assert (
        spec["containers"][0]["securityContext"]["runAsUser"],
        spec["securityContext"]["supplementalGroups"],
    ) == (4242, [77])
    assert ("fsGroup" in spec["securityContext"], on_site.claims()) == (False, [])
    on_site.check(volumes=[{"name": "x", "size": "1Gi", "mount_path": "/scratch/x"}]).refused(
        400, "invalid_option"
    )
    lab.run("other")
    assert "nas" not in str(lab.pod()["spec"]["volumes"])


def test_a_home_is_copied_whole_and_overwrites_nothing(hub, ana, lab):
    def copy():
        ana.post(f"{lab.path}/home-copy", {"notebook": "work"}).expect(202)
        eventually(lambda: lab.workspace()["copy"]["state"] != "copying")
        return lab.workspace()["copy"]

    ana.post(f"{lab.path}/home-copy").refused(404, "not_found")
    ana.hub_start("").expect(202)
    ana.until_server_ready("")
    (claim,) = [
        each
        for each in hub.kube.list("persistentvolumeclaims", HUB_NAMESPACE)
        if ana.name in each["metadata"]["name"]
    ]
    home, data = hub.directory / "volumes" / claim["spec"]["volumeName"], os.urandom(3_000_000)
    (home / ".ssh").mkdir(0o700, parents=True)
    (home / ".ssh" / "key").write_bytes(data)
    (home / "año\n1.txt").write_text("old")
    (home / "link").symlink_to("/etc")

    assert copy() == {
        "state": "done",
        "percent": 100,
        "message": "The home was copied whole: 2 files, checked against the originals.",
    }
    there = lab.folder_of(lab.workspace()["name"])
    assert ((there / ".ssh" / "key").read_bytes(), (there / ".ssh").stat().st_mode & 0o777) == (
        data,
        0o700,
    )
    assert str((there / "link").readlink()) == "/etc"
    (there / "año\n1.txt").write_text("new")
    assert copy()["state"] == "done"
    assert {path.name: path.read_text() for path in there.glob("a*")} == {
        "año\n1.txt": "new",
        "año\n1.txt.from-home": "old",
    }
    assert (len(list(there.iterdir())), lab.pods()) == (4, [])
    lab.run("work")


def test_a_node_cordoned_by_hand_is_shown_and_announced(hub, ana, lab):
    lab.run("work")
    node = lab.pod()["spec"]["nodeName"]
    hub.kubectl("cordon", node)
    try:
        ana.until_notice("work: Its node is being taken out of service")
        assert [
            each["name"]
            for each in hub.admin.get("lab-admin/capacity").body["nodes"]
            if each["cordoned"]
        ] == [node]
    finally:
        hub.kubectl("uncordon", node)


def test_the_right_to_cordon_is_opt_in_and_changes_nothing_else(hub, ana):
    def is_cordoned_in_maintenance():
        hub.admin.put(path, {"deadline": "2099-01-01"}).expect(200)
        try:
            return hub.kube.get("nodes", None, "rtx-5")["spec"].get("unschedulable", False)
        finally:
            hub.admin.delete(path).expect(204)

    path = "lab-admin/nodes/rtx-5/maintenance"
    assert not is_cordoned_in_maintenance()
    hub.apply_manifests("--cordon-nodes")
    try:
        eventually(is_cordoned_in_maintenance)
        assert "unschedulable" not in hub.kube.get("nodes", None, "rtx-5")["spec"]
        as_the_hub = Kube(hub.directory / "hub" / "kubeconfig")
        for change in (
            {"metadata": {"labels": {"a": "b"}}},
            {"spec": {"taints": [{"key": "a", "effect": "NoExecute"}]}},
        ):
            assert (
                "only whether it is cordoned"
                in as_the_hub.call("PATCH", "nodes", None, "rtx-5", change).text
            )
    finally:
        hub.apply_manifests()


def test_maintenance_also_empties_a_node_of_servers_outside_labs(hub, ana):
    def node():
        (pod,) = [
            each
            for each in hub.kube.list("pods", HUB_NAMESPACE)
            if ana.name in each["metadata"]["name"]
        ]
        return pod["spec"]

    ana.hub_start("").expect(202)
    ana.until_server_ready("")
    first = node()["nodeName"]
    hub.admin.put(f"lab-admin/nodes/{first}/maintenance", {"deadline": in_seconds(0)}).expect(200)
    try:
        ana.until_notice("default was stopped. Its node went into maintenance.")
        ana.hub_start("").expect(202)
        ana.until_server_ready("")
        assert (first in str(node()["affinity"]), node()["nodeName"] == first) == (True, False)
    finally:
        hub.admin.delete(f"lab-admin/nodes/{first}/maintenance")
