"""Writing Jobs so that the next read shows the write. A job's run is created by its launch."""

import asyncio
from collections.abc import Callable
from datetime import timedelta

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.cache.workloads import WORKLOADS
from labspawner.cluster.client import labelling
from labspawner.cluster.client.api import JOBS, PODS, Json, KubeError
from labspawner.cluster.client.backoff import pauses
from labspawner.cluster.objects.jobs import amending, ending, recording, waiting_manifest
from labspawner.cluster.stores.writes import kubernetes_errors, until_seen
from labspawner.core.model.jobs import Job, Outcome, Tasks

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
        await self._until(job, lambda seen: seen.outcome is not None or seen.id != job.id)

    async def record(self, array: Job, tasks: Tasks) -> None:
        """Store which of an array's tasks have ended."""
        workloads, wanted = self._cache.workloads, recording(tasks)

        def is_seen() -> bool:
            seen = workloads.as_stored((array.lab, array.name))
            if seen is None or seen.id != array.id or seen.tasks is None:
                return True
            return recording(seen.tasks) == wanted

        if not is_seen():
            with kubernetes_errors(self._cache):
                await self._api.patch(_path(array), wanted)
            await until_seen(self._cache, WORKLOADS, is_seen)

    async def amend(self, job: Job, longest: timedelta | None = None) -> None:
        """Store a job whose spec or options have changed."""
        with kubernetes_errors(self._cache):
            await self._api.patch(_path(job), amending(job, longest))
        await self._until(
            job,
            lambda seen: (
                (seen.spec, seen.options) == (job.spec, job.options) or seen.serial != job.serial
            ),
        )

    async def mark_last_run(self, job: Job) -> None:
        with kubernetes_errors(self._cache):
            await self._api.patch(_path(job), _marked(labelling.LAST_RUN))
        await self._until(job, lambda seen: seen.is_last_run)

    async def mark_drained(self, job: Job, why: str) -> None:
        await self._api.patch(_path(job), _marked(labelling.DRAINED, why))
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
            # A task's Job goes as soon as it has ended.
            return condition(seen) if seen else job.task is not None

        await until_seen(self._cache, WORKLOADS, holds)


def _marked(annotation: str, value: str = "true") -> Json:
    return {"metadata": {"annotations": {annotation: value}}}


def _path(job: Job) -> str:
    return JOBS.path(job.namespace, job.object_name)
