"""Whole NVIDIA cards."""

from labspawner.cluster.gpus.nvidia import Features, NvidiaPlugin
from labspawner.core.model.cards import Enforcement


class WholeCards(NvidiaPlugin):
    name = "whole"
    enforcement = Enforcement.HARDWARE

    def runs(self, features: Features) -> bool:
        return features.replicas == 1 and "-MIG-" not in features.product
