"""What Kubernetes holds for a lab, and what happens when someone else changes it."""

import re

import pytest
from kubernetes.utils import parse_quantity

from tests.rig.kube import HUB_NAMESPACE, Kube, bare_pod
from tests.rig.people import unique
from tests.rig.waiting import eventually

GUARDS = ["resourcequotas", "limitranges", "networkpolicies", "rolebindings"]


def quota(kube, lab):
    return kube.get("resourcequotas", lab.namespace, "labspawner")


def test_kubectl_shows_a_labs_state_and_budget(kube, lab):
    def status():
        return kube.get("labs", HUB_NAMESPACE, lab.name).get("status", {})

    eventually(lambda: status().get("state") == "ready")
    assert status()["budget"] == {"cpu": "4", "memory": "16Gi", "vram": "12Gi", "disk": "50Gi"}
    assert "ownerReferences" not in kube.get("namespaces", None, lab.namespace)["metadata"]


def test_the_quota_stops_what_bypasses_the_hub(kube, lab):
    def rejection(plural, body):
        def message():
            text = kube.call("POST", plural, lab.namespace, body=body).json().get("message", "")
            return None if "serviceaccount" in text else text or "accepted"

        return eventually(message)

    assert "exceeded quota" in rejection("pods", bare_pod("large", {"cpu": "8"}))
    vram = {"nvidia.com/gpu": "1", "nvidia.com/gpumem": "20000"}
    # HAMi's webhook reads the same quota, and answers before the API server does.
    assert re.search("exceed.* quota", rejection("pods", bare_pod("large", vram)))
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    claim = {"metadata": {"name": "fast"}, "spec": {**spec, "storageClassName": "premium"}}
    assert "exceeded quota" in rejection("persistentvolumeclaims", claim)


@pytest.mark.parametrize("plural", GUARDS)
def test_a_deleted_guard_is_put_back(kube, lab, plural):
    before = kube.get(plural, lab.namespace, "labspawner")["metadata"]["uid"]
    kube.delete(plural, lab.namespace, "labspawner")
    after = eventually(lambda: kube.get(plural, lab.namespace, "labspawner"))
    assert after["metadata"]["uid"] != before
    lab.until("ready")


@pytest.mark.parametrize(
    "edit",
    [
        {"spec": {"hard": {"requests.cpu": "400"}}},
        {"spec": {"hard": {"requests.storage": None}}},
        {"spec": {"hard": {"pods": "0"}}},
        {"metadata": {"labels": None}, "spec": {"hard": {"limits.cpu": "400"}}},
    ],
    ids=["raised", "key removed", "key added", "labels removed"],
)
def test_an_edited_quota_is_put_back(kube, lab, edit):
    before = quota(kube, lab)["spec"]
    assert kube.patch("resourcequotas", lab.namespace, "labspawner", edit)["spec"] != before
    eventually(lambda: quota(kube, lab)["spec"] == before)


def test_a_quota_that_kubernetes_respells_is_understood(kube, ana):
    lab = ana.create_lab(resources={"cpu": 4, "memory": "16Gi", "vram": 12000, "disk": "50Gi"})
    hard = quota(kube, lab)["spec"]["hard"]
    assert hard["requests.nvidia.com/gpumem"] == hard["limits.nvidia.com/gpumem"] == "12k"
    lab.run("work", gpus=1)
    assert lab.used["vram"] == lab.read()["budget"]["vram"] == 12000
    assert (
        parse_quantity(
            lab.pod()["spec"]["containers"][0]["resources"]["limits"]["nvidia.com/gpumem"]
        )
        == 12000
    )


def test_a_strangers_namespace_is_never_adopted_or_deleted(kube, ana):
    name = unique("lab")
    namespace = f"jupyterhub-lab-{name}"
    before = kube.create("namespaces", None, {"metadata": {"name": namespace}})
    assert (
        "belongs to someone else"
        in ana.post("labs", {"name": name}).refused(409, "name_taken").message
    )

    kube.apply_lab(name, size="S", members=[{"user": ana.name, "role": "owner"}])
    lab = ana.in_lab(name).until("failed")
    assert lab.read()["problem"]["code"] == "name_taken"
    lab.launch("work").refused(409, "lab_not_ready")
    ana.delete(f"{lab.path}?confirm={name}").expect(202)
    eventually(lambda: ana.get(lab.path).status == 404)
    assert kube.get("namespaces", None, namespace) == before
    assert kube.list("rolebindings", namespace) == []


