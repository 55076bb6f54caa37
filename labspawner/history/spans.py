"""The record of use: one row for each pod, so that writing it again never counts twice."""

from collections.abc import Callable, Collection
from dataclasses import fields
from datetime import UTC, datetime
from typing import Any, TypeVar

import sqlalchemy as sa

from labspawner.core.model.spans import Span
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


class SpanStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def save(self, spans: Collection[Span]) -> None:
        rows = [
            {
                **vars(span),
                "began": stored(span.began),
                "until": stored(span.until),
                "person": storable(span.person),
            }
            for span in spans
        ]

        def write(connection: sa.Connection) -> None:
            connection.execute(
                sa.delete(SPANS).where(SPANS.c.pod.in_([row["pod"] for row in rows]))
            )
            connection.execute(sa.insert(SPANS), rows)

        if rows:
            await self._database.run(write)

    async def forget_before(self, time: datetime) -> None:
        old = sa.delete(SPANS).where(SPANS.c.until < stored(time))
        await self._database.run(lambda connection: connection.execute(old))

    async def among(self, pods: Collection[str]) -> list[Span]:
        statement = sa.select(SPANS).where(SPANS.c.pod.in_(list(pods)))
        return await self._database.run(
            lambda connection: list(map(_span, connection.execute(statement)))
        )

    async def unfinished(self) -> set[str]:
        """Their pods."""
        statement = sa.select(SPANS.c.pod).where(SPANS.c.is_over.is_(False))
        return await self._database.run(lambda connection: set(connection.scalars(statement)))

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
