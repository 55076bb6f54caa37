"""One cluster with every kind of GPU, and monitoring. Its cards are simulated."""

from pathlib import Path

import pytest

from tests.rig.sandbox import Sandbox

CLUSTER = (Path(__file__).parents[3] / "examples" / "every-gpu.yaml").read_text()
TROUBLE = """
storage_classes:
  - {name: standard, default: true, expandable: true}
  - {name: shared, shared: true, expandable: true}
  - {name: local, local: true, expandable: true}
  - {name: no-disks, fails_to: provision, expandable: true}
  - {name: no-cable, fails_to: attach, expandable: true}
images:
  passes: {exits: {code: 0, message: CUDA works.}}
"""
CONFIG = """
c.Labs.usage_seconds = 1
c.Labs.no_lab = "cpu-only"
c.Labs.gpu_nodes = [
    {"labels": {"kubernetes.io/hostname": "plain"}, "model": "GTX 1080 Ti", "vram": "11Gi"}
]
c.Labs.autoscaled_pools = {
    "cloud": {
        "labels": {"pool": "cloud"},
        "cpu": 96,
        "memory": "512Gi",
        "gpus": {"model": "H200", "vram": "141Gi"},
        "max_nodes": 1,
    }
}
c.KubeSpawner.profile_list.extend([
    {"slug": "rocm", "display_name": "ROCm", "rocm": True},
    {
        "slug": "slice",
        "display_name": "Slice",
        "kubespawner_override": {"extra_resource_limits": {"nvidia.com/mig-3g.40gb": "1"}},
    },
    {
        "slug": "hooked",
        "display_name": "Sent to the MPS node by a hook",
        "kubespawner_override": {"modify_pod_hook": lambda spawner: to_mps},
    },
])


def to_mps(spawner, pod):
    pod.spec.node_selector = {"kubernetes.io/hostname": "mps"}
    return pod
"""


@pytest.fixture(scope="package")
def mixed_sandbox(tmp_path_factory):
    with Sandbox(
        tmp_path_factory.mktemp("gpus"), config=CONFIG, cluster=CLUSTER + TROUBLE
    ) as sandbox:
        yield sandbox


@pytest.fixture
def hub(mixed_sandbox):
    yield mixed_sandbox
    mixed_sandbox.stop_every_server()


@pytest.fixture
def large_lab(ana):
    return ana.create_lab(
        resources={"cpu": 200, "memory": "200Gi", "vram": "400Gi", "disk": "500Gi"}
    )
