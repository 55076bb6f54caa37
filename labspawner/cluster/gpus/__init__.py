"""GPU providers, one module each, and the set of them that a hub uses."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from labspawner.cluster.client.api import Json
from labspawner.cluster.client.quantities import Quantity
from labspawner.cluster.gpus.amd import Amd
from labspawner.cluster.gpus.declared import Declaration, Declared
from labspawner.cluster.gpus.hami import Hami
from labspawner.cluster.gpus.mig import Mig
from labspawner.cluster.gpus.mps import Mps
from labspawner.cluster.gpus.provider import Provider
from labspawner.cluster.gpus.resources import is_about_gpus
from labspawner.cluster.gpus.time_slicing import TimeSlicing
from labspawner.cluster.gpus.whole_cards import WholeCards
from labspawner.core.model.cards import Card, CardKind, GpuAsk
from labspawner.core.model.hardware import Assignment


@dataclass(frozen=True)
class Providers:
    """A hub's providers, in order. If two find the same resource on a node, the earlier has it."""

    all: tuple[Provider, ...]
    runtime_class: str = ""

    @classmethod
    def standard(
        cls,
        hami: Hami,
        pools: Sequence[Declaration] = (),
        unlabelled: Sequence[Declaration] = (),
        runtime_class: str = "",
    ) -> "Providers":
        # A pool's description beats its nodes' labels. If the two differed by a few MiB, a
        # launch would add a node sooner than take the free card of one that runs.
        labelled = (WholeCards(), TimeSlicing(), Mps(), Mig(), Amd())
        return cls((hami, Declared(pools), *labelled, Declared(unlabelled)), runtime_class)

    def of(self, kind: CardKind) -> Provider:
        return next(provider for provider in self.all if provider.name == kind.provider)

    def cards(self, node: Json) -> tuple[Card, ...]:
        cards: list[Card] = []
        for provider in self.all:
            taken = {card.kind.resource for card in cards}
            cards += [card for card in provider.cards(node) if card.kind.resource not in taken]
        return tuple(cards)

    def asked(self, resources: Mapping[str, Quantity]) -> GpuAsk | None:
        if not any(map(is_about_gpus, resources)):
            return None
        return next(filter(None, (provider.asked(resources) for provider in self.all)), None)

    def assigned(self, pod: Json) -> Assignment | None:
        return next(filter(None, (provider.assigned(pod) for provider in self.all)), None)

    def limits(self, kind: CardKind, ask: GpuAsk) -> dict[str, str]:
        return self.of(kind).limits(kind, ask)

    def quota(self, vram: int, kinds: Sequence[CardKind]) -> dict[str, str]:
        return {key: value for each in self.all for key, value in each.quota(vram, kinds).items()}
