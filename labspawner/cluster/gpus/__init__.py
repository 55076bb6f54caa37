"""GPU providers, one module each, and the set of them that a hub uses."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from labspawner.cluster.client.api import Json
from labspawner.cluster.client.quantities import Quantity
from labspawner.cluster.gpus.amd import Amd
from labspawner.cluster.gpus.declared import Declaration, Declared
from labspawner.cluster.gpus.dra import CLASSES, Dra
from labspawner.cluster.gpus.hami import USUAL_NAMES, Hami
from labspawner.cluster.gpus.inferred import Inferred
from labspawner.cluster.gpus.mig import Mig
from labspawner.cluster.gpus.mps import Mps
from labspawner.cluster.gpus.provider import Provider
from labspawner.cluster.gpus.resources import vendor_of
from labspawner.cluster.gpus.time_slicing import TimeSlicing
from labspawner.cluster.gpus.whole_cards import WholeCards
from labspawner.core.model.cards import Card, CardKind, GpuAsk, Vendor
from labspawner.core.model.hardware import Assignment


@dataclass(frozen=True)
class Providers:
    """A hub's providers, in order. If two find the same resource on a node, the earlier has it."""

    all: tuple[Provider, ...]
    runtime_class: str = ""
    hami: Hami = field(default_factory=Hami)
    dra: Dra = field(default_factory=Dra)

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
        dra = Dra()
        providers = (hami, Declared(pools), *labelled, Declared(unlabelled), Inferred(), dra)
        return cls(providers, runtime_class, hami, dra)

    def of(self, kind: CardKind) -> Provider:
        return next(provider for provider in self.all if provider.name == kind.provider)

    def cards(self, node: Json) -> tuple[Card, ...]:
        cards: list[Card] = []
        for provider in self.all:
            taken = {card.kind.resource for card in cards}
            # HAMi and DRA have other names for the cards that a device plugin would have.
            is_exclusive = provider is self.dra or any(card.kind.divisible for card in cards)
            vendors = {card.kind.vendor for card in cards if is_exclusive and card.healthy}
            cards += [
                card
                for card in provider.cards(node)
                if card.kind.resource not in taken and card.kind.vendor not in vendors
            ]
        return tuple(cards)

    def vendor_of(self, resource: str | None) -> Vendor | None:
        """The vendor whose GPUs a resource or a device class counts."""
        if resource in (self.hami.resources.count, *CLASSES.values()):
            return Vendor.NVIDIA
        return vendor_of(resource or "")

    def is_about_gpus(self, resource: str) -> bool:
        if "/" not in resource:
            return False
        return (
            resource in self.hami.resources or resource in USUAL_NAMES or bool(vendor_of(resource))
        )

    def asked(self, resources: Mapping[str, Quantity]) -> GpuAsk | None:
        if not any(map(self.is_about_gpus, resources)):
            return None
        return next(filter(None, (provider.asked(resources) for provider in self.all)), None)

    def assigned(self, pod: Json) -> Assignment | None:
        return next(filter(None, (provider.assigned(pod) for provider in self.all)), None)

    def limits(self, kind: CardKind, ask: GpuAsk) -> dict[str, str]:
        return self.of(kind).limits(kind, ask)

    def quota(self, vram: int, kinds: Sequence[CardKind]) -> dict[str, str]:
        return {key: value for each in self.all for key, value in each.quota(vram, kinds).items()}
