"""Writing `Maintenance` objects, and cordoning nodes."""

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.client.api import MAINTENANCES, NODES, KubeError
from labspawner.cluster.stores.writes import WATCH_SECONDS, kubernetes_errors, until_seen
from labspawner.core.base.text import written
from labspawner.core.model.hardware import Maintenance


class NodeStore:
    def __init__(self, cache: ClusterCache) -> None:
        self._cache = cache

    async def set_maintenance(self, name: str, wanted: Maintenance | None) -> None:
        """Begin or change a node's maintenance. None ends it."""
        cache, seen = self._cache, self._cache.nodes.in_maintenance
        path = MAINTENANCES.path(cache.site.namespace, name)
        spec = wanted and {
            "deadline": written(wanted.deadline),
            "reason": wanted.reason,
            "cordoned": wanted.cordoned,
        }
        with kubernetes_errors(cache):
            if spec is None:
                await cache.api.delete(path)
            elif name in seen:
                await cache.api.patch(path, {"spec": spec})
            else:
                head = {"apiVersion": MAINTENANCES.version, "kind": "Maintenance"}
                manifest = {**head, "metadata": {"name": name}, "spec": spec}
                await cache.api.create(MAINTENANCES.path(cache.site.namespace), manifest)
        await until_seen(cache, ("node", name), lambda: seen.get(name) == wanted)

    async def set_cordon(self, name: str, closed: bool) -> bool:
        """Whether it was done. Without the right to, the node stays open to others' pods."""
        cache, nodes = self._cache, self._cache.ledger.nodes
        changes = {"spec": {"unschedulable": closed or None}}
        with kubernetes_errors(cache):
            try:
                await cache.api.patch(NODES.path(name=name), changes)
            except KubeError as error:
                if error.status not in (403, 404):
                    raise
                return False
        await cache.changes.until(
            ("node", name),
            lambda: name not in nodes or nodes[name].cordoned == closed,
            WATCH_SECONDS,
        )
        return True
