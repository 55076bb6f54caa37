"""Taking a deleted lab's notebooks off the hub, where they would count as named servers."""

from datetime import timedelta

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.client import labelling
from labspawner.cluster.client.pacing import yielding
from labspawner.cluster.objects.labs import lab_id_of
from labspawner.controllers.runner import Controller
from labspawner.core.model.events import Action, Clock
from labspawner.core.model.labs import LabState
from labspawner.history.audit import Audit, Query
from labspawner.operations.servers import NotebookState, Servers

_UNTIL_STOPPED = timedelta(seconds=1)


class DeletedLabController(Controller[str]):
    """Keyed by lab. It forgets servers and their options, and deletes no volume.

    It acts only on a deletion that it saw, or that the audit has. A lab that is merely missing may
    be in another cluster, or in a backup that has yet to be restored.
    """

    name = "deleted_labs"

    def __init__(self, cache: ClusterCache, servers: Servers, audit: Audit, clock: Clock) -> None:
        super().__init__(clock)
        self._labs = cache.labs
        self._servers = servers
        self._audit = audit
        self._seen_going: set[str] = set()
        """The ids of the labs whose files were seen being deleted."""
        cache.changes.follow("lab", self._see)
        for name in servers.lab_ids():
            self._see(name)

    async def reconcile(self, name: str) -> timedelta | None:
        again = None
        for id in list(self._servers.lab_ids().get(name, ())):
            if not await self._was_deleted(name, id):
                continue
            async for each in yielding(self._servers.placed_in(id)):
                notebook = self._servers.find(each.user, each.name)
                if notebook is None or notebook.lab_id != id or self._is_there(name, id):
                    continue
                if notebook.state is NotebookState.STOPPED:
                    self._servers.remove(notebook)
                else:
                    again = _UNTIL_STOPPED
        return again

    def _see(self, name: str) -> None:
        """Note a deletion as it happens, since nothing may be left of it by the key's turn."""
        lab, namespace = self._labs.by_name.get(name), self._labs.namespaces.get(name)
        if lab and lab.state is LabState.DELETING:
            self._seen_going.add(self._labs.id_of(name) or "")
        elif namespace and labelling.is_deleting(namespace):
            self._seen_going.add(lab_id_of(namespace))
        elif namespace:
            self._seen_going.discard(lab_id_of(namespace))
        self.queue.add(name)

    async def _was_deleted(self, name: str, id: str) -> bool:
        if self._is_there(name, id) or not self._servers.placed_in(id):
            return False
        deletion = Query(lab_id=id, action=Action.LAB_DELETED, limit=1)
        return id in self._seen_going or bool(await self._audit.events(deletion))

    def _is_there(self, name: str, id: str) -> bool:
        """Whether its object or its namespace remains, since either can make it whole again."""
        lab, namespace = self._labs.by_name.get(name), self._labs.namespaces.get(name)
        if lab and self._labs.id_of(name) == id:
            return lab.state is not LabState.DELETING
        if namespace is None or labelling.is_deleting(namespace):
            return False
        return lab_id_of(namespace) == id
