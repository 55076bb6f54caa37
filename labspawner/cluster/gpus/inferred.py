"""NVIDIA cards that only a cloud's labels describe, or whose sharing their labels omit."""

from collections.abc import Mapping
from typing import NamedTuple

from labspawner.cluster.client.api import Json
from labspawner.cluster.client.labelling import annotations_of, labels_of
from labspawner.cluster.client.quantities import count_in
from labspawner.cluster.gpus.device_plugin import DevicePlugin
from labspawner.cluster.gpus.models import vram_of
from labspawner.cluster.gpus.resources import NVIDIA, advertised
from labspawner.core.base.resources import MIB
from labspawner.core.model.cards import CardKind, Enforcement, Vendor

GKE_MODEL = "cloud.google.com/gke-accelerator"
_GKE_SLICE = "cloud.google.com/gke-gpu-partition-size"
_GKE_SHARES = "cloud.google.com/gke-max-shared-clients-per-gpu"
# Of Karpenter on AWS, and of EKS Auto Mode.
_AWS_STEMS = ("karpenter.k8s.aws/instance-gpu", "eks.amazonaws.com/instance-gpu")

Labels = Mapping[str, str]


class _Described(NamedTuple):
    model: str
    vram: int
    shares: int
    keys: tuple[str, ...]
    """The labels that told."""


class Inferred(DevicePlugin):
    name = "inferred"

    def read(self, node: Json, resource: str) -> tuple[CardKind, int] | None:
        labels, units = labels_of(node), advertised(node).get(resource, 0)
        if resource != NVIDIA or not units or _may_be_hamis(node):
            return None
        found = _by_feature_discovery(labels, units) or _by_gke(labels) or _by_aws(labels, units)
        if found is None:
            return None
        kind = CardKind(
            provider=self.name,
            resource=resource,
            vendor=Vendor.NVIDIA,
            model=found.model,
            vram=found.vram // found.shares // MIB * MIB,
            enforcement=Enforcement.HARDWARE if found.shares == 1 else Enforcement.NONE,
            one_per_pod=found.shares > 1,
            selector=tuple((key, labels[key]) for key in found.keys if key in labels),
        )
        return kind, found.shares


def _may_be_hamis(node: Json) -> bool:
    """Whether HAMi's plugin has been there, or would be sent there by its chart's selector."""
    has_marks = any(key.startswith("hami.io/") for key in annotations_of(node))
    return has_marks or labels_of(node).get("gpu") == "on"


def _by_feature_discovery(labels: Labels, units: int) -> _Described | None:
    """Time-slicing that the device plugin was told of, and feature discovery was not."""
    keys = tuple(f"{NVIDIA}.{key}" for key in ("product", "memory", "count"))
    model = labels.get(keys[0], "NVIDIA GPU").removesuffix("-SHARED").replace("-", " ")
    memory, cards = (count_in(labels.get(key, "")) for key in keys[1:])
    if not (memory and cards) or units % cards:
        return None
    return _Described(model, memory * MIB, units // cards, keys)


def _by_gke(labels: Labels) -> _Described | None:
    name, profile = labels.get(GKE_MODEL, ""), labels.get(_GKE_SLICE)
    if not (vram := vram_of(profile.partition(".")[2] if profile else name)):
        return None
    model = name.upper().replace("-", " ").replace("TESLA", "Tesla")
    model += f" MIG {profile}" if profile else ""
    shares = count_in(labels.get(_GKE_SHARES, "")) or 1
    return _Described(model, vram, shares, (GKE_MODEL, _GKE_SLICE, _GKE_SHARES))


def _by_aws(labels: Labels, units: int) -> _Described | None:
    for stem in _AWS_STEMS:
        if memory := count_in(labels.get(f"{stem}-memory", "")):
            cards = count_in(labels.get(f"{stem}-count", "")) or units
            model = f"NVIDIA {labels.get(f'{stem}-name', 'GPU').upper()}"
            keys = (f"{stem}-name", f"{stem}-memory")
            # AWS can give the size in the brochure, some of which no program gets.
            vram = min(memory * MIB, vram_of(model) or memory * MIB)
            return _Described(model, vram, max(1, units // cards), keys)
    return None
