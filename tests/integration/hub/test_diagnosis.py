"""Pods that cannot start, that start slowly, and that die."""

import pytest

from tests.rig.kube import bare_pod
from tests.rig.people import unique
from tests.rig.waiting import eventually

OUT_OF_MEMORY = {"terminated": {"exitCode": 137, "reason": "OOMKilled"}}


def image(name):
    return {"profile": "custom", "image--unlisted-choice": name}


def main_container(**status):
    return [
        {
            "name": "notebook",
            "image": "plain",
            "imageID": "",
            "ready": False,
            "restartCount": 1,
            **status,
        }
    ]


@pytest.mark.parametrize(
    ("options", "code", "words", "details"),
    [
        (
            {"profile": "crowded"},
            "unschedulable",
            "the example.com/licence free",
            "Insufficient example.com",
        ),
        ({"profile": "secret-variable"}, "missing_secret", "“s3”", "CreateContainerConfigError"),
        ({"profile": "secret-file"}, "missing_secret", "“s3”", "MountVolume.SetUp"),
        (image("crashes:1"), "crashed", "exit code 1", "ModuleNotFoundError"),
        (image("greedy:1"), "out_of_memory", "its limit was 4 GiB", "OOMKilled"),
    ],
)
def test_a_hopeless_start_is_failed_freed_and_explained(ben, lab, options, code, words, details):
    lab.launch("work", gpus=1, **options).expect(202)
    problem = lab.until_notebook("work", "stopped")["problem"]
    assert (problem["code"], lab.read()["problem"]["code"]) == (code, code)
    assert words in problem["message"]
    assert details in problem["details"]
    assert details not in problem["message"]
    assert (lab.pods(), lab.used["vram"]) == ([], 0)
    assert lab.share(ben).notebooks()[0]["problem"]["details"] == ""


def test_a_missing_claim_is_refused_at_once(lab):
    answer = lab.launch("work", profile="static-claim").refused(400, "invalid_option")
    assert "needs a volume named “nfs”" in answer.message
    lab.create_volume("nfs").expect(201)
    lab.run("work", profile="static-claim")


def test_a_queued_pod_is_told_so(hub, lab):
    lab.launch("work", profile="queued").expect(202)
    lab.until_told("work", "Queued.")
    hub.kube.patch(
        "pods", lab.namespace, lab.pod()["metadata"]["name"], {"spec": {"schedulingGates": None}}
    )
    lab.until_notebook("work", "running")


def test_an_image_pull_outlasts_the_start_timeout(lab):
    lab.launch("pulling", profile="hurried-pull").expect(202)
    lab.until_told("pulling", "Fetching the image.")
    lab.launch("hung", profile="hurried-hang").expect(202)
    assert lab.until_notebook("hung", "stopped")["problem"]["code"] == "timeout"
    assert lab.notebook("pulling")["state"] == "starting"


def test_a_card_that_is_taken_after_admission_is_the_clusters_fault(hub, ana):
    lab = ana.create_lab(size="XL")
    lab.launch("work", profile="queued", gpus=3, vram="20Gi").expect(202)  # Only rtx-2 has three.
    name, pod = unique("outsider"), eventually(lab.pods)[0]
    hub.kube.create("pods", "default", bare_pod(name, {"nvidia.com/gpu": "3"}))
    eventually(lambda: "nodeName" in hub.kube.get("pods", "default", name)["spec"])
    hub.kube.patch(
        "pods", lab.namespace, pod["metadata"]["name"], {"spec": {"schedulingGates": None}}
    )
    problem = lab.until_notebook("work", "stopped")["problem"]
    hub.kube.delete("pods", "default", name)
    assert problem["message"].startswith("The cluster, not your lab, is full: no card is free")


def test_a_device_plugins_rejection(kube, lab):
    lab.launch("work", profile="slow", gpus=1).expect(202)
    lab.until_told("work", "Fetching the image.")
    kube.set_status(
        lab.pod(), phase="Failed", reason="UnexpectedAdmissionError", message="Allocate failed"
    )
    assert lab.until_notebook("work", "stopped")["problem"]["code"] == "gpu_rejected"
    assert lab.pods() == []


