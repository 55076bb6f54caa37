"""Putting a node into maintenance, telling those on it, and emptying it at the deadline."""

from dataclasses import dataclass, replace

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.client.api import MAINTENANCES, NODES, KubeError
from labspawner.cluster.stores.locks import KeyedLocks
from labspawner.cluster.stores.writes import WATCH_SECONDS, kubernetes_errors
from labspawner.core.base.fields import End, Fields, ShortText, read
from labspawner.core.base.refusals import Code, refuse, unreachable
from labspawner.core.base.text import Text, _, moment, quoted, sentences, written
from labspawner.core.ledger.capacity import Capacity, NodeUse
from labspawner.core.model.events import Action, Events
from labspawner.core.model.hardware import Maintenance, Node
from labspawner.core.model.labs import Person
from labspawner.operations.access import require_admin


class _Asked(Fields):
    deadline: End
    reason: ShortText | None = None


@dataclass(frozen=True)
class NodeMaintenance:
    cache: ClusterCache
    locks: KeyedLocks
    events: Events

    async def begin(self, caller: Person, name: str, body: object) -> NodeUse:
        """Asking again moves the deadline."""
        async with self.locks.held("", "node", name):
            node, asked = self._node(caller, name), read(_Asked, body)
            earlier = node.maintenance
            # Noted before it is done, so that no failure leaves a cordon that nobody lifts.
            is_ours = bool(earlier and earlier.cordoned) or not node.cordoned
            wanted = Maintenance(asked.deadline, asked.reason or "", is_ours)
            spec = {
                "deadline": written(wanted.deadline),
                "reason": wanted.reason,
                "cordoned": is_ours,
            }
            api, namespace = self.cache.api, self.cache.site.namespace
            with kubernetes_errors(self.cache):
                if earlier:
                    await api.patch(MAINTENANCES.path(namespace, name), {"spec": spec})
                else:
                    head = {
                        "apiVersion": MAINTENANCES.version,
                        "kind": "Maintenance",
                        "metadata": {"name": name},
                    }
                    await api.create(MAINTENANCES.path(namespace), {**head, "spec": spec})
            if is_ours and not await self._cordon(name, True):
                wanted = replace(wanted, cordoned=False)
                with kubernetes_errors(self.cache):
                    await api.patch(
                        MAINTENANCES.path(namespace, name), {"spec": {"cordoned": False}}
                    )
            await self._until(name, wanted)
        self.events.publish(
            Action.MAINTENANCE_BEGAN,
            caller.name,
            "",
            name=name,
            deadline=spec["deadline"],
            reason=asked.reason,
        )
        return Capacity(self.cache.snapshot()).node(self._node(caller, name).name)

    async def end(self, caller: Person, name: str) -> None:
        require_admin(caller)
        async with self.locks.held("", "node", name):
            if (maintenance := self.cache.nodes.in_maintenance.get(name)) is None:
                raise refuse(Code.NOT_FOUND, _("It no longer exists."))
            is_lifted = maintenance.cordoned and await self._cordon(name, False)
            with kubernetes_errors(self.cache):
                await self.cache.api.delete(MAINTENANCES.path(self.cache.site.namespace, name))
            await self._until(name, None)
            if is_lifted:
                nodes = self.cache.ledger.nodes
                await self.cache.changes.until(
                    ("node", name),
                    lambda: name not in nodes or not nodes[name].cordoned,
                    WATCH_SECONDS,
                )
        self.events.publish(Action.MAINTENANCE_ENDED, caller.name, "", name=name)

    def _node(self, caller: Person, name: str) -> Node:
        require_admin(caller)
        if (node := self.cache.snapshot().ledger.nodes.get(name)) is None:
            raise refuse(Code.NOT_FOUND, _("There is no node named {name}.", name=quoted(name)))
        return node

    async def _cordon(self, name: str, closed: bool) -> bool:
        """False without the right to, which leaves the node open to others' pods."""
        with kubernetes_errors(self.cache):
            try:
                await self.cache.api.patch(
                    NODES.path(name=name), {"spec": {"unschedulable": closed or None}}
                )
            except KubeError as error:
                if error.status not in (403, 404):
                    raise
                return False
        return True

    async def _until(self, name: str, wanted: Maintenance | None) -> None:
        seen = self.cache.nodes.in_maintenance
        if not await self.cache.changes.until(
            ("node", name), lambda: seen.get(name) == wanted, WATCH_SECONDS
        ):
            raise unreachable()


def node_warning(node: Node, *, is_job: bool = False) -> Text:
    if node.maintenance is None:
        return _(
            "Its node is being taken out of service, and may be emptied at any time. Save "
            "your work."
        )
    time = moment(node.maintenance.deadline)
    if is_job:
        text = _(
            "Its node goes into maintenance at {time}. It gets its signal then, and is queued "
            "again.",
            time=time,
        )
    else:
        text = _(
            "Its node goes into maintenance at {time}, and it stops then. Restart it to move "
            "to another.",
            time=time,
        )
    return with_reason(text, node.maintenance)


def with_reason(text: Text, maintenance: Maintenance) -> Text:
    return (
        sentences([text, _("Reason: {reason}", reason=maintenance.reason)])
        if maintenance.reason
        else text
    )
