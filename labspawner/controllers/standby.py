"""What a hub does while another holds the Lease.

It answers every request. What it stores, such as a job, is acted on by the holder. It launches
notebooks itself, so it has to know who is waiting.
"""

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.controllers.lease import Lease
from labspawner.controllers.runner import Controller
from labspawner.core.model.events import Clock
from labspawner.core.model.request import Key
from labspawner.operations.queue.entries import QueueEntries


class StandbyController(Controller[Key]):
    """Keyed by entry. It reads the waitlist, so that no newcomer takes what is owed to a waiter."""

    name = "standby"
    needs_lease = False

    def __init__(
        self, cache: ClusterCache, lease: Lease, entries: QueueEntries, clock: Clock
    ) -> None:
        super().__init__(clock)
        self._lease = lease
        self._entries = entries
        cache.workloads.entry_listeners.append(self.queue.add)
        self.queue.add_all(cache.workloads.entries)

    async def reconcile(self, key: Key) -> None:
        if not self._lease.is_held:
            await self._entries.try_to_read(key)
