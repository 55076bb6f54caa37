"""Writing labs' namespaces and what the hub keeps in them. Errors are Kubernetes' own."""

from collections.abc import Mapping
from datetime import date
from functools import partial

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.client import labelling
from labspawner.cluster.client.api import (
    CLAIMS,
    LOCAL_QUEUES,
    NAMESPACES,
    QUOTAS,
    ROLE_BINDINGS,
    Json,
    KubeError,
)
from labspawner.cluster.client.watch import Ref
from labspawner.cluster.objects.labs import deletion_mark, is_deletion_confirmed, mirror_of
from labspawner.cluster.objects.namespace_objects import NamespaceObject, closed
from labspawner.cluster.objects.trash import deletion_note
from labspawner.cluster.stores.writes import patch_version, until_seen
from labspawner.core.model.labs import Lab
from labspawner.core.model.trash import Deletion


class NamespaceStore:
    def __init__(self, cache: ClusterCache) -> None:
        self._cache = cache
        self._api = cache.api

    async def create(self, manifest: Json) -> None:
        await self._create_unless_there(NAMESPACES.path(), manifest)

    async def mark(self, namespace: str, **metadata: Mapping[str, str | None]) -> None:
        """Set some of its `labels` or `annotations`."""
        await self._api.patch(NAMESPACES.path(name=namespace), {"metadata": metadata})

    async def annotate(self, namespace: Json, notes: Mapping[str, str | None]) -> None:
        """Set some annotations, if it is still as it was read."""
        await self._change(namespace, annotations=notes)

    async def change_mirror(self, namespace: Json, spec: Json) -> None:
        """Replace the copy of a lost or deleted lab's spec."""
        await self._change(namespace, annotations={labelling.LAB_SPEC: mirror_of({"spec": spec})})

    async def put_in_trash(self, namespace: Json, spec: Json, deletion: Deletion) -> None:
        notes = deletion_note(deletion, Ref.of(namespace).uid)
        notes[labelling.LAB_SPEC] = mirror_of({"spec": spec})
        await self._change(namespace, annotations=notes)

    async def take_from_trash(self, namespace: Json, lab: str) -> None:
        notes = deletion_note(None, None) | {labelling.NAMESPACE: Ref.of(namespace).name}
        await self._change(namespace, annotations=notes, labels={labelling.LAB: lab})

    async def note_use(self, namespace: str, claim: str | None, day: date) -> None:
        """Note the last use of a claim, or with None of the namespace, unless that is denied."""
        path = CLAIMS.path(namespace, claim) if claim else NAMESPACES.path(name=namespace)
        note = {labelling.LAST_USED: day.isoformat()}
        try:
            await self._api.patch(path, {"metadata": {"annotations": note}})
        except KubeError as error:
            if error.is_transient:
                raise

    async def put_object(self, namespace: str, wanted: NamespaceObject, exists: bool) -> None:
        collection = wanted.collection.path(namespace)
        if not exists and await self._create_unless_there(collection, wanted.manifest):
            return
        if wanted.collection is not LOCAL_QUEUES:
            await self._api.put(wanted.collection, namespace, wanted.manifest)
            return
        # The ClusterQueue that one leads to cannot be changed.
        path = wanted.collection.path(namespace, wanted.manifest["metadata"]["name"])
        if (found := await self._api.find(path)) and not wanted.matches(found):
            await self._api.delete(path, uid=Ref.of(found).uid)
        elif found:
            await self._api.patch(path, {"metadata": wanted.manifest["metadata"]})

    async def close(self, lab: Lab) -> None:
        """Give a deleted lab's namespace the hub's own rights, and a quota that admits nothing."""
        for wanted, seen in self._cache.labs.namespace_objects(lab):
            if wanted.collection is ROLE_BINDINGS and not (seen and wanted.matches(seen)):
                await self.put_object(lab.namespace, wanted, seen is not None)
            if wanted.collection is QUOTAS and not (seen and closed(wanted).matches(seen)):
                try:
                    await self.put_object(lab.namespace, closed(wanted), seen is not None)
                except KubeError as error:
                    # The lab may be being deleted because it is denied a quota.
                    if error.is_transient:
                        raise

    async def delete(self, namespace: Json) -> None:
        if labelling.is_deleting(namespace):
            return
        ref = Ref.of(namespace)
        path = NAMESPACES.path(name=ref.name)
        if not is_deletion_confirmed(namespace):
            # Only as it was read: a lab in the trash may have been restored since.
            await self._change(namespace, **deletion_mark(ref.uid)["metadata"])
        await self._api.delete(path, uid=ref.uid)

    async def _change(self, namespace: Json, **metadata: Mapping[str, str | None]) -> None:
        """Set some of its marks. Raises `Outdated` if the cache was behind."""
        cache, name = self._cache, Ref.of(namespace).name
        path, version = NAMESPACES.path(name=name), namespace["metadata"]["resourceVersion"]
        cached = partial(cache.labs.all_namespaces.get, name)
        await patch_version(
            cache, path, version, {"metadata": metadata}, ("namespace", name), cached
        )
        await until_seen(cache, ("namespace", name), lambda: cached() is not namespace)

    async def _create_unless_there(self, collection: str, manifest: Json) -> bool:
        try:
            await self._api.create(collection, manifest)
        except KubeError as error:
            if error.reason != "AlreadyExists":
                raise
            return False
        return True
