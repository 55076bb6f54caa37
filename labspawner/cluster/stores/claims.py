"""Writing claims so that no launch is decided on what they were before."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.client import labelling
from labspawner.cluster.client.api import CLAIMS, PODS, Json, KubeError
from labspawner.cluster.client.backoff import pauses
from labspawner.cluster.client.watch import Ref
from labspawner.cluster.objects.pods import claims_of, has_ended
from labspawner.cluster.objects.trash import deletion_note
from labspawner.cluster.objects.volumes import claim_manifest, naming
from labspawner.cluster.pods.removal import remove_idle_helpers
from labspawner.cluster.stores.writes import WATCH_SECONDS, kubernetes_errors
from labspawner.core.base.refusals import unreachable
from labspawner.core.model.holdings import Volume
from labspawner.core.model.trash import Deletion

# The quota frees a deleted claim a moment after our watch does.
_LAG_SECONDS = 8
_PAGE_SIZE = 100


class ClaimStore:
    """Each method changes the ledger before its first `await`."""

    def __init__(self, cache: ClusterCache) -> None:
        self._cache = cache
        self._api = cache.api
        self._ledger = cache.ledger

    async def create(self, lab: str, volume: Volume) -> None:
        manifest = claim_manifest(volume, self._cache.site.labels(lab))
        self._ledger.reserve_volume(volume)
        try:
            await self._write(lambda: self._api.create(CLAIMS.path(volume.namespace), manifest))
            if not await self.until(volume, lambda seen: seen is not None):
                raise unreachable()
        finally:
            self._ledger.release_volume(volume)

    async def grow(self, volume: Volume, size: int) -> None:
        requests = {"requests": {"storage": str(size)}}
        await self._patch(volume, {"spec": {"resources": requests}}, {"size": size})

    async def annotate(
        self, volume: Volume, annotations: Mapping[str, str | None], **meaning: Any
    ) -> None:
        """`meaning` gives the fields of `Volume` as they will read afterwards."""
        await self._patch(volume, {"metadata": {"annotations": annotations}}, meaning)

    async def put_in_trash(self, volume: Volume, deletion: Deletion) -> None:
        """Note a deletion on a claim. Its name and its room are free once the watch shows that."""
        with self._ledger.amending(volume, deleting=True):
            await remove_idle_helpers(self._cache, [volume])
            changes = {"metadata": {"annotations": deletion_note(deletion, volume.uid)}}
            await self._patch_until(volume, changes, {"deletion": deletion})

    async def restore(self, trashed: Volume, restored: Volume) -> None:
        """Take a claim out of the trash, with the name and notebook of `restored`."""
        meaning: Json = {"deletion": None, "name": restored.name, "notebook": restored.notebook}
        changes = {"metadata": {"annotations": naming(restored) | deletion_note(None, None)}}
        try:
            with self._ledger.amending(trashed, restoring=True, **meaning):
                await self._patch_until(trashed, changes, meaning)
        finally:
            self._cache.labs.refresh_labs_at(trashed.namespace)

    async def delete(self, volume: Volume) -> None:
        path = CLAIMS.path(volume.namespace, volume.claim)
        with self._ledger.amending(volume, deleting=True):
            await remove_idle_helpers(self._cache, [volume])
            await self._write(lambda: self._api.delete(path, uid=volume.uid))
            await self._remove_ended_pods(volume)
            if not await self.until(volume, lambda seen: seen is None or seen.deleting):
                raise unreachable()
            # Nobody waits for the name or the room of one in the trash.
            if volume.deletion is None:
                await self.until(volume, lambda seen: seen is None)

    async def until(self, volume: Volume, condition: Callable[[Volume | None], bool]) -> bool:
        return await self._cache.changes.until(
            ("claims", volume.namespace),
            lambda: condition(self._ledger.observed(volume)),
            WATCH_SECONDS,
        )

    async def _patch(self, volume: Volume, changes: Json, meaning: Mapping[str, Any]) -> None:
        with self._ledger.amending(volume, **meaning):
            await self._patch_until(volume, changes, meaning)

    async def _patch_until(self, volume: Volume, changes: Json, meaning: Mapping[str, Any]) -> None:
        changes = {**changes, "metadata": {**changes.get("metadata", {}), "uid": volume.uid}}
        path = CLAIMS.path(volume.namespace, volume.claim)

        def shows_it(seen: Volume | None) -> bool:
            return seen is None or all(getattr(seen, key) == meaning[key] for key in meaning)

        await self._write(lambda: self._api.patch(path, changes))
        if not await self.until(volume, shows_it):
            raise unreachable()

    async def _remove_ended_pods(self, volume: Volume) -> None:
        """Kubernetes keeps a claim for as long as any pod names it. The cache lacks old jobs'."""
        query: dict[str, str | int] = {
            "labelSelector": f"{labelling.HUB}={self._cache.site.namespace}",
            "fieldSelector": "status.phase!=Pending,status.phase!=Running",
            "limit": _PAGE_SIZE,
        }
        with kubernetes_errors(self._cache):
            while True:
                page = await self._api.get(PODS.path(volume.namespace), **query)
                for pod in filter(has_ended, page["items"]):
                    if volume.claim in claims_of(pod["spec"]):
                        ref = Ref.of(pod)
                        await self._api.delete(PODS.path(ref.namespace, ref.name), uid=ref.uid)
                if not (cursor := page["metadata"].get("continue")):
                    return
                query["continue"] = cursor

    async def _write(self, write: Callable[[], Awaitable[object]]) -> None:
        """Where its answer is lost, only the watch can tell, so that is no error here."""
        deadline = time.monotonic() + _LAG_SECONDS
        with kubernetes_errors(self._cache):
            for pause in pauses(longest=1):
                try:
                    await write()
                    return
                except KubeError as error:
                    if error.in_doubt:
                        return
                    is_brief = error.is_transient or "quota" in error.message
                    if not is_brief or time.monotonic() > deadline:
                        raise
                await asyncio.sleep(pause)
