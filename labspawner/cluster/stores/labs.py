"""Writing `Lab` objects so that the next read shows the write."""

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.client.api import LABS, Json, KubeError
from labspawner.cluster.client.watch import Ref
from labspawner.cluster.objects.labs import lab_manifest, replacing
from labspawner.cluster.stores.writes import (
    WATCH_SECONDS,
    kubernetes_errors,
    patch_version,
    until_seen,
)
from labspawner.core.model.labs import Lab, LabState


class LabStore:
    def __init__(self, cache: ClusterCache) -> None:
        self._cache = cache

    async def create(self, name: str, spec: Json, namespace: str | None = None) -> None:
        """Create a `Lab` object. One with a deleted lab's `namespace` restores that lab."""
        manifest = lab_manifest(name, spec, namespace or self.other_namespace(name))
        with kubernetes_errors(self._cache):
            written = await self._cache.api.create(LABS.path(self._cache.site.namespace), manifest)
        await self._until_seen(written)

    def other_namespace(self, name: str) -> str | None:
        """A namespace for a lab that has none, if an earlier lab keeps the usual one."""
        labs, site = self._cache.labs, self._cache.site
        is_taken = labs.all_namespaces.is_anothers(site.prefix + name, name)
        return site.other_namespace(name) if is_taken and name not in labs.namespaces else None

    async def change(self, lab: Lab, changes: Json) -> None:
        """Write what was decided on `lab`. Raises `Outdated` if its object has changed since."""
        cache, name = self._cache, lab.name
        path, objects = LABS.path(cache.site.namespace, name), cache.labs.objects
        written = await patch_version(
            cache, path, lab.version, changes, ("lab", name), lambda: objects.get(name)
        )
        await self._until_seen(written)

    async def replace(self, lab: Lab, fields: Json) -> None:
        """Change these fields of its spec, each as a whole. None removes one."""
        spec = self._cache.labs.objects.get(lab.name, {}).get("spec", {})
        await self.change(lab, {"spec": replacing(spec, fields)})

    async def set_status(self, name: str, status: Json) -> None:
        path = LABS.path(self._cache.site.namespace, name)
        try:
            await self._cache.api.patch(f"{path}/status", {"status": status})
        except KubeError as error:
            if error.status != 404:
                raise

    async def delete(self, ref: Ref) -> None:
        await self._cache.api.delete(LABS.path(ref.namespace, ref.name), uid=ref.uid)

    async def until_in_force(self, name: str) -> None:
        """Wait for a changed quota, so that a launch or a new volume can follow at once."""
        labs = self._cache.labs

        def is_settled() -> bool:
            lab = labs.by_name.get(name)
            if lab and lab.state is LabState.READY:
                return labs.has_exact_quota(lab)
            return lab is None or lab.state is not LabState.PREPARING

        await self._cache.changes.until(("lab", name), is_settled, WATCH_SECONDS)

    async def _until_seen(self, written: Json) -> None:
        metadata = written["metadata"]
        objects = self._cache.labs.objects

        def is_seen() -> bool:
            seen = objects.get(metadata["name"], {}).get("metadata")
            if seen is None or seen["uid"] != metadata["uid"]:
                return False
            marks = metadata.get("annotations", {}).items()
            has_marks = marks <= seen.get("annotations", {}).items()
            return bool(has_marks and seen["generation"] >= metadata["generation"])

        await until_seen(self._cache, ("lab", metadata["name"]), is_seen)
