import json
import subprocess
from contextlib import ExitStack

import pytest

from labspawner.sandbox.description import Gpus, NodeGroup
from labspawner.sandbox.folder import Folder
from labspawner.sandbox.simulated.nodes import node_manifest
from tests.node import KUBELET
from tests.node.image import NOTEBOOK, PAUSE, WEB_SERVER, write_images
from tests.rig.sandbox import Sandbox, programs
from tests.rig.waiting import eventually

NODE, ADDRESS = "real", "10.88.0.1"
CLUSTER = f"""
nodes: []
storage_classes:
  - {{name: standard, default: true, expandable: true, real_node: {NODE}}}
  - {{name: shared, shared: true, expandable: true, real_node: {NODE}}}
"""
CONFIG = f"""
c.JupyterHub.hub_ip = "{ADDRESS}"
c.KubeSpawner.image = "{NOTEBOOK}"
c.KubeSpawner.uid, c.KubeSpawner.fs_gid = 1000, 100
c.KubeSpawner.default_url = "/lab"
missing = {{"secretName": "absent"}}
c.KubeSpawner.profile_list = [
    {{"slug": slug, "display_name": slug, "kubespawner_override": overrides}}
    for slug, overrides in {{
        "plain": {{}},
        "no-python": {{"image": "{WEB_SERVER}"}},
        "bad-image": {{"image": "example.org/absent:test", "image_pull_policy": "Never"}},
        "crash": {{"cmd": ["python", "-c", "import absent"]}},
        "no-command": {{"cmd": ["absent"]}},
        "secret-file": {{
            "volumes": [{{"name": "s", "secret": missing}}],
            "volume_mounts": [{{"name": "s", "mountPath": "/srv/s"}}],
        }},
        "secret-variable": {{
            "extra_container_config": {{"envFrom": [{{"secretRef": {{"name": "absent"}}}}]}}
        }},
    }}.items()
]
"""
CONTAINERD = """
version = 2
root = "{folder}/containerd"
[plugins."io.containerd.internal.v1.opt"]
path = "{folder}/opt"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{pause}"
restrict_oom_score_adj = true
disable_apparmor = true
cni = {{bin_dir = "/usr/lib/cni", conf_dir = "{folder}/cni"}}
"""
NETWORK = {
    "cniVersion": "0.4.0",
    "name": "pods",
    "plugins": [
        {
            "type": "bridge",
            "bridge": "pods",
            "ipam": {"type": "host-local", "subnet": "10.88.0.0/24"},
        }
    ],
}
KUBELET_SETTINGS = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock",
    "authorization": {"mode": "AlwaysAllow"},
    "cgroupDriver": "cgroupfs",
    "failSwapOn": False,
    "makeIPTablesUtilChains": False,
    "oomScoreAdj": 0,
    "imageGCHighThresholdPercent": 100,
    "resolvConf": "",
    "evictionHard": {"nodefs.available": "0%"},
}


def start(stack, folder, *command):
    log = stack.enter_context((folder / f"{str(command[0]).rpartition('/')[2]}.log").open("w"))
    stack.callback(subprocess.Popen(command, stdout=log, stderr=log).kill)


@pytest.fixture(scope="session")
def shared_sandbox(tmp_path_factory):
    folder = tmp_path_factory.mktemp("node")
    for line in (
        "link add pods type bridge",
        f"address add {ADDRESS}/24 dev pods",
        "link set pods up",
    ):
        subprocess.run(["ip", *line.split()], check=True)
    (folder / "cni").mkdir()
    (folder / "cni" / "pods.conflist").write_text(json.dumps(NETWORK))
    (folder / "containerd.toml").write_text(CONTAINERD.format(folder=folder, pause=PAUSE))

    with ExitStack() as stack:
        start(stack, folder, "containerd", "--config", folder / "containerd.toml")
        images = write_images(folder)
        subprocess.run(["ctr", "--namespace", "k8s.io", "images", "import", images], check=True)
        images.unlink()
        sandbox = stack.enter_context(Sandbox(folder, config=CONFIG, cluster=CLUSTER))
        # The API server reads containers' logs from the kubelet with this certificate.
        trusted = {"x509": {"clientCAFile": str(Folder(sandbox.directory).kubelet_credentials)}}
        settings = KUBELET_SETTINGS | {"authentication": trusted}
        (folder / "kubelet.json").write_text(json.dumps(settings))
        start(
            stack,
            folder,
            programs(KUBELET) / "kubelet",
            f"--config={folder / 'kubelet.json'}",
            f"--kubeconfig={sandbox.report['kubeconfig']}",
            f"--hostname-override={NODE}",
            f"--node-ip={ADDRESS}",
        )
        eventually(lambda: "KubeletReady" in str(sandbox.kube.list("nodes")))

        # The card is simulated here too: only advertised, with no device behind it.
        cards = NodeGroup(name=NODE, cpu=1, memory="1Gi", gpus=Gpus(model="Simulated", vram="24Gi"))
        advert = node_manifest(NODE, cards)
        count = {"nvidia.com/gpu": advert["status"]["capacity"]["nvidia.com/gpu"]}
        sandbox.kube.patch(
            "nodes", None, NODE, {"metadata": {"annotations": advert["metadata"]["annotations"]}}
        )
        sandbox.kube.patch("nodes", None, f"{NODE}/status", {"status": {"capacity": count}})
        eventually(
            lambda: (
                count.items()
                <= sandbox.kube.get("nodes", None, NODE)["status"]["allocatable"].items()
            )
        )
        yield sandbox
