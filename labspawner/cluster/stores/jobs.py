"""Writing Jobs so that the next read shows the write. A job's run is created by its launch."""

import asyncio
from collections.abc import Callable

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.cache.workloads import WORKLOADS
from labspawner.cluster.client import labelling
from labspawner.cluster.client.api import JOBS, PODS, KubeError
from labspawner.cluster.client.backoff import pauses
from labspawner.cluster.objects.jobs import ending, waiting_manifest
from labspawner.cluster.stores.writes import kubernetes_errors, until_seen
from labspawner.core.model.jobs import Job, Outcome

_MOST_TRIES = 8


class JobWriter:
    def __init__(self, cache: ClusterCache) -> None:
        self._cache = cache
        self._api = cache.api

    async def create_waiting(self, job: Job) -> None:
        """Put a job in the waitlist. Its name has its serial, so a second try makes no twin."""
        manifest = waiting_manifest(job, self._cache.site)
        with kubernetes_errors(self._cache):
            for tries, pause in enumerate(pauses(0.1), 1):
                try:
                    await self._api.create(JOBS.path(job.namespace), manifest)
                except KubeError as error:
                    if error.is_transient and tries < _MOST_TRIES:
                        await asyncio.sleep(pause)
                        continue
                    if error.reason != "AlreadyExists" or tries == 1:
                        raise
                break
        await self._until(job, lambda seen: seen.serial >= job.serial)

    async def end(self, job: Job, outcome: Outcome) -> None:
        with kubernetes_errors(self._cache):
            await self._api.patch(_path(job), ending(outcome))
        await self._until(job, lambda seen: seen.outcome is not None)

    async def mark_drained(self, job: Job) -> None:
        mark = {"metadata": {"annotations": {labelling.DRAINED: "true"}}}
        await self._api.patch(_path(job), mark)
        await self._until(job, lambda seen: seen.is_drained or seen.serial != job.serial)

    async def set_user(self, job: Job, user: str | None) -> None:
        await self._api.patch(_path(job), {"metadata": {"annotations": {labelling.USER: user}}})

    async def delete(self, job: Job) -> None:
        await self._api.delete(_path(job))

    async def delete_pod(
        self, namespace: str, name: str, uid: str, grace: int | None = None
    ) -> None:
        await self._api.delete(PODS.path(namespace, name), uid=uid, grace=grace)

    async def _until(self, job: Job, condition: Callable[[Job], bool]) -> None:
        def holds() -> bool:
            seen = self._cache.workloads.jobs.get((job.lab, job.name))
            return seen is not None and condition(seen)

        await until_seen(self._cache, WORKLOADS, holds)


def _path(job: Job) -> str:
    return JOBS.path(job.namespace, job.object_name)
