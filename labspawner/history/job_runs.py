"""The runs of each job and task that have ended, which outlive their Kubernetes Jobs."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from labspawner.core.model.jobs import Job, Outcome
from labspawner.core.model.measures import Sample
from labspawner.history.database import Database, or_unavailable, stored
from labspawner.history.job_logs import KEPT

RUNS = sa.table(
    "labspawner_job_runs",
    *map(sa.column, ("lab_id", "number", "task", "serial", "job")),
    sa.column("time", sa.DateTime),
    sa.column("outcome", sa.JSON),
    sa.column("samples", sa.JSON),
)
_NO_TASK = -1
_SUMMARY = sa.select(RUNS.c.task, RUNS.c.serial, RUNS.c.job, RUNS.c.outcome)


@dataclass(frozen=True)
class PastRun:
    """`job` and `serial` are what its log is kept under."""

    job: str
    serial: int
    outcome: Outcome


class JobRuns:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def save(
        self, lab_id: str, job: Job, outcome: Outcome, samples: Sequence[Sample]
    ) -> None:
        key = {**_identity(lab_id, job), "serial": job.serial}
        content = {"outcome": outcome.to_json(), "samples": list(samples)}

        def write(connection: sa.Connection) -> None:
            connection.execute(sa.delete(RUNS).where(RUNS.c.time < stored(outcome.time - KEPT)))
            connection.execute(sa.delete(RUNS).filter_by(**key))
            row = {**key, **content, "job": job.id, "time": stored(outcome.time)}
            connection.execute(sa.insert(RUNS), row)

        async with or_unavailable():
            await self._database.run(write)

    async def of(
        self, lab_id: str, job: Job, most: int, serial: int | None = None
    ) -> list[PastRun]:
        """The latest runs of a job or task, the latest first, or the one with this serial."""
        key = _identity(lab_id, job) | ({} if serial is None else {"serial": serial})
        rows = await self._read(
            _SUMMARY.filter_by(**key).order_by(RUNS.c.serial.desc()).limit(most)
        )
        return list(map(_past_run, rows))

    async def of_tasks(
        self, lab_id: str, array: Job, indices: Collection[int]
    ) -> dict[int, PastRun]:
        """The latest run of each of these tasks that has had one."""
        chosen = _SUMMARY.filter_by(lab_id=lab_id, number=array.number)
        rows = await self._read(chosen.where(RUNS.c.task.in_(indices)).order_by(RUNS.c.serial))
        return {row.task: _past_run(row) for row in rows}

    async def samples(self, lab_id: str, job: Job) -> list[Sample]:
        key = {**_identity(lab_id, job), "serial": job.serial}
        rows = await self._read(sa.select(RUNS.c.samples).filter_by(**key))
        return [Sample(*each) for row in rows for each in row.samples]

    async def _read(self, statement: Any) -> list[Any]:
        async with or_unavailable():
            return await self._database.run(lambda connection: list(connection.execute(statement)))


def _identity(lab_id: str, job: Job) -> dict[str, Any]:
    return {
        "lab_id": lab_id,
        "number": job.number,
        "task": job.task.index if job.task else _NO_TASK,
    }


def _past_run(row: Any) -> PastRun:
    return PastRun(row.job, row.serial, Outcome.from_json(row.outcome))
