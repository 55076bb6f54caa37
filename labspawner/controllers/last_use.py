"""Noting the last day on which each lab and volume was used.

It is written on the objects themselves, so that a lost history makes nothing look abandoned.
"""

from datetime import datetime, timedelta

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.client import labelling
from labspawner.cluster.client.api import Json
from labspawner.cluster.objects.pods import claims_of, has_ended
from labspawner.cluster.stores.namespaces import NamespaceStore
from labspawner.controllers.runner import Controller
from labspawner.core.model.events import Clock

# The key that comes at the start of each day, when all that still runs is used again.
_MIDNIGHT = ("", None)


class LastUseController(Controller[tuple[str, str | None]]):
    """Keyed by a namespace that is in use, with a claim in it or with None."""

    name = "last_use"

    def __init__(self, cache: ClusterCache, store: NamespaceStore, clock: Clock) -> None:
        super().__init__(clock)
        self._cache = cache
        self._store = store
        cache.pod_listeners.append(self._see)
        self._today = clock().date()
        self._add_all_in_use()

    async def reconcile(self, key: tuple[str, str | None]) -> timedelta | None:
        now = self.clock()
        if now.date() != self._today:
            self._today = now.date()
            self._add_all_in_use()
        if key != _MIDNIGHT:
            await self._note(*key, now)
            return None
        return now.replace(hour=0, minute=0, second=0, microsecond=0) + timedelta(days=1) - now

    def _add_all_in_use(self) -> None:
        self.queue.add(_MIDNIGHT)
        for lab in self._cache.labs.by_name.values():
            for workload in self._cache.ledger.workloads(lab.namespace):
                self.queue.add_all((lab.namespace, claim) for claim in (None, *workload.claims))

    def _see(self, pod: Json) -> None:
        if not has_ended(pod):
            self.queue.add_all(
                (pod["metadata"]["namespace"], claim) for claim in (None, *claims_of(pod["spec"]))
            )

    async def _note(self, namespace: str, claim: str | None, now: datetime) -> None:
        labs = self._cache.labs
        lab = labs.by_name.at(namespace)
        if not (item := lab and labs.namespaces.get(lab.name)):
            return
        if claim:
            volume = self._cache.ledger.claim(namespace, claim)
            last = volume.last_used if volume else None
        else:
            last = labelling.last_used(item)
        if last and last.date() < now.date():
            await self._store.note_use(namespace, claim, now.date())
