"""Whole AMD cards, as ROCm's node labeller describes them."""

import re

from labspawner.cluster.client.api import Json
from labspawner.cluster.client.labelling import labels_of
from labspawner.cluster.gpus.device_plugin import DevicePlugin
from labspawner.cluster.gpus.resources import AMD
from labspawner.core.base.resources import GIB
from labspawner.core.model.cards import CardKind, Enforcement, Vendor

# `vram=16G`, or `vram.16G=<count>` on a node whose cards differ. The G is GiB.
_VRAM = re.compile(r"(?:beta\.)?amd\.com/gpu\.vram[=.]([1-9]\d{0,4})G(?:=\d+)?")
_PRODUCT = "amd.com/gpu.product-name"
_UNPARTITIONED = "amd.com/spx_"


class Amd(DevicePlugin):
    name = "amd"

    def read(self, node: Json, resource: str) -> tuple[CardKind, int] | None:
        labels = labels_of(node)
        found = {key: _VRAM.fullmatch(f"{key}={value}") for key, value in labels.items()}
        sizes = {key: int(match[1]) for key, match in found.items() if match}
        is_whole_card = resource == AMD or resource.startswith(_UNPARTITIONED)
        # The plugin may hand out any of a node's cards, so if they differ no charge is right.
        if not is_whole_card or len(set(sizes.values())) != 1:
            return None
        size = min(sizes.values())
        keys = [min(sizes), *labels.keys() & {_PRODUCT}]
        kind = CardKind(
            provider=self.name,
            resource=resource,
            vendor=Vendor.AMD,
            model=labels.get(_PRODUCT, f"AMD GPU {size}GB").replace("_", " "),
            vram=size * GIB,
            enforcement=Enforcement.HARDWARE,
            selector=tuple((key, labels[key]) for key in keys),
        )
        return kind, 1
