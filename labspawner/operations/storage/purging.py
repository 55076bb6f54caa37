"""What deletions share: the note for the trash, and deleting its items for good."""

from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from dataclasses import dataclass
from typing import Any

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.client.locks import KeyedLocks
from labspawner.cluster.stores.claims import ClaimStore
from labspawner.cluster.stores.namespaces import NamespaceStore
from labspawner.cluster.stores.writes import kubernetes_errors
from labspawner.core.admission.trash import Item, tell_of
from labspawner.core.base.refusals import Code, Refusal, invalid, refuse
from labspawner.core.base.text import Text, _, sentences
from labspawner.core.model.events import Action, Events, volume_details
from labspawner.core.model.labs import Lab, Person
from labspawner.core.model.trash import Deletion

STILL_BEING_DELETED = _("The lab's work is still being stopped. Try again in a moment.")


def trash_lock(namespace: str) -> tuple[str, ...]:
    """The key under which a lab's trash changes. It is taken after a lab's or a volume's own."""
    return "", "trash", namespace


@dataclass(frozen=True)
class Purging:
    cache: ClusterCache
    locks: KeyedLocks
    claims: ClaimStore
    namespaces: NamespaceStore
    events: Events

    def held(self, lab: Lab) -> AbstractAsyncContextManager[None]:
        return self.locks.held(*trash_lock(lab.namespace))

    def new_deletion(self, caller: Person) -> Deletion | None:
        """The note for what the caller deletes now, unless this hub has no trash."""
        now, period = self.events.clock(), self.cache.policy.trash_period
        return Deletion(now, caller.name, now + period) if period else None

    def unconfirmed(self, pushed_out: Sequence[Item], *texts: Text) -> Refusal:
        """The refusal of a deletion that lacks its confirmation, with what that would destroy."""
        for_good = [] if self.cache.policy.trash_period else [_("It cannot be undone.")]
        *before, how = texts
        return invalid("confirm", sentences([*before, *for_good, *tell_of(pushed_out), how]))

    async def push_out(self, items: Sequence[Item], caller: Person) -> None:
        """Make room for what has just come into the trash, whose lock the caller holds.

        That deletion stands whatever happens here. What cannot go now goes at the next one.
        """
        for item in items:
            with suppress(Refusal):
                async with nullcontext() if item.volume else self.held(item.lab):
                    await self.purge(item, caller.name, pushed_out=True)

    async def purge(self, item: Item, actor: str | None, **details: Any) -> None:
        """Delete an item for good, if it is still in the trash. The caller holds its lock."""
        lab, labs = item.lab, self.cache.labs
        if item.volume:
            volume = self.cache.ledger.observed(item.volume)
            if volume and volume.deletion == item.deletion and not volume.deleting:
                await self.claims.delete(volume)
                details |= volume_details(volume, volume.size)
                self.events.publish_for(lab, Action.VOLUME_PURGED, actor, **details)
            return
        now = labs.deleted_labs.get(lab.namespace)
        if now and now.deletion == item.deletion and not labs.is_restoring(lab.namespace):
            if (namespace := labs.all_namespaces.trashed.get(lab.namespace)) is None:
                raise refuse(Code.LAB_NOT_READY, STILL_BEING_DELETED)
            with kubernetes_errors(self.cache):
                await self.namespaces.delete(namespace)
            self.events.publish_for(lab, Action.LAB_PURGED, actor, **details)
