"""GPU providers, one module each, and the set of them that a hub uses."""

from collections.abc import Mapping
from dataclasses import dataclass

from labspawner.cluster.api import Json
from labspawner.cluster.gpus.provider import Provider
from labspawner.cluster.quantities import Quantity
from labspawner.core.hardware import Card, GpuAsk, Spot

TOLERATION: Json = {"key": "nvidia.com/gpu", "operator": "Exists", "effect": "NoSchedule"}
"""Operators taint GPU nodes with this key to keep other work off them."""


@dataclass(frozen=True)
class Providers:
    all: tuple[Provider, ...]

    def named(self, name: str) -> Provider:
        return next(provider for provider in self.all if provider.name == name)

    @property
    def resource_names(self) -> frozenset[str]:
        return frozenset().union(*(provider.resource_names for provider in self.all))

    def cards(self, node: Json) -> tuple[Card, ...]:
        return next(filter(None, (provider.cards(node) for provider in self.all)), ())

    def asked(self, resources: Mapping[str, Quantity]) -> GpuAsk | None:
        return next(filter(None, (provider.asked(resources) for provider in self.all)), None)

    def assigned(self, pod: Json) -> Spot | None:
        return next(filter(None, (provider.assigned(pod) for provider in self.all)), None)

    def quota(self, vram: int) -> dict[str, str]:
        return {key: value for each in self.all for key, value in each.quota(vram).items()}
