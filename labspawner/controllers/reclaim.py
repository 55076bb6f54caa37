"""Evicting the spare jobs that are in the way of other work."""

from datetime import datetime, timedelta

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.client import labelling
from labspawner.cluster.client.api import Json
from labspawner.cluster.stores.pods import PodStore
from labspawner.cluster.stores.writes import redone_if_outdated
from labspawner.controllers.evictions import EvictionController
from labspawner.controllers.runner import Controller
from labspawner.core.base.text import written
from labspawner.core.ledger.making_room import to_evict, waits_for_room
from labspawner.core.model.events import Clock
from labspawner.core.model.holdings import Workload
from labspawner.core.model.jobs import GAVE_WAY

# Its place can change, and a spare job that was on its way can land, without a word of its pod.
_POLL = timedelta(seconds=1)
_REMIND_EVERY = timedelta(seconds=3)


class ReclaimController(Controller[str]):
    """Keyed by the id of a pod that needs room.

    That pod waits in Kubernetes, which starts it when the spare jobs have gone. So a restart of the
    hub loses nothing, and a server outside labs gets its room too.
    """

    name = "reclaim"

    def __init__(
        self, cache: ClusterCache, evictions: EvictionController, pods: PodStore, clock: Clock
    ) -> None:
        super().__init__(clock)
        self._cache = cache
        self._evictions = evictions
        self._pods = pods
        self._remind_at: dict[str, datetime] = {}
        """For each pod that has waited for room, when the scheduler is next told of it."""
        self._chosen: dict[str, set[str]] = {}
        """For each pod, the spare jobs that were chosen to give way to it."""
        cache.pod_listeners.append(self._see)
        cache.changes.follow("pod", lambda key: self._see(cache.pods.get(key)))
        self.queue.add_all(each.id for each in cache.ledger.all_workloads if not each.started)

    @redone_if_outdated
    async def reconcile(self, id: str) -> timedelta | None:
        ledger = self._cache.snapshot().ledger
        workload, earlier = ledger.workload(id), self._chosen.pop(id, set())
        if workload is None or workload.is_spare or workload.is_leaving:
            self._remind_at.pop(id, None)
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
        await self._remind_the_scheduler(workload)
        is_pending = not workload.scheduled and ledger.node_usage.spare_jobs
        return _POLL if chosen or is_pending or id in self._remind_at else None

    async def _remind_the_scheduler(self, workload: Workload) -> None:
        """Change a pod that now has its room, since that makes the scheduler try it again.

        It does so by itself as a spare job ends, but HAMi may then still count that job. Its next
        try would be five minutes later.
        """
        id, cache, now = workload.id, self._cache, self.clock()
        if workload.scheduled or cache.labs.by_name.at(workload.namespace) is None:
            self._remind_at.pop(id, None)
        elif waits_for_room(cache.ledger, workload):
            self._remind_at[id] = now + _REMIND_EVERY
        elif id in self._remind_at and now >= self._remind_at[id]:
            self._remind_at[id] = now + _REMIND_EVERY
            await self._pods.annotate(workload, {labelling.ROOM_MADE: written(now)})

    def _see(self, pod: Json | None) -> None:
        if pod and self._cache.ledger.node_usage.spare_jobs:
            self.queue.add(pod["metadata"]["uid"])
