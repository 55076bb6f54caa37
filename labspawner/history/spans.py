"""The record of use: one row for each pod, so that writing it again never counts twice."""

from collections.abc import Collection
from dataclasses import fields
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from labspawner.core.model.spans import Span
from labspawner.history.database import Database, storable, stored

_TYPES: dict[str, Any] = {
    "began": sa.DateTime,
    "until": sa.DateTime,
    "is_over": sa.Boolean,
    "reserved": sa.JSON,
    "used": sa.JSON,
    "is_spare": sa.Boolean,
    **dict.fromkeys(("cards", "measured_hours", "idle_hours", "load_hours"), sa.Double),
}
SPANS = sa.table(
    "labspawner_spans",
    *(sa.column(each.name, _TYPES.get(each.name, sa.Text)) for each in fields(Span)),
)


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
                "model": span.model and storable(span.model),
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
        """The pods whose spans have not ended."""
        statement = sa.select(SPANS.c.pod).where(SPANS.c.is_over.is_(False))
        return await self._database.run(lambda connection: set(connection.scalars(statement)))


def _span(row: Any) -> Span:
    times = {key: getattr(row, key).replace(tzinfo=UTC) for key in ("began", "until")}
    return Span(**row._asdict() | times)
