"""`labspawner doctor`, on a sound installation and on one that is broken link by link."""

import json
import subprocess
from contextlib import contextmanager

import pytest

from labspawner.sandbox.description import Gpus, NodeGroup
from labspawner.sandbox.simulated.nodes import node_manifest
from tests.rig.kube import HUB_NAMESPACE
from tests.rig.sandbox import COMMAND
from tests.rig.waiting import eventually


def doctor(kubeconfig, *flags):
    return subprocess.run(
        [*COMMAND, "doctor", "--kubeconfig", kubeconfig, *flags], capture_output=True, text=True
    )


def findings(hub, status, *flags):
    return [each for each in hub.doctor(*flags) if each["status"] == status]


@contextmanager
def without(kube, plural, namespace, name):
    item = kube.get(plural, namespace, name)
    kube.delete(plural, namespace, name)
    try:
        yield
    finally:
        kube.create(plural, namespace, {**item, "metadata": {"name": name}})


def test_a_sound_installation_passes_and_its_one_sick_card_is_named(hub):
    eventually(lambda: findings(hub, "failed") == [], lambda: findings(hub, "failed"))
    assert [each["message"] for each in findings(hub, "warning")] == [
        "These nodes have an unhealthy card: whole."
    ]
    assert (
        "4 of NVIDIA A30 MIG 1g.6gb, 5952 MiB each (mig)."
        in doctor(hub.report["kubeconfig"]).stdout
    )


def test_manifests_from_before_the_lease_are_found(hub):
    def set_rules(rules):
        hub.kubectl("patch", *role, "--type=merge", "--patch", json.dumps({"rules": rules}))

    role = ("role", "labspawner", "--namespace", HUB_NAMESPACE)
    rules = json.loads(hub.kubectl("get", *role, "-o", "json"))["rules"]
    set_rules([each for each in rules if "leases" not in each["resources"]])
    try:
        (found,) = [each for each in hub.failures() if each["check"] == "rights"]
    finally:
        set_rules(rules)
    assert found["message"].endswith("cannot create leases, get leases, patch leases.")
    assert "labspawner manifests" in found["remedy"]


def test_each_broken_link_is_found_with_its_remedy(hub, kube):
    bare = NodeGroup(
        name="bare", cpu=1, memory="1Gi", gpus=Gpus(kind="unlabelled", model="X", vram="8Gi")
    )
    no_plugin = NodeGroup(
        name="silent", cpu=1, memory="1Gi", labels={"nvidia.com/gpu.present": "true"}
    )
    for group in (bare, no_plugin):
        kube.create("nodes", None, node_manifest(group.name, group))
    kube.create("runtimeclasses", None, {"metadata": {"name": "nvidia"}, "handler": "nvidia"})
    with (
        without(kube, "leases", "kube-system", "hami-scheduler"),
        without(kube, "clusterroles", None, "labspawner:jupyterhub:lab"),
        without(kube, "validatingadmissionpolicybindings", None, "labspawner.jupyterhub"),
    ):
        failed = {each["check"]: each["remedy"] for each in findings(hub, "failed")}
        warned = [each["check"] for each in findings(hub, "warning")]
    for plural, name in (("nodes", "bare"), ("nodes", "silent"), ("runtimeclasses", "nvidia")):
        kube.delete(plural, None, name)
    assert failed.keys() == {"rights", "policy", "device-plugin", "gpu-labels", "gpu-scheduler"}
    assert failed["rights"] == "labspawner manifests --namespace jupyterhub | kubectl apply -f -"
    assert (
        "c.Labs.gpu_nodes = [{'labels': {'kubernetes.io/hostname': 'bare'}" in failed["gpu-labels"]
    )
    assert "runtime-class" in warned


def test_the_hubs_own_settings_are_checked_and_its_password_is_never_shown(hub, lab):
    wrong = """
c.Labs.no_lab = "on"
c.Labs.storage_classes = ["typo"]
c.Labs.gpu_runtime_class = "absent"
c.Labs.prometheus_url = "{}/hub/api"
""".format(hub.url.replace("//", "//user:hunter2@"))
    with hub.configured(wrong):
        eventually(lambda: "answers with status" in str(findings(hub, "failed")))
        assert {each["check"] for each in findings(hub, "failed")} == {
            "storage",
            "runtime-class",
            "exporter",
        }
        assert "no-lab" in [each["check"] for each in findings(hub, "warning")]
        assert "hunter2" not in hub.hub_log + str(hub.kube.list("configmaps", "jupyterhub"))


def test_a_namespace_with_no_hub_and_a_missing_kubeconfig_fail_in_words(hub, tmp_path):
    assert {each["check"] for each in findings(hub, "failed", "-n", "default")} >= {"hub", "rights"}
    done = doctor(tmp_path / "absent")
    assert (done.returncode, "no usable kubeconfig" in done.stdout) == (1, True)
    assert "Traceback" not in done.stderr


@pytest.mark.long
def test_the_gpu_test_runs_a_pod_on_each_kind_and_reads_its_result(hub, kube):
    # The pool's kind would wait for a node.
    with hub.configured("c.Labs.autoscaled_pools = {}"):
        eventually(lambda: "cloud" not in str(kube.list("configmaps", "jupyterhub")))
        passed = findings(hub, "ok", "--gpu-test", "--gpu-test-image", "passes")
        assert sum(each["message"].endswith("CUDA works.") for each in passed) == 12
        # The probe itself runs, and finds that the cards are only simulated.
        said = [each["message"] for each in findings(hub, "failed", "--gpu-test")]
        assert len(said) == 12
        assert all("no NVIDIA driver" in each or "cuInit failed" in each for each in said)
    assert kube.list("pods", "jupyterhub") == []
