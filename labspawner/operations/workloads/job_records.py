"""Keeping a run's log and figures in the history, since its pod and its Job will go."""

from contextlib import suppress
from dataclasses import dataclass

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.client.api import PODS, KubeError
from labspawner.core.base.refusals import Refusal
from labspawner.core.model.events import Clock
from labspawner.core.model.jobs import Job, Outcome
from labspawner.history.job_logs import JobLogs
from labspawner.history.job_runs import JobRuns
from labspawner.operations.workloads.job_meter import JobMeter

_LOG_LINES = 5000
_LOG_CHARACTERS = 1_000_000
_MOST_BYTES_PER_CHARACTER = 4


@dataclass(frozen=True)
class JobRecords:
    """No job depends on the history, so what it does not take is lost without an error."""

    cache: ClusterCache
    logs: JobLogs
    runs: JobRuns
    meter: JobMeter
    clock: Clock

    async def live_log(self, job: Job) -> str | None:
        if (pod := self.cache.workloads.pod_of(job)) is None:
            return None
        path = f"{PODS.path(job.namespace, pod['metadata']['name'])}/log"
        container = pod["spec"]["containers"][0]["name"]
        try:
            # Kubernetes' own `limitBytes` would keep the beginning.
            text = await self.cache.api.end_of_text(
                path,
                _LOG_CHARACTERS * _MOST_BYTES_PER_CHARACTER,
                container=container,
                tailLines=_LOG_LINES,
            )
        except KubeError as error:
            # With those two, its container has not begun or its pod has gone.
            if error.status not in (400, 404):
                self.cache.log.warning("Cannot read the log of the job %r: %s", job.name, error)
            return None
        return text[-_LOG_CHARACTERS:]

    async def save_log(self, job: Job) -> None:
        if text := await self.live_log(job):
            with suppress(Refusal):
                await self.logs.save(job.id, job.serial, text, self.clock())

    async def save_run(self, job: Job, outcome: Outcome) -> None:
        if lab_id := self.cache.labs.id_of(job.lab):
            with suppress(Refusal):
                await self.runs.save(lab_id, job, outcome, self.meter.samples(job))