@pytest.mark.parametrize(
    "status",
    [
        {"state": OUT_OF_MEMORY},
        {"state": {"waiting": {"reason": "CrashLoopBackOff"}}, "lastState": OUT_OF_MEMORY},
    ],
    ids=["in state", "only in lastState"],
)
def test_out_of_memory_gives_its_limit_and_a_larger_start_after_the_pod_is_gone(kube, lab, status):
    lab.run("work", memory="10Gi")
    kube.set_status(lab.pod(), containerStatuses=main_container(**status))
    problem = lab.until_notebook("work", "stopped")["problem"]
    assert (lab.pods(), problem["code"]) == ([], "out_of_memory")
    assert "its limit was 10 GiB" in problem["message"]
    assert problem["fixes"][0]["label"] == "Start with 16 GiB of memory"
    lab.take("work", problem["fixes"][0])
    assert lab.used["memory"] == 16384


def test_a_notebook_that_was_restarted_in_place_runs_on_and_says_why(kube, lab):
    lab.run("work")
    restarted = main_container(state={"running": {}}, lastState=OUT_OF_MEMORY, ready=True)
    kube.set_status(lab.pod(), containerStatuses=restarted)
    problem = eventually(lambda: lab.notebook("work")["problem"])
    assert (lab.notebook("work")["state"], problem["fixes"][0]["label"]) == (
        "running",
        "Restart with 8 GiB of memory",
    )
    assert lab.stop("work")["problem"]["code"] == "out_of_memory"


def test_an_eviction_by_the_kubelet_is_remembered_across_a_restart(hub, lab):
    lab.run("work")
    said = "The node was low on resource: ephemeral-storage. "
    hub.kube.set_status(lab.pod(), phase="Failed", reason="Evicted", message=said)
    lab.until_notebook("work", "stopped")
    hub.restart_hub()
    problem = lab.notebook("work")["problem"]
    assert (problem["code"], problem["details"]) == ("evicted", f"Evicted: {said.strip()}")
    assert "not in /tmp" in problem["message"]


def test_a_drain_is_told_from_a_deletion(kube, lab):
    lab.run("work")
    name = lab.pod()["metadata"]["name"]
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
    assert kube.call("POST", "pods", lab.namespace, f"{name}/eviction", eviction).ok
    assert "node was being emptied" in lab.until_notebook("work", "stopped")["problem"]["message"]


def test_a_silent_node_is_shown_and_its_loss_ends_the_notebook(kube, lab):
    def set_ready(status):
        conditions = [{"type": "Ready", "status": status}]
        kube.patch(
            "nodes",
            None,
            f"{pod['spec']['nodeName']}/status",
            {"status": {"conditions": conditions}},
        )

    lab.run("work", gpus=1)
    pod = lab.pod()
    set_ready("Unknown")
    try:
        assert eventually(lambda: lab.notebook("work")["problem"])["code"] == "node_silent"
        assert (lab.notebook("work")["state"], lab.used["vram"]) == ("running", 12288)
        given_up = {
            "type": "DisruptionTarget",
            "status": "True",
            "reason": "DeletionByTaintManager",
        }
        kube.set_status(pod, conditions=[given_up])
        kube.call("DELETE", "pods", lab.namespace, pod["metadata"]["name"])
        assert lab.until_notebook("work", "stopped")["problem"]["code"] == "node_lost"
    finally:
        set_ready("True")


def test_a_full_workspace_says_so_and_is_grown_in_one_click(lab):
    lab.launch("work", **image("no-space:1")).expect(202)
    problem = lab.until_notebook("work", "stopped")["problem"]
    assert problem["message"].startswith("Its workspace is full")
    (fix,) = problem["fixes"]
    assert fix["label"] == "Grow the workspace to 15 GiB and start"
    lab.run("work", **fix["options"] | image("roomy:1"))
    assert lab.used["disk"] == 15360
