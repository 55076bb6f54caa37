"""Annotating and deleting pods. A launch creates its own."""

from collections.abc import Mapping

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.client.api import PODS
from labspawner.cluster.client.labelling import annotations_of
from labspawner.cluster.stores.writes import kubernetes_errors, patch_version, until_seen
from labspawner.core.model.holdings import Workload


class PodStore:
    def __init__(self, cache: ClusterCache) -> None:
        self._cache = cache

    async def annotate(self, workload: Workload, notes: Mapping[str, str | None]) -> None:
        """Raises `Outdated` if its pod has changed since the cache last saw it."""
        cache, key = self._cache, workload.pod_key
        if (pod := cache.pods.get(key)) is None:
            return

        def is_seen() -> bool:
            now = cache.pods.get(key)
            return not now or all(annotations_of(now).get(each) == notes[each] for each in notes)

        path, changes = PODS.path(workload.namespace, workload.pod), {"annotations": notes}
        version, topic = pod["metadata"]["resourceVersion"], ("pod", key)
        await patch_version(
            cache, path, version, {"metadata": changes}, topic, lambda: cache.pods.get(key)
        )
        await until_seen(cache, topic, is_seen)

    async def delete(self, workload: Workload, grace: int | None) -> None:
        path = PODS.path(workload.namespace, workload.pod)
        with kubernetes_errors(self._cache):
            await self._cache.api.delete(path, uid=workload.id, grace=grace)
