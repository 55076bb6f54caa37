"""Telling cheaply that nothing on a lab's pages has changed, so that a poll need not draw them."""

from collections import Counter
from typing import Any
from uuid import uuid4

from jupyterhub import orm
from sqlalchemy import event, inspect

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.metrics.usage import UsageMonitor
from labspawner.core.model.events import Events
from labspawner.core.model.hardware import Node
from labspawner.core.model.labs import Lab
from labspawner.hub.compat import account_listeners
from labspawner.hub.spawner.saved_state import SavedState
from labspawner.operations.queue.manager import QueueManager

_SHOWN_COLUMNS = ("state", "user_options", "server_id")


class Revisions:
    """A count of the changes in each lab, and one of those that could show in any lab.

    It does not see time pass, or the steps of a start or a stop. Pages allow for those.
    """

    def __init__(
        self, cache: ClusterCache, usage: UsageMonitor, waitlist: QueueManager, events: Events
    ) -> None:
        self._cache = cache
        self._usage = usage
        self._waitlist = waitlist
        self._process = uuid4().hex
        self._in_lab = Counter[str]()
        self._anywhere = 0
        self._nodes: dict[str, Node | None] = {}
        for kind in ("lab", "waiters"):
            cache.changes.follow(kind, self._note)
        cache.changes.follow("node", self._note_node)
        for kind in ("pod", "claims"):
            cache.changes.follow(kind, self._note_object)
        cache.workloads.job_listeners.append(lambda key: self._note(key[0]))
        events.subscribe(lambda each: self._note(each.lab))
        account_listeners.person_listeners.append(lambda _name: self._note_anywhere())
        event.listen(orm.Spawner, "after_update", self._note_update)
        event.listen(orm.Spawner, "after_delete", self._note_server)

    def of(self, lab: Lab) -> object:
        """A value that changes whenever something that is shown of the lab does."""
        return (
            self._process,
            lab.id,
            self._in_lab[lab.name],
            self._anywhere,
            self._usage.version,
            self._cache.promises.version,
            self._waitlist.version_for(lab),
        )

    def _note(self, lab: str) -> None:
        self._in_lab[lab] += 1

    def _note_anywhere(self) -> None:
        self._anywhere += 1

    def _note_object(self, key: str) -> None:
        """The key is a namespace, or "namespace/name"."""
        if lab := self._cache.labs.by_name.at(key.partition("/")[0]):
            self._note(lab.name)

    def _note_node(self, name: str) -> None:
        # Most changes to a node are heartbeats.
        node = self._cache.ledger.nodes.get(name)
        if node != self._nodes.get(name):
            self._nodes[name] = node
            self._note_anywhere()

    def _note_update(self, mapper: Any, connection: Any, row: Any) -> None:
        # Most changes to a server are its last activity.
        columns = inspect(row).attrs
        if any(columns[name].history.has_changes() for name in _SHOWN_COLUMNS):
            for state in columns.state.history.deleted:
                self._note_state(state)
            self._note_server(mapper, connection, row)

    def _note_server(self, _mapper: Any, _connection: Any, row: Any) -> None:
        self._note_state(row.state)

    def _note_state(self, state: Any) -> None:
        if placement := SavedState.read(state).placement:
            self._note(placement.lab)
