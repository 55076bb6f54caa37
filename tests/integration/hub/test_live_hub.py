"""Adding labs to a hub that is in use, taking them away again, and sharing a cluster."""

import pytest

from tests.rig.kube import Kube, bare_pod
from tests.rig.other_hub import WITH_LABS, OtherHub
from tests.rig.people import unique
from tests.rig.waiting import eventually


@pytest.fixture
def namespace():
    return unique("hub")


@pytest.fixture
def other(hub, tmp_path, namespace):
    with OtherHub(hub, tmp_path, namespace) as other:
        yield other
    hub.kubectl(
        "delete", "namespaces", "--selector", f"labspawner.io/hub={namespace}", "--wait=false"
    )
    hub.kubectl("delete", "namespace", namespace, "--wait=false")


def uids(items):
    return sorted(
        item["metadata"]["uid"] for item in items if "deletionTimestamp" not in item["metadata"]
    )


def test_switching_to_labs_upgrading_and_switching_back_lose_nothing(hub, other, namespace):
    def at_home(plural):
        return uids(hub.kube.list(plural, namespace))

    other.start()
    ana = other.user("ana")
    ana.hub_start("").expect(202)
    ana.until_server_ready("")
    pods, homes = at_home("pods"), at_home("persistentvolumeclaims")

    hub.apply_manifests("--namespace", namespace)
    other.start(WITH_LABS)
    ana.until_server_ready("")
    assert at_home("pods") == pods
    ana.hub_stop("")
    ana.hub_start("").expect(202)
    ana.until_server_ready("")
    (pod,), (home,) = (
        hub.kube.list(plural, namespace) for plural in ("pods", "persistentvolumeclaims")
    )
    assert [home["metadata"]["uid"]] == homes
    assert (
        pod["spec"]["volumes"][0]["persistentVolumeClaim"]["claimName"] == home["metadata"]["name"]
    )
    ana.hub_stop("")

    lab = ana.create_lab()
    lab.create_volume("data").expect(201)
    for name in ("-", "work"):
        lab.run(name, volumes=[{"name": "data"}])
    where, running, claims = lab.namespace, uids(lab.pods()), uids(lab.claims())

    # As an upgrade that changes what a lab's namespace should hold.
    hub.apply_manifests("--namespace", namespace)
    other.start(
        f"{WITH_LABS}; c.Labs.sidecar_defaults = {{'cpu': 0.2}}; c.Labs.pod_security = 'baseline'"
    )
    eventually(lambda: "200m" in str(hub.kube.list("limitranges", where)))
    ana.until_server_ready("work")
    assert uids(lab.pods()) == running
    for name in ("-", "work"):
        lab.stop(name)

    other.start()
    ana.hub_start("").expect(202)
    ana.until_server_ready("")
    assert at_home("persistentvolumeclaims") == homes
    ana.hub_stop("work", remove=True)
    ana.hub_stop("")
    other.admin.delete("users/ana").expect(204)
    assert uids(hub.kube.list("persistentvolumeclaims", where)) == claims


@pytest.mark.long
def test_after_a_reinstall_labs_members_and_volumes_are_found_again(hub, other, namespace):
    hub.apply_manifests("--namespace", namespace)
    other.start(WITH_LABS)
    kept, lost = (other.user("ana").create_lab(name) for name in ("kept", "lost"))
    for lab in (kept, lost):
        lab.share(other.user("ben")).run(lab.name)
        lab.cancel(lab.name, "ben").expect(202)
    before = {lab.name: (lab.read()["members"], uids(lab.claims())) for lab in (kept, lost)}

    other.stop()
    for database in other.folder.glob("*.sqlite"):
        database.unlink()
    hub.kube.delete("labs", namespace, "lost")
    other.start(WITH_LABS)
    other.admin.post("labs/lost/restore").expect(201)
    for name, (members, claims) in before.items():
        lab = other.user("ben").in_lab(name).until("ready")
        lab.run(name)
        assert (lab.read()["members"], uids(lab.claims())) == (members, claims)


def test_two_hubs_have_labs_of_one_name_and_neither_can_touch_the_others(
    hub, other, namespace, ana, lab
):
    hub.apply_manifests("--namespace", namespace)
    other.start(WITH_LABS)
    theirs = other.user(ana.name).create_lab(lab.name)
    lab.run("work", cpu=2)
    theirs.run("work")
    assert (lab.used["cpu"], theirs.used["cpu"]) == (2, 1)

    ours, pod = lab.namespace, lab.pod()["metadata"]["name"]
    role = {
        "apiGroup": "rbac.authorization.k8s.io",
        "kind": "ClusterRole",
        "name": f"labspawner:{namespace}:lab",
    }
    subjects = [{"kind": "ServiceAccount", "name": "hub", "namespace": namespace}]
    relabel = {"metadata": {"labels": {"labspawner.io/hub": namespace}}}
    attempts = [
        ("PATCH", "namespaces", None, ours, relabel),
        (
            "PATCH",
            "namespaces",
            None,
            theirs.namespace,
            {"metadata": {"labels": {"labspawner.io/hub": "jupyterhub"}}},
        ),
        ("DELETE", "namespaces", None, ours),
        ("DELETE", "namespaces", None, "kube-node-lease"),
        (
            "POST",
            "rolebindings",
            ours,
            None,
            {"metadata": {"name": "x"}, "roleRef": role, "subjects": subjects},
        ),
        ("DELETE", "rolebindings", ours, "labspawner"),
        ("POST", "pods", ours, None, bare_pod("x", {})),
        ("DELETE", "pods", ours, pod),
        ("GET", "secrets", "jupyterhub"),
        ("DELETE", "labs", "jupyterhub", lab.name),
    ]
    as_other = Kube(other.kubeconfig)
    assert [each for each in attempts if as_other.call(*each).status_code not in (403, 422)] == []

    theirs.client.delete(f"{theirs.path}?confirm={lab.name}").expect(202)
    eventually(lambda: theirs.client.get(theirs.path).status == 404)
    assert lab.notebook("work")["state"] == "running"
