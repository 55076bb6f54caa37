"""What autoscalers and OpenShift do to a cluster, imitated with their labels, taints and events."""

import json
from pathlib import Path

import pytest
import yaml

from tests.integration.clusters.rig import in_pool
from tests.rig.waiting import eventually, in_seconds

KARPENTER = {"karpenter.sh/nodepool": "cloud"}
VALUES = yaml.safe_load((Path(__file__).parents[3] / "helm-values" / "openshift.yaml").read_text())
RESTRICTED_CONSTRAINT = """
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: scc}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {pod-security.kubernetes.io/enforce: restricted}}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}]
  validations:
    - expression: "!object.spec.?securityContext.?fsGroup.hasValue()"
      message: "unable to validate against any security context constraint: not an allowed group"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: scc}
spec: {policyName: scc, validationActions: [Deny]}
"""


def required_of_nodes(pod):
    affinity = pod["spec"].get("affinity", {}).get("nodeAffinity", {})
    return json.dumps(affinity.get("requiredDuringSchedulingIgnoredDuringExecution"))


def test_with_a_node_in_maintenance_karpenter_would_still_add_one(hub, pools, lab):
    pools.add((1, 22), kind="whole", name="cloud", labels=KARPENTER)
    pools.occupy("cloud-0", {"nvidia.com/gpu": "1"})
    maintenance = "lab-admin/nodes/cloud-0/maintenance"
    hub.admin.put(maintenance, {"deadline": in_seconds(3600)}).expect(200)
    try:
        lab.launch("work", gpus=1, gpu_model="NVIDIA L4").expect(202)
        lab.until_told("work", "A node is starting")
        pod = lab.pod()
        assert not any(each in required_of_nodes(pod) for each in ("matchFields", "hostname"))
        assert pod["metadata"]["annotations"]["karpenter.sh/do-not-disrupt"] == "true"
        assert "karpenter" in [
            each["check"] for each in hub.doctor() if each["status"] == "warning"
        ]
        hub.kube.tell(pod, "FailedScheduling", "Failed to schedule pod, no instance type has it")
        lab.until_told("work", "The cloud has no node for it just now")
    finally:
        hub.admin.delete(maintenance)


def test_under_karpenter_a_preference_still_gets_a_pod_to_its_node(pools, lab):
    pool = pools.add((2, 24), (2, 24), kind="whole", labels=KARPENTER)
    for name in ("first", "second"):
        lab.run(name, **in_pool(pool, gpus=1))
    assert len({pod["spec"]["nodeName"] for pod in lab.pods()}) == 1
    assert not any("hostname" in required_of_nodes(pod) for pod in lab.pods())


def test_a_cloud_that_is_out_of_stock_ends_the_start_and_a_job_waits_on(hub, lab):
    lab.submit("train", "pass", gpus=1, gpu_model="NVIDIA L4").expect(202)
    eventually(lab.pods)
    hub.kube.tell(lab.pod(), "TriggeredScaleUp", "pod triggered scale-up: [{cloud 0->1}]")
    backoff = "pod didn't trigger scale-up: 1 in backoff after failed scale-up"
    hub.kube.tell(lab.pod(), "NotTriggerScaleUp", backoff)
    eventually(lambda: "could not add a node" in str(lab.job("train")["waiting"]))


def test_work_waits_for_a_node_that_is_tainted_in_passing_or_whose_plugin_is_away(hub, pools, lab):
    pool = pools.add((1, 40), kind="whole")
    node, options = f"{pool}-0", in_pool(pool, gpus=1)

    def set_cards(count):
        units = {"nvidia.com/gpu": count}
        status = {"status": {"capacity": units, "allocatable": units}}
        hub.kube.patch("nodes", None, f"{node}/status", status)

    taint = {"key": "node.cilium.io/agent-not-ready", "effect": "NoSchedule"}
    hub.kube.patch("nodes", None, node, {"spec": {"taints": [taint]}})
    eventually(lambda: lab.check(**options).codes == ["cluster_full"])
    lab.submit("train", "pass", **options).expect(202)
    set_cards("0")
    hub.kube.patch("nodes", None, node, {"spec": {"taints": None}})
    hub.restart_hub()
    eventually(lambda: "out of service" in lab.job("train")["waiting"]["reason"])
    set_cards("1")
    lab.until_job("train", "succeeded")


@pytest.mark.long
def test_the_openshift_values_pass_a_restricted_namespace_and_without_them_it_is_told(hub, ana):
    def configuration(**more):
        sections = VALUES["hub"]["config"] | {"Labs": {"pod_security": "restricted", **more}}
        lines = (f"c.{name}.update({values!r})" for name, values in sections.items())
        return "\n".join(lines)

    hub.kubectl("apply", "-f", "-", input=RESTRICTED_CONSTRAINT)
    with hub.configured(configuration()):
        lab = ana.create_lab()
        lab.launch("work", gpus=1)
        assert "security rules" in lab.until_notebook("work", "stopped")["problem"]["message"]
    with hub.configured(configuration(**VALUES["hub"]["config"]["Labs"])):
        lab.run("work", gpus=1)
        lab.stop("work")
        ana.get(f"lab-workspaces/{lab.name}/{lab.workspace()['name']}/archive").expect(200)
