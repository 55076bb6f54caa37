"""What every way of handing out GPUs has to answer."""

from collections.abc import Collection, Mapping, Sequence
from typing import Protocol

from labspawner.cluster.client.api import Json
from labspawner.cluster.client.quantities import Quantity
from labspawner.core.ledger.fleet import Fleet
from labspawner.core.model.cards import Card, CardKind, GpuAsk
from labspawner.core.model.hardware import Assignment


class Provider(Protocol):
    @property
    def name(self) -> str: ...

    def cards(self, node: Json) -> tuple[Card, ...]:
        """The node's cards, or none if this provider does not run there."""

    def asked(self, resources: Mapping[str, Quantity]) -> GpuAsk | None:
        """What one container's limits ask for."""

    def assigned(self, pod: Json) -> Assignment | None:
        """The cards that the pod was given, if the provider tells."""

    def limits(self, kind: CardKind, ask: GpuAsk) -> dict[str, str]:
        """The container limits that ask for these cards."""

    def steer(self, pod: Json, chosen: Sequence[CardKind], fleet: Fleet) -> None:
        """Make a pod with those limits reach cards like the chosen ones, and no others."""

    def may_pin(self, pod: Json) -> bool:
        """False if the pod has wishes of its own about cards, which the ledger does not read."""

    def pin(self, pod: Json, cards: Collection[str]) -> None:
        """Keep a pod to the cards with these ids, if the provider lets them be named."""

    def avoid(self, pod: Json, cards: Collection[str]) -> None:
        """Keep a pod off the cards with these ids, if the provider lets them be named."""

    def objects_for(self, pod: Json, chosen: Sequence[CardKind]) -> list[Json]:
        """What must exist in the namespace of a pod that was steered. None of it ever changes."""

    def quota(self, vram: int, kinds: Sequence[CardKind]) -> dict[str, str]:
        """The ResourceQuota entries for a lab's VRAM, given every kind in the cluster."""
