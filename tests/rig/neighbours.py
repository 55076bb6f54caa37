"""What must hold beside Kueue and Kubeflow Pipelines, with their own manifests or with stand-ins.

Neither's controllers run. The tests do to Jobs and pods what those would.
"""

import json
from contextlib import contextmanager

from tests.rig.kube import bare_pod
from tests.rig.waiting import eventually

QUEUE = "kueue.x-k8s.io/queue-name"
PIPELINES = """
c.Labs.kubeflow_pipelines = True
c.Labs.pod_security = "baseline"
c.Labs.pipelines_url = "https://kubeflow.example.org/pipeline/?ns={namespace}"
"""
PIPELINES_FLAGS = "--kubeflow-pipelines", "--pod-security", "baseline"
_API_SERVER = {
    "metadata": {"name": "kubernetes"},
    "addressType": "IPv4",
    "endpoints": [{"addresses": ["10.0.0.7"]}],
    "ports": [{"name": "https", "port": 6443}],
}


@contextmanager
def installed(hub, flags, settings):
    hub.apply_manifests(*flags)
    try:
        with hub.configured(settings):
            yield
    finally:
        hub.apply_manifests()


def walk_with_kueue(hub, person):
    """Each lab has its queue, its work has the label, and a suspended Job reads as queued."""
    kube = hub.kube

    def queue():
        return (kube.get("localqueues", lab.namespace, "labspawner") or {}).get("spec", {})

    def run():
        (job,) = [
            each for each in kube.list("jobs", lab.namespace) if QUEUE in each["metadata"]["labels"]
        ]
        return job["metadata"]["name"]

    def suspend(is_suspended):
        kube.patch("jobs", lab.namespace, run(), {"spec": {"suspend": is_suspended}})

    with installed(hub, ["--kueue"], 'c.Labs.kueue_cluster_queue = "gpus-{tenant}"'):
        lab = person.create_lab()
        assert queue()["clusterQueue"] == "gpus-default"
        (missing,) = [each for each in hub.failures() if each["check"] == "kueue"]
        assert "no ClusterQueue gpus-default" in missing["message"]
        lab.run("work")
        assert lab.pod()["metadata"]["labels"][QUEUE] == "labspawner"
        lab.stop("work")

        with hub.paused("kube-controller-manager"):
            lab.submit(
                "train", "import time; print('begun'); time.sleep(3600)", gpus=1, requeue=True
            ).expect(202)
            lab.until_job("train", "starting")
            suspend(True)
        assert "Queued" in lab.until_job("train", "waiting")["waiting"]["reason"]
        hub.restart_hub()
        assert (lab.job("train")["state"], lab.used["vram"]) == ("waiting", 12288)
        eventually(lambda: len(kube.list("jobs", lab.namespace)) == 1)
        suspend(False)
        lab.until_logged("train", "begun")
        suspend(True)
        eventually(lambda: lab.job("train")["requeues"] == 1, lambda: lab.job("train"))
        lab.until_job("train", "running")
        person.delete(f"{lab.path}/jobs/train").expect(202)
        eventually(lambda: not lab.pods() and len(kube.list("jobs", lab.namespace)) == 1)
        # Kueue resumes a Job that it has admitted, whoever suspended it.
        suspend(False)
        eventually(lambda: "DeadlineExceeded" in str(kube.get("jobs", lab.namespace, run())))
        assert lab.pods() == []
    with installed(hub, ["--kueue"], 'c.Labs.kueue_cluster_queue = "other"'):
        eventually(lambda: queue().get("clusterQueue") == "other")
        lab.until("ready")


def check_a_pipelines_step(hub, lab):
    """A step may read what its launcher reads, reach the API server, and gets usable memory."""
    kube, namespace = hub.kube, lab.namespace

    def may(verb, resource, name=""):
        plural, _dot, group = resource.partition(".")
        attributes = {"namespace": namespace, "verb": verb, "name": name}
        spec = {
            "user": f"system:serviceaccount:{namespace}:default-editor",
            "resourceAttributes": {**attributes, "group": group, "resource": plural},
        }
        return kube.create("subjectaccessreviews", None, {"spec": spec})["status"]["allowed"]

    eventually(lambda: may("get", "configmaps", "kfp-launcher"))
    assert may("get", "secrets", "mlpipeline-minio-artifact")
    assert may("create", "workflowtaskresults.argoproj.io")
    assert not may("get", "secrets", "image-pull-secret")
    assert not may("get", "pods", "a-notebook")
    assert not may("delete", "persistentvolumeclaims", "work")

    kube.create("endpointslices", "default", _API_SERVER)
    rule = {
        "to": [{"ipBlock": {"cidr": "10.0.0.7/32"}}],
        "ports": [{"protocol": "TCP", "port": 6443}],
    }
    eventually(lambda: rule in kube.list("networkpolicies", namespace)[0]["spec"]["egress"])
    kube.delete("endpointslices", "default", "kubernetes")

    step = json.dumps({"apiVersion": "v1", "kind": "Pod", **bare_pod("unlimited", {})})
    made = hub.kubectl(
        "create", "-n", namespace, "--dry-run=server", "-ojson", "-f", "-", input=step
    )
    limits = json.loads(made)["spec"]["containers"][0]["resources"]["limits"]
    assert limits == {"cpu": "500m", "memory": "2Gi"}
