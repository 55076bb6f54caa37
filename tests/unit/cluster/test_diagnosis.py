"""Kubernetes' own texts, and which of them end a start."""

import pytest

from labspawner.cluster.cache.events import EventCache
from labspawner.cluster.client.api import KubeError
from labspawner.cluster.pods.diagnosis.rejection import why_it_was_rejected, why_its_pod_was_denied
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


@pytest.mark.parametrize(
    ("verdict", "code"),
    [
        ("1 node unregistered", "cluster_full"),
        ("1 node not fit pod", "cluster_full"),
        ("1 NodeInsufficientDevice", "cluster_full"),
        ("1 2/2 ExclusiveDeviceAllocateConflict", "cluster_full"),
        ("1 1/2 CardInsufficientCore, 1/2 CardUuidMismatch", "cluster_full"),
        ("1 cannot allocate all claims", "cluster_full"),
        ("1 2/2 ResourceQuotaNotFit", "lab_full"),
    ],
)
def test_a_verdict_about_cards_is_not_blamed_on_the_environment(verdict, code):
    pod = unscheduled(f"0/2 nodes are available: {verdict}, 1 node(s) had untolerated taint(s).")
    assert assess(Facts(pod)).problem.code == code


def heard(*events):
    cache = EventCache()
    for reason, message in events:
        cache.add({"reason": reason, "message": message, "involvedObject": {"uid": "pod"}})
    return cache.about("pod")


TRIGGERED, NOMINATED = ("TriggeredScaleUp", "gpus 0->1"), ("Nominated", "nodeclaim/gpus-x")
NO_STOCK = "FailedScaleUp", "Node scale up in zones b failed: GCE out of resources"
BACKING_OFF = "NotTriggerScaleUp", "pod didn't trigger scale-up: 1 in backoff after failed scale-up"
NO_OFFERING = "FailedScheduling", "Failed to schedule pod, no instance type has the offering"
SCHEDULERS_OWN = "FailedScheduling", "0/1 nodes are available: 1 Insufficient cpu."


@pytest.mark.parametrize(
    ("events", "told", "gives_up"),
    [
        ([TRIGGERED], "A node is starting", None),
        ([TRIGGERED, NO_STOCK], "The cloud has no node", "later"),
        ([TRIGGERED, NO_STOCK, TRIGGERED], "A node is starting", None),
        ([TRIGGERED, NO_STOCK, BACKING_OFF], "could not add a node", "now"),
        ([BACKING_OFF], "could not add a node", "now"),
        ([NOMINATED, SCHEDULERS_OWN], "A node is starting", None),
        ([NO_OFFERING], "The cloud has no node", "later"),
        ([NOMINATED, NO_OFFERING], "The cloud has no node", "later"),
        ([NOMINATED, NO_OFFERING, NOMINATED], "A node is starting", None),
    ],
)
def test_an_autoscalers_last_word_tells_whether_a_node_is_coming(events, told, gives_up):
    stage = assess(Facts(unscheduled("1 Insufficient cpu"), heard(*events), fits_a_pool=True))
    assert told in str(stage.text)
    assert (stage.problem and ("later" if stage.patience >= 60 else "now")) == gives_up


@pytest.mark.parametrize(
    ("message", "made", "code"),
    [
        ('resourceclaims "x" is forbidden: exceeded quota: lab', [], "lab_full"),
        ('resource claim template "gpus": not found', [], "bad_configuration"),
        ('resourceclaims "x" is forbidden: exceeded quota: lab', [{"name": "gpu"}], None),
    ],
    ids=["over quota", "no template", "made since"],
)
def test_a_claim_on_devices_that_cannot_be_made_ends_the_start_after_a_while(message, made, code):
    claims = [{"name": "gpu", "resourceClaimTemplateName": "gpus"}]
    spec = {"containers": [{"name": "main"}], "resourceClaims": claims}
    pod = {"metadata": {}, "spec": spec, "status": {"resourceClaimStatuses": made}}
    stage = assess(Facts(pod, heard(("FailedResourceClaimCreation", message))))
    assert (stage.problem and stage.problem.code, stage.patience > 0) == (code, code is not None)


HAMI_DENIED = 'admission webhook "vgpu.hami.io" denied the request: '


@pytest.mark.parametrize(
    ("message", "told", "is_final"),
    [
        (HAMI_DENIED + "container notebook is privileged", "no VRAM cap would hold", True),
        (HAMI_DENIED + "exceeding resource quota", "the lab is full", False),
        ('pods "x" is forbidden: violates PodSecurity "restricted:latest"', "security rules", True),
        (
            'pods "x" is forbidden: unable to validate against any security context constraint: '
            "[provider restricted-v2: .spec.securityContext.fsGroup: Invalid value: []int64{100}]",
            "security rules",
            True,
        ),
        (
            'pods "x" is forbidden: unable to find annotation openshift.io/sa.scc.uid-range',
            "rejected it",
            False,
        ),
    ],
)
def test_a_rejection_is_told_by_its_cause_and_ends_a_job_unless_it_passes(message, told, is_final):
    assert told in str(why_it_was_rejected(KubeError(403, "Forbidden", message)).text)
    assert (why_its_pod_was_denied(message) is not None) == is_final