def test_deleting_the_lab_object_keeps_the_files_and_the_name_until_it_is_restored(
    hub, ana, ben, lab
):
    lab.run("work")
    lab.stop("work")
    before, (claim,) = lab.read(), lab.claims()
    hub.kube.delete("labs", HUB_NAMESPACE, lab.name)
    eventually(lambda: ana.get(lab.path).status == 404)
    assert "restore" in ben.post("labs", {"name": lab.name}).refused(409, "name_taken").message
    ana.post(f"{lab.path}/restore").refused(403, "not_allowed")

    hub.admin.post(f"{lab.path}/restore").expect(201)
    assert lab.until("ready").read() == before
    assert lab.notebook("work")["state"] == "stopped"
    lab.run("work")
    assert [each["metadata"]["uid"] for each in lab.claims()] == [claim["metadata"]["uid"]]


def test_a_lab_object_with_an_error_fails_alone_and_can_be_mended(kube, ana, lab):
    before = quota(kube, lab)["spec"]
    kube.patch("labs", HUB_NAMESPACE, lab.name, {"spec": {"resources": {"memory": "lots"}}})
    assert "memory: “lots” is not a size" in lab.until("failed").read()["problem"]["message"]
    assert quota(kube, lab)["spec"] == before
    ana.create_lab()
    assert ana.patch(lab.path, {"size": "S"}).expect(200).body["state"] == "ready"


def test_pods_that_others_create_in_the_lab_are_counted_and_named(kube, lab):
    pod = bare_pod("pipeline", {"cpu": "3500m", "memory": "1Gi"})
    eventually(lambda: kube.call("POST", "pods", lab.namespace, body=pod).ok)
    eventually(lambda: lab.used["cpu"] == 3.5)
    assert "The pod pipeline holds 3.5 CPUs." in lab.launch("work").refused(409, "lab_full").message
    kube.delete("pods", lab.namespace, "pipeline")
    eventually(lambda: lab.used["cpu"] == 0)


def test_the_hubs_account_is_confined_to_its_labs(hub, lab):
    as_hub = Kube(hub.directory / "hub" / "kubeconfig")
    ours = {"labspawner.io/hub": HUB_NAMESPACE}
    role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole"}
    binding = {
        "metadata": {"name": "more"},
        "roleRef": {**role, "name": f"labspawner:{HUB_NAMESPACE}:lab"},
        "subjects": [{"kind": "ServiceAccount", "name": "hub", "namespace": HUB_NAMESPACE}],
    }
    attempts = {
        "read secrets": ("GET", "secrets", "kube-system"),
        "read a lab's secrets": ("GET", "secrets", lab.namespace),
        "unprefixed namespace": (
            "POST",
            "namespaces",
            None,
            None,
            {"metadata": {"name": "x", "labels": ours}},
        ),
        "unlabelled namespace": (
            "POST",
            "namespaces",
            None,
            None,
            {"metadata": {"name": "jupyterhub-lab-x"}},
        ),
        "adopt": ("PATCH", "namespaces", None, "kube-public", {"metadata": {"labels": ours}}),
        "delete unconfirmed": ("DELETE", "namespaces", None, lab.namespace),
        "bind elsewhere": ("POST", "rolebindings", "default", None, binding),
        "bind admin": (
            "POST",
            "rolebindings",
            lab.namespace,
            None,
            {**binding, "roleRef": {**role, "name": "admin"}},
        ),
        "pod elsewhere": ("POST", "pods", "default", None, bare_pod("x", {})),
    }
    statuses = {name: as_hub.call(*call).status_code for name, call in attempts.items()}
    assert {name: status for name, status in statuses.items() if status not in (403, 422)} == {}
    assert as_hub.call("POST", "rolebindings", lab.namespace, body=binding).ok
