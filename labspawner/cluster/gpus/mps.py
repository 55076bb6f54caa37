"""MPS: equal shares of a card, each held to its VRAM by NVIDIA's daemon."""

from labspawner.cluster.gpus.nvidia import Features, NvidiaPlugin
from labspawner.core.model.cards import Enforcement


class Mps(NvidiaPlugin):
    name = "mps"
    enforcement = Enforcement.COOPERATIVE
    # The plugin fails a pod that asks for more, and only after it was scheduled.
    one_per_pod = True

    def runs(self, features: Features) -> bool:
        return features.replicas > 1 and features.sharing == "mps"
