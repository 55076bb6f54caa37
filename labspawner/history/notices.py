"""What people have yet to read."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

import sqlalchemy as sa

from labspawner.core.base.text import Text, from_stored, to_stored
from labspawner.history.database import Database, or_unavailable, stored

NOTICES = sa.table(
    "labspawner_notices",
    sa.column("id"),
    sa.column("time", sa.DateTime),
    sa.column("recipient"),
    sa.column("content", sa.JSON),
)
_KEPT = timedelta(days=14)
_MOST_SHOWN = 20


@dataclass(frozen=True)
class Notice:
    """With a `notebook`, its reader can release that. With an `asker`, they can also decline."""

    id: str
    time: datetime
    recipient: str
    text: Text
    lab: str
    notebook: str | None = None
    asker: str | None = None


class NoticeStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def add(self, notice: Notice) -> None:
        content = {
            "text": to_stored(notice.text),
            "lab": notice.lab,
            "notebook": notice.notebook,
            "asker": notice.asker,
        }

        def write(connection: sa.Connection) -> None:
            connection.execute(
                sa.delete(NOTICES).where(NOTICES.c.time < stored(notice.time - _KEPT))
            )
            # What is said again, as after a restart of the hub, is shown once.
            theirs = connection.execute(
                sa.select(NOTICES).where(NOTICES.c.recipient == notice.recipient)
            )
            same = [row.id for row in theirs if row.content == content]
            connection.execute(sa.delete(NOTICES).where(NOTICES.c.id.in_(same)))
            connection.execute(
                sa.insert(NOTICES).values(
                    id=notice.id,
                    time=stored(notice.time),
                    recipient=notice.recipient,
                    content=content,
                )
            )

        await self._database.run(write)

    async def of(self, recipient: str) -> list[Notice]:
        statement = (
            sa.select(NOTICES)
            .where(NOTICES.c.recipient == recipient)
            .order_by(NOTICES.c.time.desc())
            .limit(_MOST_SHOWN)
        )
        async with or_unavailable():
            return await self._database.run(
                lambda connection: list(map(_notice, connection.execute(statement)))
            )

    async def remove(self, recipient: str, id: str | None = None) -> None:
        """With no `id`, all of theirs."""
        statement = sa.delete(NOTICES).where(NOTICES.c.recipient == recipient)
        async with or_unavailable():
            await self._database.run(
                lambda connection: connection.execute(
                    statement.where(NOTICES.c.id == id) if id else statement
                )
            )


def _notice(row: Any) -> Notice:
    content = row.content
    return Notice(
        row.id,
        row.time.replace(tzinfo=UTC),
        row.recipient,
        from_stored(content["text"]),
        content["lab"],
        content["notebook"],
        content["asker"],
    )
