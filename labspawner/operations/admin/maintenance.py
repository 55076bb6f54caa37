"""Putting a node into maintenance, telling those on it, and emptying it at the deadline."""

from dataclasses import dataclass, replace

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.client.locks import KeyedLocks
from labspawner.cluster.stores.nodes import NodeStore
from labspawner.core.base.fields import End, Fields, ShortText, read
from labspawner.core.base.refusals import Code, refuse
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
    store: NodeStore
    events: Events

    async def begin(self, caller: Person, name: str, body: object) -> NodeUse:
        """Asking again moves the deadline."""
        async with self.locks.held("", "node", name):
            node, asked = self._node(caller, name), read(_Asked, body)
            earlier = node.maintenance
            # Noted before it is done, so that no failure leaves a cordon that nobody lifts.
            is_ours = bool(earlier and earlier.cordoned) or not node.cordoned
            wanted = Maintenance(asked.deadline, asked.reason or "", is_ours)
            await self.store.set_maintenance(name, wanted)
            if is_ours and not await self.store.set_cordon(name, True):
                await self.store.set_maintenance(name, replace(wanted, cordoned=False))
        self.events.publish(
            Action.MAINTENANCE_BEGAN,
            caller.name,
            "",
            name=name,
            deadline=written(asked.deadline),
            reason=asked.reason,
        )
        return Capacity(self.cache.snapshot()).node(self._node(caller, name).name)

    async def end(self, caller: Person, name: str) -> None:
        require_admin(caller)
        async with self.locks.held("", "node", name):
            if (maintenance := self.cache.nodes.in_maintenance.get(name)) is None:
                raise refuse(Code.NOT_FOUND, _("It no longer exists."))
            if maintenance.cordoned:
                await self.store.set_cordon(name, False)
            await self.store.set_maintenance(name, None)
        self.events.publish(Action.MAINTENANCE_ENDED, caller.name, "", name=name)

    def _node(self, caller: Person, name: str) -> Node:
        require_admin(caller)
        if (node := self.cache.snapshot().ledger.nodes.get(name)) is None:
            raise refuse(Code.NOT_FOUND, _("There is no node named {name}.", name=quoted(name)))
        return node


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
