"""Deleting for good what has been in the trash for its time."""

from dataclasses import replace
from datetime import timedelta

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.objects.labs import is_deletion_confirmed, mirrored_spec
from labspawner.cluster.objects.trash import deletion_note
from labspawner.cluster.stores.claims import ClaimStore
from labspawner.cluster.stores.namespaces import NamespaceStore
from labspawner.controllers.runner import Controller
from labspawner.core.admission import trash
from labspawner.core.model.events import Clock
from labspawner.core.model.labs import Lab
from labspawner.operations.storage.purging import Purging


class TrashController(Controller[str]):
    """Keyed by namespace. It leaves a lost lab's trash alone, as it does the rest of that lab."""

    name = "trash"

    def __init__(
        self,
        cache: ClusterCache,
        purging: Purging,
        claims: ClaimStore,
        namespaces: NamespaceStore,
        clock: Clock,
    ) -> None:
        super().__init__(clock)
        self._cache = cache
        self._purging = purging
        self._claims = claims
        self._namespaces = namespaces
        for kind in ("claims", "namespace"):
            cache.changes.follow(kind, self._see)
        cache.changes.follow("lab", self._see_lab)
        self.queue.add_all(
            {*cache.ledger.namespaces_with_trash, *cache.labs.all_namespaces.trashed}
        )

    async def reconcile(self, namespace: str) -> timedelta | None:
        labs = self._cache.labs
        trashed = labs.all_namespaces.trashed.get(namespace)
        if trashed and is_deletion_confirmed(trashed):
            # An earlier hub got no further than the mark.
            await self._namespaces.delete(trashed)
        if (lab := labs.by_name.at(namespace) or labs.deleted_labs.get(namespace)) is None:
            return None
        async with self._purging.held(lab):
            if namespace in labs.all_namespaces.trashed and not labs.is_restoring(namespace):
                # One from a backup lacks the hub's rights to its claims.
                await self._namespaces.close(lab)
            for item in self._items(lab):
                if item.deletion.is_from_a_backup:
                    await self._renew(item)
                elif item.deletion.until <= self.clock():
                    await self._purging.purge(item, None)
        left = [each.deletion.until - self.clock() for each in self._items(lab)]
        return max(timedelta(), min(left)) if left else None

    def _items(self, lab: Lab) -> list[trash.Item]:
        snapshot, labs = self._cache.snapshot(), self._cache.labs
        items = trash.volumes_in(snapshot, lab)
        is_trashed = lab.namespace in labs.all_namespaces.trashed
        if is_trashed and not labs.is_restoring(lab.namespace):
            items += trash.as_items(snapshot, filter(None, [labs.deleted_labs.get(lab.namespace)]))
        return items

    async def _renew(self, item: trash.Item) -> None:
        """Give a restored backup's item its whole time again: it may be what the backup was for."""
        until = self.clock() + max(self._cache.policy.trash_period, timedelta(days=1))
        deletion = replace(item.deletion, until=until, is_from_a_backup=False)
        if item.volume:
            note = deletion_note(deletion, item.volume.uid)
            await self._claims.annotate(item.volume, note, deletion=deletion)
        elif namespace := self._cache.labs.all_namespaces.trashed.get(item.lab.namespace):
            spec = mirrored_spec(namespace) or {}
            await self._namespaces.put_in_trash(namespace, spec, deletion)

    def _see(self, namespace: str) -> None:
        cache = self._cache
        if cache.ledger.trash(namespace) or namespace in cache.labs.all_namespaces.trashed:
            self.queue.add(namespace)

    def _see_lab(self, name: str) -> None:
        if lab := self._cache.labs.by_name.get(name):
            self._see(lab.namespace)
