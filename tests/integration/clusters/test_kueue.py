import json

import pytest

from tests.rig.neighbours import walk_with_kueue


def definition(kind, scope):
    """Enough of Kueue's for the API server to store one. `make test-neighbours` has theirs."""
    plural = f"{kind.lower()}s"
    schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    version = {"name": "v1beta2", "served": True, "storage": True}
    spec = {
        "group": "kueue.x-k8s.io",
        "scope": scope,
        "names": {"kind": kind, "plural": plural},
        "versions": [{**version, "schema": {"openAPIV3Schema": schema}}],
    }
    head = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"}
    return json.dumps({**head, "metadata": {"name": f"{plural}.kueue.x-k8s.io"}, "spec": spec})


@pytest.mark.long
def test_a_labs_work_goes_through_its_local_queue(hub, ana):
    for kind, scope in (("LocalQueue", "Namespaced"), ("ClusterQueue", "Cluster")):
        hub.kubectl("apply", "-f", "-", input=definition(kind, scope))
    walk_with_kueue(hub, ana)
