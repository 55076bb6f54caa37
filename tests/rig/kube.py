from pathlib import Path

import requests
import yaml

HUB_NAMESPACE = "jupyterhub"

_GROUPS = {
    "labs": "labspawner.io/v1",
    "waiters": "labspawner.io/v1",
    "maintenances": "labspawner.io/v1",
    "jobs": "batch/v1",
    "subjectaccessreviews": "authorization.k8s.io/v1",
    "tokenreviews": "authentication.k8s.io/v1",
    "networkpolicies": "networking.k8s.io/v1",
    "rolebindings": "rbac.authorization.k8s.io/v1",
    "clusterrolebindings": "rbac.authorization.k8s.io/v1",
    "clusterroles": "rbac.authorization.k8s.io/v1",
    "leases": "coordination.k8s.io/v1",
    "endpointslices": "discovery.k8s.io/v1",
    "localqueues": "kueue.x-k8s.io/v1beta2",
    "resourceclaims": "resource.k8s.io/v1",
    "resourceclaimtemplates": "resource.k8s.io/v1",
    "resourceslices": "resource.k8s.io/v1",
    "deviceclasses": "resource.k8s.io/v1",
    "runtimeclasses": "node.k8s.io/v1",
    "validatingadmissionpolicybindings": "admissionregistration.k8s.io/v1",
    "priorityclasses": "scheduling.k8s.io/v1",
    "validatingwebhookconfigurations": "admissionregistration.k8s.io/v1",
}


class Kube:
    """The sandbox's API server, through one named kubeconfig and never the developer's."""

    def __init__(self, kubeconfig):
        config = yaml.safe_load(Path(kubeconfig).read_text())
        cluster = config["clusters"][0]["cluster"]
        self.server, self.certificate = cluster["server"], cluster["certificate-authority"]
        self.token = config["users"][0]["user"]["token"]

    def call(self, method, plural, namespace=None, name=None, body=None):
        root = f"apis/{_GROUPS[plural]}" if plural in _GROUPS else "api/v1"
        path = filter(None, [root, namespace and f"namespaces/{namespace}", plural, name])
        content_type = "application/merge-patch+json" if method == "PATCH" else "application/json"
        return requests.request(
            method,
            "/".join([self.server, *path]),
            json=body,
            headers={"Authorization": f"Bearer {self.token}", "Content-Type": content_type},
            verify=self.certificate,
            timeout=60,
        )

    def list(self, plural, namespace=None):
        return _checked(self.call("GET", plural, namespace))["items"]

    def get(self, plural, namespace, name):
        response = self.call("GET", plural, namespace, name)
        return None if response.status_code == 404 else _checked(response)

    def create(self, plural, namespace, body):
        return _checked(self.call("POST", plural, namespace, body=body))

    def patch(self, plural, namespace, name, changes):
        return _checked(self.call("PATCH", plural, namespace, name, changes))

    def set_status(self, pod, **status):
        """As its kubelet would."""
        metadata = pod["metadata"]
        self.patch("pods", metadata["namespace"], f"{metadata['name']}/status", {"status": status})

    def tell(self, pod, reason, message=""):
        metadata = pod["metadata"]
        about = {"kind": "Pod", **{key: metadata[key] for key in ("namespace", "name", "uid")}}
        event = {"metadata": {"generateName": "e-"}, "involvedObject": about, "reason": reason}
        self.create("events", metadata["namespace"], {**event, "message": message})

    def evict(self, pod):
        metadata = {key: pod["metadata"][key] for key in ("namespace", "name")}
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": metadata}
        _checked(
            self.call(
                "POST", "pods", metadata["namespace"], f"{metadata['name']}/eviction", eviction
            )
        )

    def delete(self, plural, namespace, name):
        return _checked(self.call("DELETE", plural, namespace, name, {"gracePeriodSeconds": 0}))

    def apply_lab(self, name, **spec):
        lab = {"apiVersion": "labspawner.io/v1", "kind": "Lab", "metadata": {"name": name}}
        return self.create("labs", HUB_NAMESPACE, {**lab, "spec": spec})


def bare_pod(name, limits, **spec):
    container = {"name": "main", "image": "pause", "resources": {"limits": limits}}
    return {"metadata": {"name": name}, "spec": {"containers": [container], **spec}}


def environment(container):
    return {each["name"]: each.get("value") for each in container.get("env", ())}


def _checked(response):
    assert response.ok, response.text
    return response.json()
