"""MIG slices, under `nvidia.com/gpu` (single) or a name for each size (mixed)."""

from labspawner.cluster.gpus.nvidia import Features, NvidiaPlugin
from labspawner.core.model.cards import Enforcement


class Mig(NvidiaPlugin):
    name = "mig"
    enforcement = Enforcement.HARDWARE

    def runs(self, features: Features) -> bool:
        return features.replicas == 1 and "-MIG-" in features.product
