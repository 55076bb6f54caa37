"""Writing labs' namespaces and what the hub keeps in them. Errors are Kubernetes' own."""

from collections.abc import Mapping
from datetime import date

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.client import labelling
from labspawner.cluster.client.api import CLAIMS, LOCAL_QUEUES, NAMESPACES, Json, KubeError
from labspawner.cluster.client.watch import Ref
from labspawner.cluster.objects.labs import deletion_mark, is_deletion_confirmed, mirror_of
from labspawner.cluster.objects.namespace_objects import NamespaceObject
from labspawner.cluster.stores.writes import patch_version


class NamespaceStore:
    def __init__(self, cache: ClusterCache) -> None:
        self._cache = cache
        self._api = cache.api

    async def create(self, manifest: Json) -> None:
        await self._create_unless_there(NAMESPACES.path(), manifest)

    async def mark(self, namespace: str, **metadata: Mapping[str, str | None]) -> None:
        """Set some of its `labels` or `annotations`."""
        await self._api.patch(NAMESPACES.path(name=namespace), {"metadata": metadata})

    async def change_mirror(self, lab: str, spec: Json) -> None:
        """Replace the copy of a lost lab's spec. Raises `Outdated` if the cache was behind."""
        cache = self._cache
        seen = cache.labs.namespaces[lab]["metadata"]
        changes = {"metadata": {"annotations": {labelling.LAB_SPEC: mirror_of({"spec": spec})}}}
        path, version = NAMESPACES.path(name=seen["name"]), seen["resourceVersion"]
        await patch_version(
            cache, path, version, changes, ("lab", lab), lambda: cache.labs.namespaces.get(lab)
        )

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

    async def delete(self, namespace: Json) -> None:
        if labelling.is_deleting(namespace):
            return
        ref = Ref.of(namespace)
        path = NAMESPACES.path(name=ref.name)
        if not is_deletion_confirmed(namespace):
            await self._api.patch(path, deletion_mark(ref.uid))
        await self._api.delete(path, uid=ref.uid)

    async def _create_unless_there(self, collection: str, manifest: Json) -> bool:
        try:
            await self._api.create(collection, manifest)
        except KubeError as error:
            if error.reason != "AlreadyExists":
                raise
            return False
        return True
