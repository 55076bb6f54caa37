"""What a job's run reserved and used, and the size that would suit it."""

from dataclasses import asdict, dataclass, replace
from datetime import datetime
from math import ceil
from typing import Any, NamedTuple, Self

from labspawner.core.base.resources import GIB, MIB, Resource

_HEADROOM = 1.25
# A smaller saving is not worth the risk of a job that fails.
_WORTH_SAYING = 0.7


class Sample(NamedTuple):
    """One reading, so many seconds into a run. None is unknown."""

    seconds: int
    cpu: int | None
    memory: int | None
    vram: int | None
    gpu_percent: int | None


@dataclass(frozen=True)
class Measures:
    """The first amounts are reserved, and `vram` is of all its cards. None is unknown."""

    cpu: int
    memory: int
    gpus: int = 0
    vram: int = 0
    model: str | None = None
    node: str | None = None
    started: datetime | None = None
    cpu_seconds: float | None = None
    mean_cpu: int | None = None
    peak_memory: int | None = None
    peak_vram: int | None = None
    gpu_percent: int | None = None

    def to_json(self) -> dict[str, Any]:
        known = asdict(self) | {"started": self.started and self.started.isoformat()}
        return {key: value for key, value in known.items() if value is not None}

    @classmethod
    def from_json(cls, stored: dict[str, Any] | None) -> Self | None:
        if not stored:
            return None
        started = datetime.fromisoformat(stored["started"]) if "started" in stored else None
        return replace(cls(**stored), started=started)

    def with_task(self, task: "Measures") -> "Measures":
        """An array's measures, which are the first start and the highest use of any task."""
        uses = ("cpu_seconds", "mean_cpu", "peak_memory", "peak_vram", "gpu_percent")
        highest: dict[str, Any] = {
            key: max({getattr(self, key), getattr(task, key)} - {None}, default=None)
            for key in uses
        }
        started = min(filter(None, (self.started, task.started)), default=None)
        return replace(self, node=None, started=started, **highest)


def suggested_size(
    measures: Measures, cpu_step: int, *, ran_out_of_memory: bool
) -> dict[Resource, int]:
    """The amounts that should differ from those reserved. VRAM is per card, and 0 is no GPU."""
    if ran_out_of_memory:
        return {Resource.MEMORY: 2 * measures.memory}
    size = {}
    for resource, reserved, used, step in (
        (Resource.CPU, measures.cpu, measures.mean_cpu, cpu_step),
        (Resource.MEMORY, measures.memory, measures.peak_memory, 512 * MIB),
        (Resource.VRAM, measures.vram, measures.peak_vram, GIB),
    ):
        cards = max(measures.gpus, 1) if resource is Resource.VRAM else 1
        if used is not None and reserved:
            enough = max(1, ceil(used * _HEADROOM / cards / step)) * step
            if enough * cards <= reserved * _WORTH_SAYING:
                size[resource] = enough
    if measures.gpus and measures.peak_vram == 0 and not measures.gpu_percent:
        size[Resource.VRAM] = 0
    return size
