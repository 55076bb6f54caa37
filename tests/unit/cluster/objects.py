"""Nodes and pods as the API server gives them. Sizes are in GiB."""

import json

from labspawner.cluster.gpus.hami import ALLOCATED, REGISTER

GPU, MEMORY, CORES = "nvidia.com/gpu", "nvidia.com/gpumem", "nvidia.com/gpucores"
FEATURES = {f"{GPU}.product": "NVIDIA-A30", f"{GPU}.memory": "24576", f"{GPU}.count": "2"}
"""What GPU Feature Discovery says of a node with two cards."""


def node_object(units=None, labels=None, annotations=None, taints=()):
    room = {"cpu": "64", "memory": "256Gi", "pods": "110", **(units or {})}
    ready = {"type": "Ready", "status": "True"}
    return {
        "metadata": {"name": "owl", "labels": labels or {}, "annotations": annotations or {}},
        "spec": {"taints": [{"key": key, "effect": "NoSchedule"} for key in taints]},
        "status": {"capacity": room, "allocatable": dict(room), "conditions": [ready]},
    }


def hami_node(*sizes, model="NVIDIA A30", units=None, labels=None):
    """Its cards are GPU-0, GPU-1 and so on."""
    alike = {"count": 10, "devcore": 100, "type": model, "health": True}
    cards = [{"id": f"GPU-{n}", "devmem": size * 1024, **alike} for n, size in enumerate(sizes)]
    return node_object(units or {GPU: 10 * len(sizes)}, labels, {REGISTER: json.dumps(cards)})


def container(limits, name="main", **more):
    return {"name": name, "resources": {"limits": dict(limits)}, **more}


def share(size, cores=0):
    """The limits that ask HAMi for a part of one card."""
    return {GPU: 1, MEMORY: size * 1024} | ({CORES: cores} if cores else {})


def hami_pod(size, cores=0, card="GPU-0", limits=None, **spec):
    """A running pod that HAMi has given a share."""
    main = container(limits or share(size, cores))
    return {
        "metadata": {"annotations": {ALLOCATED: f"{card},NVIDIA,{size * 1024},{cores}:;"}},
        "spec": {"nodeName": "owl", "containers": [main], **spec},
        "status": {"phase": "Running"},
    }
