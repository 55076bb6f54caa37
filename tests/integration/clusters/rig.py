"""Small clusters side by side, each under a label of its own that its launches select."""

from labspawner.sandbox.description import Gpus, HamiSettings, NodeGroup
from labspawner.sandbox.hami.scheduler import ALLOCATED, decode
from labspawner.sandbox.simulated.nodes import node_manifest
from tests.rig.kube import bare_pod
from tests.rig.people import unique
from tests.rig.waiting import eventually

NAMES = {"count": "nvidia.com/vgpu", "memory": "nvidia.com/vgpumem"}
FACTOR = 512
HAMI = HamiSettings(resources=NAMES, memory_factor=FACTOR)
CLUSTER = f"""
nodes: [{{name: usual, cpu: 8, memory: 32Gi, gpus: {{model: NVIDIA A30, vram: 24Gi}}}}]
hami: {{resources: {NAMES}, memory_factor: {FACTOR}}}
"""
CONFIG = f"""
c.Labs.hami_resources = {NAMES}
c.Labs.hami_memory_factor = {FACTOR}
c.Labs.autoscaled_pools = {{
    "cloud": {{
        "labels": {{"pool": "cloud"}},
        "cpu": 8,
        "memory": "32Gi",
        "gpus": {{"model": "NVIDIA L4", "vram": 23034}},
    }}
}}

selector = {{"node_selector": {{"pool": "{{value}}"}}}}
options = {{"pool": {{"unlisted_choice": {{"enabled": True, "kubespawner_override": selector}}}}}}
cores = {{"extra_resource_limits": {{"nvidia.com/gpucores": "30"}}}}
c.KubeSpawner.profile_list = [
    {{"slug": "plain", "display_name": "Plain"}},
    {{"slug": "pool", "display_name": "In a pool", "profile_options": options}},
    {{
        "slug": "cores",
        "display_name": "With 30% of a card",
        "profile_options": options,
        "kubespawner_override": cores,
    }},
]
"""


def in_pool(pool, profile="pool", **options):
    return {"profile": profile, "pool--unlisted-choice": pool, **options}


def cards_of(pod):
    allocation = decode(pod["metadata"].get("annotations", {}).get(ALLOCATED, ""))
    return [share.card for shares in allocation for share in shares]


def pod_named(lab, name):
    """The pod of a notebook or of a job's latest run, if there is one."""
    named = (
        pod
        for pod in lab.pods()
        if pod["metadata"]["annotations"]["labspawner.io/notebook"] == name
    )
    return max(named, key=lambda pod: pod["metadata"]["creationTimestamp"], default=None)


class Pools:
    def __init__(self, hub):
        self._hub, self._kube = hub, hub.kube
        self._nodes, self._strangers = [], []

    def add(self, *cards, kind="hami", name=None, labels=None, cpu=32):
        """A pool, whose name is returned. Each node has the (number, GiB) of its cards."""
        pool = name or unique("pool")
        for number, (count, size) in enumerate(cards):
            gpus = Gpus(kind=kind, count=count, model=f"Card {size}", vram=f"{size}Gi")
            labelled = {"pool": pool, **(labels or {})}
            group = NodeGroup(name=pool, cpu=cpu, memory="128Gi", gpus=gpus, labels=labelled)
            self._nodes.append(node := f"{pool}-{number}")
            self._kube.create("nodes", None, node_manifest(node, group, hami=HAMI))
        eventually(lambda: self._holders().keys() >= {*self._nodes})
        return pool

    def ask(self, pool, gib, cards=1, cores=0, **spec):
        """A stranger's pod, once HAMi has placed or refused it."""
        limits = {NAMES["count"]: cards, NAMES["memory"]: gib * 1024 // FACTOR}
        limits |= {"nvidia.com/gpucores": cores} if cores else {}
        name = self._create(bare_pod(unique("other"), limits, nodeSelector={"pool": pool}, **spec))
        eventually(lambda: self._kube.get("pods", "default", name)["status"].get("conditions"))
        pod = self._kube.get("pods", "default", name)
        if "nodeName" not in pod["spec"]:
            self.release(name)
        else:
            self._until_seen(name)
        return pod

    def seize(self, card, gib, **spec):
        """A stranger's pod that HAMi has just given this card. Returns its name."""
        node = card.removeprefix("GPU-").rpartition("-")[0]
        pod = bare_pod(unique("other"), {}, nodeName=node, **spec)
        allocated = f"{card},NVIDIA,{gib * 1024},0:;"
        pod["metadata"]["annotations"] = {ALLOCATED: allocated, "hami.io/vgpu-node": node}
        return self._until_seen(self._create(pod))

    def occupy(self, node, limits):
        return self._until_seen(self._create(bare_pod(unique("other"), limits, nodeName=node)))

    def release(self, name):
        self._strangers.remove(name)
        self._kube.delete("pods", "default", name)

    def remove(self):
        for name in list(self._strangers):
            self.release(name)
        for name in self._nodes:
            for pod in self._kube.list("pods"):
                if pod["spec"].get("nodeName") == name:
                    metadata = pod["metadata"]
                    self._kube.call(
                        "DELETE", "pods", metadata["namespace"], metadata["name"], _AT_ONCE
                    )
            self._kube.delete("nodes", None, name)

    def _create(self, pod):
        self._strangers.append(name := pod["metadata"]["name"])
        self._kube.create("pods", "default", pod)
        return name

    def _until_seen(self, name):
        eventually(lambda: name in str(self._holders()), self._holders)
        return name

    def _holders(self):
        nodes = self._hub.admin.get("lab-admin/capacity?limit=200").body["nodes"]
        return {node["name"]: node["holders"] for node in nodes}


_AT_ONCE = {"gracePeriodSeconds": 0}
