"""A node as its kubelet, device plugin and labeller would register it."""

import json
from dataclasses import dataclass, field

from labspawner.cluster.client import labelling
from labspawner.cluster.client.api import Json
from labspawner.cluster.gpus.resources import AMD, MIG_PREFIX, NVIDIA, SHARED_SUFFIX
from labspawner.core.base.resources import GIB, MIB, Resource
from labspawner.sandbox.description import Gpus, HamiSettings, NodeGroup
from labspawner.sandbox.hami.devices import REGISTER
from labspawner.sandbox.processes import LOOPBACK

_HAMI_SHARES = 10
_USUAL_HAMI = HamiSettings()


@dataclass
class _Advert:
    units_per_card: dict[str, int] = field(default_factory=dict)
    labels: dict[str, str] = field(default_factory=dict)
    annotations: dict[str, str] = field(default_factory=dict)


def node_manifest(
    name: str, group: NodeGroup, kubelet_port: int = 0, hami: HamiSettings = _USUAL_HAMI
) -> Json:
    gpus = group.gpus
    advert = _advert(name, gpus, hami) if gpus else _Advert()
    count, unhealthy = (gpus.count, gpus.unhealthy) if gpus else (0, 0)

    def amounts(cards: int) -> Json:
        return {
            "cpu": Resource.CPU.compact(group.cpu),
            "memory": Resource.MEMORY.compact(group.memory),
            "pods": "110",
            **{resource: str(cards * units) for resource, units in advert.units_per_card.items()},
        }

    labels = {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux", **advert.labels}
    return {
        "metadata": {
            "name": name,
            "labels": {**labels, **group.labels, labelling.SIMULATED: "true"},
            "annotations": advert.annotations,
        },
        "spec": {"taints": [taint.model_dump() for taint in group.taints]},
        "status": {
            "capacity": amounts(count),
            "allocatable": amounts(max(0, count - unhealthy)),
            "addresses": [{"type": "InternalIP", "address": LOOPBACK}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": kubelet_port}},
            "conditions": [{"type": "Ready", "status": "True", "reason": "KubeletReady"}],
        },
    }


def _advert(node: str, gpus: Gpus, hami: HamiSettings) -> _Advert:
    product = gpus.model.replace(" ", "-")
    whole = _features(NVIDIA, product, gpus.vram, gpus.count)
    match gpus.kind:
        case "hami" | "hami-2.7":
            # Feature discovery usually runs beside HAMi, so these nodes look like whole cards.
            register = _register(node, gpus, hami.memory_scaling)
            return _Advert({hami.resources.count: _HAMI_SHARES}, whole, {REGISTER: register})
        case "dra":
            return _Advert(labels={f"{NVIDIA}.present": "true"})
        case "whole":
            return _Advert({NVIDIA: 1}, whole)
        case "unlabelled":
            return _Advert({NVIDIA: 1})
        case "amd":
            labels = {
                "vram": f"{round(gpus.vram / GIB)}G",
                "product-name": product.replace("-", "_"),
            }
            return _Advert({AMD: 1}, {f"{AMD}.{key}": value for key, value in labels.items()})
        case "time-slicing" | "mps":
            product += "" if gpus.renamed else "-SHARED"
            labels = _features(NVIDIA, product, gpus.vram, gpus.count, gpus.replicas, gpus.kind)
            return _Advert({NVIDIA + SHARED_SUFFIX * gpus.renamed: gpus.replicas}, labels)
    advert = _Advert(labels={**whole, f"{NVIDIA}.replicas": "0"})
    advert.labels["nvidia.com/mig.strategy"] = gpus.kind.removeprefix("mig-")
    for each in gpus.slices:
        resource = NVIDIA if gpus.kind == "mig-single" else MIG_PREFIX + each.profile
        advert.units_per_card[resource] = each.count
        advert.labels |= _features(
            resource, f"{product}-MIG-{each.profile}", each.vram, gpus.count * each.count
        )
    return advert


def _features(
    stem: str, product: str, vram: int, count: int, replicas: int = 1, sharing: str = "none"
) -> dict[str, str]:
    features = {
        "product": product,
        "memory": vram // MIB,
        "count": count,
        "replicas": replicas,
        "sharing-strategy": sharing,
    }
    return {f"{stem}.{key}": str(value) for key, value in features.items()}


def _register(node: str, gpus: Gpus, scaling: float) -> str:
    devices = [
        {
            "id": f"GPU-{node}-{index}",
            "count": _HAMI_SHARES,
            "devmem": int(gpus.vram // MIB * scaling),
            "devcore": 100,
            "type": gpus.model if gpus.kind == "hami" else f"NVIDIA-{gpus.model}",
            "numa": 0,
            "health": index < gpus.count - gpus.unhealthy,
            "index": index,
            "mode": "hami-core",
        }
        for index in range(gpus.count)
    ]
    if gpus.kind == "hami":
        return json.dumps(devices)
    return "".join(
        ",".join(json.dumps(value).strip('"') for value in each.values()) + ":" for each in devices
    )
