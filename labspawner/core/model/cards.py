"""GPUs as the cluster hands them out, and what a pod asks of them."""

import re
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache

from labspawner.core.base.resources import MIB
from labspawner.core.base.text import _


class Vendor(StrEnum):
    NVIDIA = "nvidia"
    AMD = "amd"


class Enforcement(StrEnum):
    """How a notebook is kept to its VRAM."""

    HARDWARE = "hardware"
    COOPERATIVE = "cooperative"
    NONE = "none"


ENFORCEMENT_TEXTS = {
    Enforcement.HARDWARE: _("The hardware enforces the VRAM cap."),
    Enforcement.COOPERATIVE: _(
        "The VRAM cap is cooperative: software enforces it, not the hardware."
    ),
    Enforcement.NONE: _(
        "The VRAM cap is not enforced: notebooks that share the card can take each other's VRAM."
    ),
}


@dataclass(frozen=True, slots=True)
class CardKind:
    """Cards that are alike. Unless it is `divisible`, a pod takes all of `vram` or none."""

    provider: str
    resource: str
    vendor: Vendor
    model: str
    vram: int
    enforcement: Enforcement
    divisible: bool = False
    one_per_pod: bool = False
    selector: tuple[tuple[str, str], ...] = ()
    """What tells it from other kinds: its nodes' labels, or with DRA its own attributes."""
    step: int = MIB
    """If it is divisible, every part is a multiple of this."""
    preemptible: bool = True
    """Whether the scheduler would evict a pod of lower priority to free it."""


@dataclass(frozen=True, slots=True)
class Card:
    """A whole card, a MIG slice, or one share of the card that it is `part_of`."""

    id: str
    kind: CardKind
    shares: int = 1
    """How many containers can use it at once."""
    healthy: bool = True
    part_of: str | None = None
    cores: int = 0
    """The percent of its compute that can be handed out, or 0 if nobody counts that."""

    @property
    def vram(self) -> int:
        return self.kind.vram


@dataclass(frozen=True, slots=True)
class GpuAsk:
    """A request for `count` distinct cards of one node: `vram` of each, or else `percent`."""

    count: int
    vram: int = 0
    model: str | None = None
    vendor: Vendor | None = None
    resource: str | None = None
    percent: int = 100
    cores: int = 0
    """The percent of each card's compute that it reserves, where that is counted."""

    def matches(self, kind: CardKind) -> bool:
        return (
            self.vendor in (None, kind.vendor)
            and self.resource in (None, kind.resource)
            and (self.model is None or model_key(self.model) == model_key(kind.model))
        )

    def accepts(self, kind: CardKind) -> bool:
        """Whether this kind can serve.

        A larger whole card cannot: it costs more than was checked.
        """
        is_affordable = kind.divisible or not self.vram or kind.vram <= self.vram
        return is_affordable and not (kind.one_per_pod and self.count > 1) and self.matches(kind)

    def takes_of(self, card: Card | CardKind) -> int:
        return self.vram or card.vram * self.percent // 100


@lru_cache(maxsize=1024)
def model_key(model: str) -> str:
    """A model's name for comparison. Node labels use hyphens or underscores, and HAMi spaces."""
    return " ".join(re.split(r"[\s_-]+", model.casefold().strip()))
