"""The record of use: one row for each pod, so that writing it again never counts twice."""

from collections.abc import Callable, Collection
from dataclasses import asdict, fields
from datetime import UTC, datetime
from typing import Any, TypeVar

import sqlalchemy as sa

from labspawner.core.spans import Span
from labspawner.history.database import Database, or_unavailable, storable, stored

Result = TypeVar("Result")

_TYPES: dict[str, Any] = {
    "began": sa.DateTime,
    "until": sa.DateTime,
    "is_over": sa.Boolean,
    "reserved": sa.JSON,
    "used": sa.JSON,
}
SPANS = sa.table(
    "labspawner_spans", *(sa.column(each.name, _TYPES.get(each.name)) for each in fields(Span))
)
_REPORT_SECONDS = 30
_BATCH = 500


class SpanStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def save(self, spans: Collection[Span], forget_before: datetime) -> None:
        rows = [
            {
                **asdict(span),
                "began": stored(span.began),
                "until": stored(span.until),
                "person": storable(span.person),
            }
            for span in spans
        ]

        def write(connection: sa.Connection) -> None:
            connection.execute(sa.delete(SPANS).where(SPANS.c.until < stored(forget_before)))
            for batch in (rows[at : at + _BATCH] for at in range(0, len(rows), _BATCH)):
                connection.execute(
                    sa.delete(SPANS).where(SPANS.c.pod.in_([row["pod"] for row in batch]))
                )
                connection.execute(sa.insert(SPANS), batch)

        await self._database.run(write)

    async def unfinished_or_among(self, pods: Collection[str]) -> list[Span]:
        wanted = set(pods)

        def read(connection: sa.Connection) -> list[Span]:
            rows = list(connection.execute(sa.select(SPANS).where(SPANS.c.is_over.is_(False))))
            rest = sorted(wanted - {row.pod for row in rows})
            for at in range(0, len(rest), _BATCH):
                rows += connection.execute(
                    sa.select(SPANS).where(SPANS.c.pod.in_(rest[at : at + _BATCH]))
                )
            return list(map(_span, rows))

        return await self._database.run(read)

    async def sum_up(
        self, since: datetime, lab_id: str | None, add: Callable[[list[Span]], Result]
    ) -> Result:
        """`add` runs in the database's thread."""
        statement = sa.select(SPANS).where(SPANS.c.until > stored(since))
        statement = statement.where(SPANS.c.lab_id == lab_id) if lab_id else statement
        async with or_unavailable(_REPORT_SECONDS):
            return await self._database.run(
                lambda connection: add(list(map(_span, connection.execute(statement))))
            )


def _span(row: Any) -> Span:
    times = {key: getattr(row, key).replace(tzinfo=UTC) for key in ("began", "until")}
    return Span(**row._asdict() | times)
