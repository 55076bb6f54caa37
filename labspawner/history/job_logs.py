"""The end of each job's output, which outlives its pod."""

from datetime import datetime, timedelta

import sqlalchemy as sa

from labspawner.history.database import Database, or_unavailable, storable, stored

LOGS = sa.table(
    "labspawner_job_logs",
    sa.column("job"),
    sa.column("serial"),
    sa.column("time", sa.DateTime),
    sa.column("text"),
)
KEPT = timedelta(days=30)
# A spare job can be queued again any number of times.
_MOST_RUNS = 20


class JobLogs:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def save(self, job: str, serial: int, text: str, now: datetime) -> None:
        def write(connection: sa.Connection) -> None:
            replaced = (LOGS.c.job == job) & (LOGS.c.serial == serial)
            earlier = sa.select(LOGS.c.serial).where(LOGS.c.job == job, LOGS.c.serial < serial)
            oldest = sorted(connection.scalars(earlier), reverse=True)[_MOST_RUNS - 1 :]
            too_many = (LOGS.c.job == job) & LOGS.c.serial.in_(oldest)
            for outdated in (replaced, too_many, LOGS.c.time < stored(now - KEPT)):
                connection.execute(sa.delete(LOGS).where(outdated))
            connection.execute(
                sa.insert(LOGS).values(
                    job=job, serial=serial, time=stored(now), text=storable(text)
                )
            )

        async with or_unavailable():
            await self._database.run(write)

    async def of(self, job: str) -> dict[int, str]:
        """A job's logs by serial. One that was queued again has one for each of its latest runs."""
        statement = sa.select(LOGS.c.serial, LOGS.c.text).where(LOGS.c.job == job)
        async with or_unavailable():
            return await self._database.run(
                lambda connection: {row.serial: row.text for row in connection.execute(statement)}
            )
