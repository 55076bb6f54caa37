"""Kubernetes' own notation for amounts, in which `12k` is 12000 and `1M` a million."""

import math
import re
from fractions import Fraction
from functools import lru_cache

from labspawner.core.base.resources import CORE

_QUANTITY = re.compile(r"([+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d{1,3})?)([numkMGTPE]|[KMGTPE]i)?")
_FACTORS = {
    **{suffix: Fraction(1000) ** power for power, suffix in enumerate("num kMGTPE", -3)},
    **{f"{prefix}i": Fraction(1024) ** power for power, prefix in enumerate("KMGTPE", 1)},
}

Quantity = str | int | float


@lru_cache(maxsize=1024)
def exact(quantity: Quantity) -> Fraction:
    match = _QUANTITY.fullmatch(str(quantity))
    if match is None:
        raise ValueError(f"{quantity!r} is not a Kubernetes quantity")
    return Fraction(match[1]) * _FACTORS[match[2] or " "]


def whole(quantity: Quantity) -> int:
    return math.ceil(exact(quantity))


def millicores(quantity: Quantity) -> int:
    return math.ceil(exact(quantity) * CORE)


def count_in(text: str) -> int | None:
    """The whole number in an annotation, or None, since anyone can have written anything there."""
    return int(text) if text.isdecimal() and len(text) < 10 else None
