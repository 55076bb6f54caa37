"""What every way of handing out GPUs has to answer."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from labspawner.cluster.api import Json
from labspawner.cluster.quantities import Quantity
from labspawner.core.hardware import Card, GpuAsk, Spot
from labspawner.core.text import Text


class Provider(Protocol):
    name: str
    enforcement: Text
    """How a notebook is kept to its VRAM, for pages to show."""
    resource_names: frozenset[str]

    def cards(self, node: Json) -> tuple[Card, ...]:
        """The node's cards, or none if this provider does not run there."""

    def asked(self, resources: Mapping[str, Quantity]) -> GpuAsk | None:
        """What one container's limits ask for."""

    def assigned(self, pod: Json) -> Spot | None:
        """The cards that the pod was given, once it has been."""

    def limits(self, ask: GpuAsk) -> dict[str, str]:
        """The container limits that ask for these cards."""

    def steer(self, pod: Json, model: str | None, models: Sequence[str]) -> None:
        """Make a pod with those limits reach `model`, of all the cluster's `models`."""

    def quota(self, vram: int) -> dict[str, str]:
        """The ResourceQuota entries for a lab's VRAM."""
