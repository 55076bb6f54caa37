"""The names under which nodes advertise GPUs."""

import re

from labspawner.cluster.client.api import Json
from labspawner.cluster.client.quantities import whole
from labspawner.core.model.cards import Vendor

NVIDIA = "nvidia.com/gpu"
AMD = "amd.com/gpu"
SHARED_SUFFIX = ".shared"
MIG_PREFIX = "nvidia.com/mig-"
# With the plugin's "mixed" naming: a card's compute partitioning, then its memory's.
_AMD_PARTITION = re.compile(r"amd\.com/[a-z]px_nps\d")

TOLERATIONS: list[Json] = [
    {"key": key, "operator": "Exists", "effect": "NoSchedule"} for key in (NVIDIA, AMD)
]
"""Tolerations for the taints with which operators keep other work off GPU nodes."""


def vendor_of(resource: str) -> Vendor | None:
    """The vendor whose GPUs a resource counts, or None if it counts none."""
    if resource in (NVIDIA, NVIDIA + SHARED_SUFFIX) or resource.startswith(MIG_PREFIX):
        return Vendor.NVIDIA
    return Vendor.AMD if resource == AMD or _AMD_PARTITION.fullmatch(resource) else None


def advertised(node: Json) -> dict[str, int]:
    """A node's GPU resources with their counts, except those left at zero by a plugin that went."""
    capacity = node.get("status", {}).get("capacity", {})
    counts = {name: whole(amount) for name, amount in capacity.items() if vendor_of(name)}
    return {name: count for name, count in counts.items() if count}
