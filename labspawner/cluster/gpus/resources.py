"""The names under which nodes advertise GPUs."""

from labspawner.cluster.client.api import Json
from labspawner.cluster.client.quantities import whole
from labspawner.core.model.cards import Vendor

NVIDIA = "nvidia.com/gpu"
AMD = "amd.com/gpu"
SHARED_SUFFIX = ".shared"
MIG_PREFIX = "nvidia.com/mig-"

TOLERATIONS: list[Json] = [
    {"key": key, "operator": "Exists", "effect": "NoSchedule"} for key in (NVIDIA, AMD)
]
"""Tolerations for the taints with which operators keep other work off GPU nodes."""


def vendor_of(resource: str) -> Vendor | None:
    """The vendor whose GPUs a resource counts, or None if it counts none."""
    if resource in (NVIDIA, NVIDIA + SHARED_SUFFIX) or resource.startswith(MIG_PREFIX):
        return Vendor.NVIDIA
    return Vendor.AMD if resource == AMD else None


def is_about_gpus(resource: str) -> bool:
    return vendor_of(resource) is not None or resource.startswith(f"{NVIDIA}mem")


def advertised(node: Json) -> dict[str, int]:
    """A node's GPU resources with their counts, except those left at zero by a plugin that went."""
    capacity = node.get("status", {}).get("capacity", {})
    counts = {name: whole(amount) for name, amount in capacity.items() if vendor_of(name)}
    return {name: count for name, count in counts.items() if count}
