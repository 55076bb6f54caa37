"""Deleting what a launch made, and nothing else."""

import asyncio
from collections.abc import Iterable

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.client import labelling
from labspawner.cluster.client.api import PODS, Json, KubeError
from labspawner.cluster.client.backoff import pauses
from labspawner.core.model.holdings import Volume

# Seconds in which a helper pod removes what it has half written, and until its node must say so.
_HELPER_GRACE = 2
_HELPER_PATIENCE = 10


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


async def remove_helper(cache: ClusterCache, namespace: str, name: str, launch: str) -> None:
    """Delete a helper pod, by force if its node stays silent."""
    try:
        async with asyncio.timeout(_HELPER_PATIENCE):
            await remove_pod(cache, namespace, name, launch, _HELPER_GRACE)
    except TimeoutError:
        await remove_pod(cache, namespace, name, launch, grace=0)


async def remove_idle_helpers(
    cache: ClusterCache, volumes: Iterable[Volume], unless_on: str | None = None
) -> None:
    """Remove the helper pods that only keep these volumes at hand, but for those on one node."""
    ledger = cache.ledger
    helpers = [
        each
        for volume in volumes
        for each in ledger.workloads(volume.namespace)
        if volume.claim in each.claims
        and each.launch in ledger.idle_helpers
        and not (each.scheduled and each.assignment and each.assignment.node == unless_on)
    ]
    # At once, so that no transfer begins on one that is about to go.
    cache.followed.difference_update(each.launch for each in helpers)
    await asyncio.gather(
        *(remove_helper(cache, each.namespace, each.pod, each.launch) for each in helpers)
    )


async def remove_pod(
    cache: ClusterCache, namespace: str, name: str, launch: str, grace: int | None
) -> bool:
    """Delete a launch's pod, and wait for the ledger to drop it. Returns whether it was there."""
    key = f"{namespace}/{name}"
    was_there = await delete_if_made_by(cache, PODS.path(namespace, name), launch, grace)
    await cache.changes.until(("pod", key), lambda: launch_of(cache.pods.get(key)) != launch)
    return was_there
