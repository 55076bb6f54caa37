"""Time-slicing: turns on a card or a MIG slice. Each is charged an equal share of its VRAM."""

from labspawner.cluster.gpus.nvidia import Features, NvidiaPlugin
from labspawner.core.model.cards import Enforcement


class TimeSlicing(NvidiaPlugin):
    name = "time-slicing"
    enforcement = Enforcement.NONE
    # Two turns may be on the same card, and would then give no second GPU.
    one_per_pod = True

    def runs(self, features: Features) -> bool:
        # Older plugins have no label for the strategy, and know only this one.
        return features.replicas > 1 and features.sharing != "mps"
