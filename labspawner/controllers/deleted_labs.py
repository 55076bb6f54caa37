"""Taking a deleted lab's notebooks off the hub, where they would count as named servers."""

from datetime import timedelta

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.client import labelling
from labspawner.cluster.client.pacing import yielding
from labspawner.controllers.runner import Controller
from labspawner.core.model.events import Clock
from labspawner.core.model.labs import LabState
from labspawner.operations.servers import NotebookState, Servers

_UNTIL_STOPPED = timedelta(seconds=1)
# The cache tells nobody when the namespace of a lab with no object goes.
_WHILE_LOST = timedelta(minutes=1)


class DeletedLabController(Controller[str]):
    """Keyed by lab. It forgets servers and their options, and deletes no volume."""

    name = "deleted_labs"

    def __init__(self, cache: ClusterCache, servers: Servers, clock: Clock) -> None:
        super().__init__(clock)
        self._cache = cache
        self._servers = servers
        cache.changes.follow("lab", self.queue.add)
        self.queue.add_all(servers.lab_ids())

    async def reconcile(self, name: str) -> timedelta | None:
        left = [
            (id, each)
            for id in self._servers.lab_ids().get(name, ())
            if self._is_deleted(name, id)
            for each in self._servers.placed_in(id)
        ]
        again = _WHILE_LOST if name in self._cache.labs.lost_labs else None
        async for id, each in yielding(left):
            notebook = self._servers.find(each.user, each.name)
            if notebook is None or notebook.lab_id != id:
                continue
            if notebook.state is NotebookState.STOPPED:
                self._servers.remove(notebook)
            else:
                again = _UNTIL_STOPPED
        return again

    def _is_deleted(self, name: str, id: str) -> bool:
        """Whether the lab of this id is gone for good.

        One that has lost only its object, or only its namespace, can be made whole again.
        """
        labs = self._cache.labs
        if lab := labs.by_name.get(name):
            is_replaced = lab.state is LabState.READY and lab.id != id
            return lab.state is LabState.DELETING or is_replaced
        namespace = labs.namespaces.get(name)
        return namespace is None or labelling.is_deleting(namespace)
