"""The four amounts of a budget, as integers so that they add up exactly."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum
from operator import attrgetter

from labspawner.core.base.text import Text, _, ngettext

CORE = 1000
KIB = 2**10
MIB = 2**20
GIB = 2**30

_amounts = attrgetter("cpu", "memory", "vram", "disk")


class Resource(StrEnum):
    CPU = "cpu"
    MEMORY = "memory"
    VRAM = "vram"
    DISK = "disk"

    def public(self, amount: int) -> int | float:
        """The amount as the API gives it: cores or MiB."""
        unit = CORE if self is Resource.CPU else MIB
        return amount // unit if amount % unit == 0 else amount / unit

    def compact(self, amount: int) -> str:
        """The amount as Kubernetes reads it, and as options and settings have it: 1.5, 4Gi."""
        if self is Resource.CPU:
            return str(self.public(amount))
        if amount % GIB == 0:
            return f"{amount // GIB}Gi"
        return f"{self.public(amount)}Mi"

    def typed(self, amount: int) -> str:
        """The amount as an input box shows it, which reads back exactly: 1.5, 4 GiB."""
        if self is Resource.CPU:
            return self.compact(amount)
        return str(self.in_words(amount))

    def in_words(self, amount: int, beside: int = 0) -> Text:
        """The amount alone: "2 CPUs", "4 GiB". It is in MiB if the one `beside` it is."""
        if self is Resource.CPU:
            return ngettext("{count} CPU", "{count} CPUs", self.public(amount))
        # GiB only where that is exact, so that the figures in a sentence add up.
        if all(each % (GIB // 4) == 0 and not 0 < each < GIB for each in (amount, beside)):
            return _("{number} GiB", number=amount / GIB)
        return _("{number} MiB", number=self.public(amount))

    def named(self, amount: int, beside: int = 0) -> Text:
        """The amount and what it is of: "2 CPUs", "4 GiB of VRAM"."""
        words = self.in_words(amount, beside)
        match self:
            case Resource.CPU:
                return words
            case Resource.MEMORY:
                return _("{amount} of memory", amount=words)
            case Resource.VRAM:
                return _("{amount} of VRAM", amount=words)
            case Resource.DISK:
                return _("{amount} of disk", amount=words)


def bytes_in_words(count: int) -> Text:
    """The size of some files, rounded: "512 bytes", "1.5 MiB"."""
    if count >= GIB:
        return _("{number} GiB", number=round(count / GIB, 1))
    if count >= MIB:
        return _("{number} MiB", number=round(count / MIB, 1))
    if count >= KIB:
        return _("{number} KiB", number=round(count / KIB))
    return ngettext("{count} byte", "{count} bytes", count)


RESOURCE_NAMES = {
    Resource.CPU: _("CPU"),
    Resource.MEMORY: _("Memory"),
    Resource.VRAM: _("VRAM"),
    Resource.DISK: _("Disk"),
}


@dataclass(frozen=True, slots=True)
class Resources:
    """CPU in millicores; memory, VRAM and disk in bytes."""

    cpu: int = 0
    memory: int = 0
    vram: int = 0
    disk: int = 0

    def __getitem__(self, resource: Resource) -> int:
        amount: int = getattr(self, resource)
        return amount

    def __add__(self, other: Resources) -> Resources:
        return Resources(
            self.cpu + other.cpu,
            self.memory + other.memory,
            self.vram + other.vram,
            self.disk + other.disk,
        )

    def __sub__(self, other: Resources) -> Resources:
        return Resources(
            self.cpu - other.cpu,
            self.memory - other.memory,
            self.vram - other.vram,
            self.disk - other.disk,
        )

    def at_least(self, other: Resources) -> Resources:
        return Resources(*map(max, _amounts(self), _amounts(other)))

    def at_most(self, other: Resources) -> Resources:
        return Resources(*map(min, _amounts(self), _amounts(other)))

    def public(self) -> dict[str, int | float]:
        return {resource.value: resource.public(self[resource]) for resource in Resource}

    def compact(self) -> dict[str, str]:
        return {resource.value: resource.compact(self[resource]) for resource in Resource}

    def typed(self) -> dict[str, str]:
        return {resource.value: resource.typed(self[resource]) for resource in Resource}


NOTHING = Resources()
