"""Kubernetes' own texts, and which of them end a start."""

import pytest

from labspawner.cluster.pods.diagnosis.stages import Facts
from labspawner.cluster.pods.diagnosis.starting import assess


def unscheduled(message, **status):
    verdict = {
        "type": "PodScheduled",
        "status": "False",
        "reason": "Unschedulable",
        "message": message,
    }
    return {
        "metadata": {},
        "spec": {"containers": [{"name": "main"}]},
        "status": {"conditions": [verdict], **status},
    }


def on_a_node(reason="ContainerCreating", message="", /, **status):
    main = {
        "name": "main",
        "image": "x",
        "ready": False,
        "state": {"waiting": {"reason": reason, "message": message}},
    }
    spec = {"containers": [{"name": "main"}], "nodeName": "n"}
    return {"metadata": {}, "spec": spec, "status": {"containerStatuses": [main], **status}}


FAILED_HELPER = {
    "name": "setup",
    "state": {"waiting": {"reason": "CrashLoopBackOff"}},
    "lastState": {"terminated": {"exitCode": 2}},
}
NO_SECRET = 'MountVolume.SetUp failed for volume "x" : secret "x" not found'


@pytest.mark.parametrize(
    ("pod", "said", "code"),
    [
        (unscheduled("0/3 nodes are available: 1 Insufficient nvidia.com/gpu"), {}, "cluster_full"),
        (unscheduled("2 nodes CardInsufficientMemory(a,b)"), {}, "cluster_full"),
        (
            unscheduled("1 node(s) had untolerated taint(s). preemption: 1 Insufficient cpu"),
            {},
            "unschedulable",
        ),
        (
            unscheduled("1 Insufficient cpu"),
            {"TriggeredScaleUp": "", "NotTriggerScaleUp": ""},
            None,
        ),
        (
            unscheduled("1 Insufficient cpu"),
            dict.fromkeys(["TriggeredScaleUp", "FailedScaleUp", "NotTriggerScaleUp"], ""),
            "cluster_full",
        ),
        (unscheduled("1 Insufficient cpu", nominatedNodeName="n"), {}, None),
        (unscheduled("pod has unbound immediate PersistentVolumeClaims"), {}, None),
        (on_a_node("ErrImagePull", "failed to resolve reference: not found"), {}, "bad_image"),
        (on_a_node("ErrImagePull", "connection reset by peer"), {}, None),
        (
            on_a_node("CreateContainerConfigError", "couldn't find key k in Secret ns/s3"),
            {},
            "missing_secret",
        ),
        (on_a_node(), {"FailedMount": NO_SECRET}, "missing_secret"),
        (on_a_node(), {"FailedMount": NO_SECRET, "Pulling": ""}, None),
        (on_a_node(), {"FailedMount": "failed to sync secret cache"}, None),
        (
            on_a_node(),
            {"FailedMount": "driver name x not found in the list of registered CSI drivers"},
            None,
        ),
        (
            on_a_node(),
            {"FailedAttachVolume": "Volume is already exclusively attached to one node"},
            None,
        ),
        (on_a_node(), {"FailedAttachVolume": "Volume is already used by pod(s) a"}, "volume_busy"),
        (on_a_node("PodInitializing", initContainerStatuses=[FAILED_HELPER]), {}, "crashed"),
        (on_a_node(phase="Failed", reason="OutOfnvidia.com/gpu"), {}, "node_rejected"),
    ],
)
def test_only_what_is_hopeless_is_a_problem(pod, said, code):
    problem = assess(Facts(pod, said)).problem
    assert (problem and problem.code) == code


@pytest.mark.parametrize(
    "facts",
    [
        Facts(on_a_node("ImagePullBackOff"), pull_error="ErrImagePull: pull QPS exceeded"),
        Facts(on_a_node(), {"FailedMount": "MountVolume.MountDevice failed: no device path yet"}),
        Facts(
            unscheduled("unbound immediate"), unbound_claims={"data": {"ExternalProvisioning": ""}}
        ),
    ],
    ids=["a busy registry", "one failed mount", "a slow provisioner"],
)
def test_what_kubernetes_is_still_working_on_gets_time(facts):
    stage = assess(facts)
    assert stage.slow
    assert stage.problem is None or stage.patience >= 60
