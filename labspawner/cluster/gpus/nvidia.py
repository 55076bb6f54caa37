"""NVIDIA's device plugin, as the labels of GPU Feature Discovery describe it."""

from dataclasses import dataclass
from typing import ClassVar

from labspawner.cluster.client.api import Json
from labspawner.cluster.client.labelling import labels_of
from labspawner.cluster.gpus.device_plugin import DevicePlugin
from labspawner.cluster.gpus.hami import is_registered
from labspawner.cluster.gpus.resources import SHARED_SUFFIX, advertised, vendor_of
from labspawner.core.base.resources import MIB
from labspawner.core.model.cards import CardKind, Enforcement, Vendor


@dataclass(frozen=True)
class Features:
    product: str
    replicas: int
    sharing: str | None


class NvidiaPlugin(DevicePlugin):
    enforcement: ClassVar[Enforcement]
    one_per_pod: ClassVar[bool] = False

    def runs(self, features: Features) -> bool:
        raise NotImplementedError

    def read(self, node: Json, resource: str) -> tuple[CardKind, int] | None:
        labels = labels_of(node)
        stem = resource.removesuffix(SHARED_SUFFIX)
        # The memory label, not a slice's name: a "1g.12gb" can have 11008 MiB.
        memory, product = labels.get(f"{stem}.memory"), labels.get(f"{stem}.product", "NVIDIA GPU")
        if vendor_of(resource) is not Vendor.NVIDIA or not memory or is_registered(node):
            return None
        # Beside renamed shares, the plain name is the cards that are not shared.
        is_unshared = resource + SHARED_SUFFIX in advertised(node)
        replicas = 1 if is_unshared else max(1, int(labels.get(f"{stem}.replicas", 1)))
        share = int(memory) // replicas
        features = Features(product, replicas, labels.get(f"{stem}.sharing-strategy"))
        # More units than the labels account for are another plugin's, such as HAMi's.
        cards = labels.get(f"{stem}.count")
        is_accounted_for = cards is None or advertised(node)[resource] <= int(cards) * replicas
        if share <= 0 or not is_accounted_for or not self.runs(features):
            return None
        keys = (f"{stem}.{key}" for key in ("product", "memory", "replicas", "sharing-strategy"))
        kind = CardKind(
            provider=self.name,
            resource=resource,
            vendor=Vendor.NVIDIA,
            model=product.removesuffix("-SHARED").replace("-", " "),
            vram=share * MIB,
            enforcement=self.enforcement,
            one_per_pod=self.one_per_pod,
            selector=tuple((key, labels[key]) for key in keys if key in labels),
        )
        return kind, replicas
