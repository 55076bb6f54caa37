"""Cards that the operator describes, for nodes that do not say and nodes that do not exist yet."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from labspawner.cluster.client.api import Json
from labspawner.cluster.client.labelling import labels_of
from labspawner.cluster.gpus.device_plugin import DevicePlugin, units
from labspawner.cluster.gpus.resources import vendor_of
from labspawner.core.base.resources import MIB
from labspawner.core.model.cards import Card, CardKind, Enforcement, Vendor


@dataclass(frozen=True)
class Declaration:
    """The cards of nodes with these labels. `vram` is a whole card's, sliced into `shares`."""

    labels: Mapping[str, str]
    resource: str
    model: str
    vram: int
    shares: int = 1

    @property
    def kind(self) -> CardKind:
        return CardKind(
            provider=Declared.name,
            resource=self.resource,
            vendor=vendor_of(self.resource) or Vendor.NVIDIA,
            model=self.model,
            vram=self.vram // self.shares // MIB * MIB,
            enforcement=Enforcement.HARDWARE if self.shares == 1 else Enforcement.NONE,
            one_per_pod=self.shares > 1,
            selector=tuple(sorted(self.labels.items())),
        )

    def cards(self, count: int) -> tuple[Card, ...]:
        return tuple(units(self.kind, self.shares, count * self.shares, count * self.shares))


class Declared(DevicePlugin):
    name = "declared"

    def __init__(self, declarations: Sequence[Declaration]) -> None:
        self._declarations = declarations

    def read(self, node: Json, resource: str) -> tuple[CardKind, int] | None:
        for each in self._declarations:
            if each.resource == resource and each.labels.items() <= labels_of(node).items():
                return each.kind, each.shares
        return None
