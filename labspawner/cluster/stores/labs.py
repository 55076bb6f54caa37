"""Writing `Lab` objects so that the next read shows the write."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.client.api import LABS, Json, KubeError
from labspawner.cluster.objects.labs import lab_manifest, replacing
from labspawner.core.base.refusals import Code, refuse, unreachable
from labspawner.core.base.text import _
from labspawner.core.model.labs import LabState

WATCH_SECONDS = 10


class LabStore:
    def __init__(self, cache: ClusterCache) -> None:
        self._cache = cache

    async def create(self, name: str, spec: Json) -> None:
        path = LABS.path(self._cache.site.namespace)
        with kubernetes_errors(self._cache):
            written = await self._cache.api.create(path, lab_manifest(name, spec))
        await self._until_seen(written)

    async def change(self, name: str, changes: Json) -> None:
        objects = self._cache.labs.objects
        before, uid = objects[name], objects[name]["metadata"]["uid"]
        changes = {**changes, "metadata": {**changes.get("metadata", {}), "uid": uid}}
        path = LABS.path(self._cache.site.namespace, name)
        with kubernetes_errors(self._cache):
            try:
                written = await self._cache.api.patch(path, changes)
            except KubeError as error:
                # It may have landed, and the next decision must not be made on what was before.
                if error.in_doubt:
                    await self.until(
                        name, lambda: objects.get(name, {}).get("spec") != before["spec"]
                    )
                raise
        await self._until_seen(written)

    async def replace(self, name: str, fields: Json) -> None:
        """These fields of its spec, each as a whole. None removes one."""
        await self.change(name, {"spec": replacing(self._cache.labs.objects[name]["spec"], fields)})

    async def until(self, name: str, condition: Callable[[], object]) -> bool:
        return await self._cache.changes.until(("lab", name), condition, WATCH_SECONDS)

    async def until_in_force(self, name: str) -> None:
        """A new budget's quota, so that a launch can follow at once."""
        labs = self._cache.labs.by_name
        await self.until(
            name, lambda: name not in labs or labs[name].state is not LabState.PREPARING
        )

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

        if not await self.until(metadata["name"], is_seen):
            raise unreachable()


@contextmanager
def kubernetes_errors(cache: ClusterCache) -> Iterator[None]:
    """Kubernetes' own text goes to the log, and the person gets a sentence."""
    try:
        yield
    except KubeError as error:
        cache.log.warning("A write to Kubernetes failed: %s", error)
        if error.passing:
            raise unreachable() from error
        if error.reason == "AlreadyExists":
            raise refuse(Code.NAME_TAKEN, _("That name is taken. Choose another.")) from error
        if error.status == 404:
            raise refuse(Code.NOT_FOUND, _("It no longer exists.")) from error
        text = _("Kubernetes did not accept the change. Tell an administrator.")
        raise refuse(Code.CLUSTER_UNREACHABLE, text) from error
