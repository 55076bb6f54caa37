"""Writing `Waiter` objects so that the next read shows the write."""

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.cache.workloads import WORKLOADS
from labspawner.cluster.client.api import WAITERS
from labspawner.cluster.objects.waiters import WaitingNotebook
from labspawner.cluster.stores.writes import WATCH_SECONDS, kubernetes_errors, until_seen


class WaiterStore:
    def __init__(self, cache: ClusterCache) -> None:
        self._cache = cache

    async def put(self, entry: WaitingNotebook) -> None:
        """Store an entry in place of any other for that notebook."""
        api = self._cache.api
        with kubernetes_errors(self._cache):
            await api.delete(self._path(entry))
            await api.create(WAITERS.path(self._cache.site.namespace), entry.manifest())
        await until_seen(self._cache, WORKLOADS, lambda: self._is_seen(entry))

    async def set_hours(self, entry: WaitingNotebook) -> None:
        changes = {"spec": {"hours": entry.manifest()["spec"].get("hours")}}
        with kubernetes_errors(self._cache):
            await self._cache.api.patch(self._path(entry), changes)
        await until_seen(self._cache, WORKLOADS, lambda: self._is_seen(entry))

    async def delete(self, entry: WaitingNotebook) -> None:
        with kubernetes_errors(self._cache):
            await self._cache.api.delete(self._path(entry))
        await self._cache.changes.until(WORKLOADS, lambda: not self._is_seen(entry), WATCH_SECONDS)

    def _is_seen(self, entry: WaitingNotebook) -> bool:
        return self._cache.workloads.notebooks.get(entry.object_name) == entry

    def _path(self, entry: WaitingNotebook) -> str:
        return WAITERS.path(self._cache.site.namespace, entry.object_name)
