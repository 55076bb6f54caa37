"""Deleting what a launch made, and nothing else."""

import asyncio

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.client import labelling
from labspawner.cluster.client.api import PODS, Json, KubeError
from labspawner.cluster.client.backoff import pauses


def launch_of(item: Json | None) -> str | None:
    return None if item is None else labelling.labels_of(item).get(labelling.LAUNCH)


async def find_if_made_by(cache: ClusterCache, path: str, launch: str) -> Json | None:
    """The object if this launch made it, read from the API server. Retries through any outage."""
    waits = pauses(0.1, 10)
    while True:
        try:
            found = await cache.api.find(path)
            return found if launch_of(found) == launch else None
        except KubeError as error:
            cache.log.warning("Cannot read %s yet: %s", path, error)
        await asyncio.sleep(next(waits))


async def delete_if_made_by(
    cache: ClusterCache, path: str, launch: str, grace: int | None = None
) -> bool:
    """Delete an object if this launch made it, and return whether so.

    Retries through any outage.
    """
    waits = pauses(0.1, 10)
    while found := await find_if_made_by(cache, path, launch):
        try:
            await cache.api.delete(path, uid=found["metadata"]["uid"], grace=grace)
            return True
        except KubeError as error:
            cache.log.warning("Cannot delete %s yet: %s", path, error)
        await asyncio.sleep(next(waits))
    return False


async def remove_pod(
    cache: ClusterCache, namespace: str, name: str, launch: str, grace: int | None
) -> bool:
    """Delete a launch's pod, and wait for the ledger to drop it. Returns whether it was there."""
    key = f"{namespace}/{name}"
    was_there = await delete_if_made_by(cache, PODS.path(namespace, name), launch, grace)
    await cache.changes.until(("pod", key), lambda: launch_of(cache.pods.get(key)) != launch)
    return was_there
