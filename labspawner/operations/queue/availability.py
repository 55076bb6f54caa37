"""What is free of each card model, for anyone who asks."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from zlib import crc32

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.core.admission.gpu_offers import ModelOffer, model_offers
from labspawner.core.base.text import Text, _
from labspawner.operations.queue.manager import QueueManager


@dataclass(frozen=True)
class ModelAvailability:
    """One model as a newcomer finds it. It names no person, lab or node."""

    model: str
    short_name: str
    cards: int
    free_cards: int
    largest_free: int
    vram: int
    divisible: bool
    on_demand: bool
    waiting: int
    promised: int
    availability: Text = field(compare=False)
    """`text` without the model's name."""

    @classmethod
    def of(cls, offer: ModelOffer) -> "ModelAvailability":
        return cls(
            offer.model,
            offer.short_name,
            offer.cards,
            offer.free_cards,
            offer.largest_free,
            offer.vram,
            offer.divisible,
            offer.on_demand,
            offer.waiting,
            offer.promised,
            offer.availability,
        )

    @property
    def text(self) -> Text:
        return _("{model}: {availability}", model=self.short_name, availability=self.availability)


class Availability:
    """Worked out once for each change of the ledger or the waitlist, however many read it."""

    def __init__(self, cache: ClusterCache, waitlist: QueueManager) -> None:
        self._cache = cache
        self._waitlist = waitlist
        self._models: list[ModelAvailability] = []
        self._worked_out_at: Hashable = None
        self._revision = 0

    def models(self) -> list[ModelAvailability]:
        """The smallest first. Refuses while the cluster is unknown."""
        self._refresh()
        return list(self._models)

    def revision(self) -> Hashable:
        """A value that changes only when `models` does. None while the cluster is unknown."""
        if not self._cache.known:
            return None
        self._refresh()
        return self._revision

    def _refresh(self) -> None:
        versions = self._cache.snapshot().ledger.version, self._waitlist.decisions
        if versions == self._worked_out_at:
            return
        models = list(map(ModelAvailability.of, model_offers(self._waitlist.behind_everyone())))
        if models != self._models:
            # Of the answer itself, so that it means the same after a restart of the hub.
            self._models, self._revision = models, crc32(repr(models).encode())
        self._worked_out_at = versions
