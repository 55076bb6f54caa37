"""The VRAM of well-known NVIDIA cards, for when nothing in the cluster tells it."""

import re

from labspawner.core.base.resources import GIB, MIB
from labspawner.core.model.cards import model_key

# In MiB, as nvidia-smi gives it.
_KNOWN = {
    "a10": 23028,
    "a10g": 23028,
    "a30": 24576,
    "a40": 46068,
    "b200": 183359,
    "geforce rtx 3090": 24576,
    "h100 80gb": 81559,
    "h100 mega 80gb": 81559,
    "h200": 143771,
    "h200 141gb": 143771,
    "l4": 23034,
    "l40": 46068,
    "l40s": 46068,
    "t4": 15360,
    # GKE's names for the smaller A100, and for the older cards in the sizes that it has.
    "tesla a100": 40960,
    "tesla p100": 16384,
    "tesla p4": 7680,
    "tesla t4": 15360,
    "tesla v100": 16384,
}
_SIZE_IN_NAME = re.compile(r"\b(\d{1,4})gb\b")


def vram_of(model: str) -> int | None:
    name = model_key(model).removeprefix("nvidia ")
    if name in _KNOWN:
        return _KNOWN[name] * MIB
    size = _SIZE_IN_NAME.search(name)
    return int(size[1]) * GIB if size else None
