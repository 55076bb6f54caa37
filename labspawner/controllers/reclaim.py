"""Evicting the spare jobs that are in the way of other work."""

from datetime import timedelta

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.client.api import Json
from labspawner.controllers.evictions import EvictionController
from labspawner.controllers.runner import Controller
from labspawner.core.ledger.making_room import to_evict
from labspawner.core.model.events import Clock
from labspawner.core.model.jobs import GAVE_WAY

# Its place can change, and a spare job that was on its way can land, without a word of its pod.
_POLL = timedelta(seconds=1)


class ReclaimController(Controller[str]):
    """Keyed by the id of a pod that needs room.

    That pod waits in Kubernetes, which starts it when the spare jobs have gone. So a restart of the
    hub loses nothing, and a server outside labs gets its room too.
    """

    name = "reclaim"

    def __init__(self, cache: ClusterCache, evictions: EvictionController, clock: Clock) -> None:
        super().__init__(clock)
        self._cache = cache
        self._evictions = evictions
        self._chosen: dict[str, set[str]] = {}
        """For each pod, the spare jobs that were chosen to give way to it."""
        cache.pod_listeners.append(self._see)
        cache.changes.follow("pod", lambda key: self._see(cache.pods.get(key)))
        self.queue.add_all(each.id for each in cache.ledger.all_workloads if not each.started)

    async def reconcile(self, id: str) -> timedelta | None:
        ledger = self._cache.snapshot().ledger
        workload, earlier = ledger.workload(id), self._chosen.pop(id, set())
        if workload is None or workload.is_spare or workload.is_leaving:
            return None
        # A choice stands while it waits, or each look could choose others.
        chosen = set() if workload.scheduled else earlier & ledger.ids
        going = chosen.union(*self._chosen.values())
        chosen.update(each.id for each in to_evict(ledger, workload, going))
        for victim in filter(None, map(ledger.workload, chosen)):
            if victim.pod:
                self._evictions.evict(victim, GAVE_WAY, requeue=True)
        if chosen:
            self._chosen[id] = chosen
        is_pending = not workload.scheduled and ledger.node_usage.spare_jobs
        return _POLL if chosen or is_pending else None

    def _see(self, pod: Json | None) -> None:
        if pod and self._cache.ledger.node_usage.spare_jobs:
            self.queue.add(pod["metadata"]["uid"])
