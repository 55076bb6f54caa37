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
"""Operators taint GPU nodes with these keys to keep other work off them."""


def vendor_of(resource: str) -> Vendor | None:
    """None for a resource that does not count GPUs."""
    if resource in (NVIDIA, NVIDIA + SHARED_SUFFIX) or resource.startswith(MIG_PREFIX):
        return Vendor.NVIDIA
    return Vendor.AMD if resource == AMD else None


def is_about_gpus(resource: str) -> bool:
    return vendor_of(resource) is not None or resource.startswith(f"{NVIDIA}mem")


def advertised(node: Json) -> dict[str, int]:
    """A kubelet keeps a resource at zero after its plugin has gone."""
    capacity = node.get("status", {}).get("capacity", {})
    counts = {name: whole(amount) for name, amount in capacity.items() if vendor_of(name)}
    return {name: count for name, count in counts.items() if count}
