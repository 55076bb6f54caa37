"""What people have yet to read."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

import sqlalchemy as sa

from labspawner.core.base.text import Text, from_stored, to_stored
from labspawner.history.database import Database, is_about_the_data, or_unavailable, stored

NOTICES = sa.table(
    "labspawner_notices",
    sa.column("id"),
    sa.column("time", sa.DateTime),
    sa.column("recipient"),
    sa.column("content", sa.JSON),
)
_KEPT = timedelta(days=14)
_PRUNE_EVERY = timedelta(hours=1)
_MOST_SHOWN = 20


@dataclass(frozen=True)
class Notice:
    """A message for a user, who can release its `notebook`, or decline its `asker`."""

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
        self._prune_at = datetime.min.replace(tzinfo=UTC)

    async def add(self, notices: Sequence[Notice]) -> list[Notice]:
        """Store them, and return any that can never be stored. It raises during an outage."""
        await self._prune(notices[-1].time)
        try:
            await self._database.run(lambda connection: _write(connection, notices))
        except Exception as error:
            if not is_about_the_data(error):
                raise
            if len(notices) == 1:
                return list(notices)
            return [rejected for each in notices for rejected in await self.add([each])]
        return []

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
        """Dismiss one of a user's notices, or with no `id` all of them."""
        statement = sa.delete(NOTICES).where(NOTICES.c.recipient == recipient)
        async with or_unavailable():
            await self._database.run(
                lambda connection: connection.execute(
                    statement.where(NOTICES.c.id == id) if id else statement
                )
            )

    async def _prune(self, now: datetime) -> None:
        if now >= self._prune_at:
            old = sa.delete(NOTICES).where(NOTICES.c.time < stored(now - _KEPT))
            await self._database.run(lambda connection: connection.execute(old))
            self._prune_at = now + _PRUNE_EVERY


def _write(connection: sa.Connection, notices: Sequence[Notice]) -> None:
    """Insert notices. What is said again, as after a restart of the hub, replaces the earlier."""
    rows = {(row["recipient"], json.dumps(row["content"])): row for row in map(_row, notices)}
    content = sa.cast(NOTICES.c.content, sa.Text)
    similar = sa.select(NOTICES.c.id, NOTICES.c.recipient, content).where(
        NOTICES.c.recipient.in_({recipient for recipient, _text in rows}),
        content.in_({text for _recipient, text in rows}),
    )
    same = [id for id, recipient, text in connection.execute(similar) if (recipient, text) in rows]
    connection.execute(sa.delete(NOTICES).where(NOTICES.c.id.in_(same)))
    connection.execute(sa.insert(NOTICES), list(rows.values()))


def _row(notice: Notice) -> dict[str, Any]:
    return {
        "id": notice.id,
        "time": stored(notice.time),
        "recipient": notice.recipient,
        "content": {
            "text": to_stored(notice.text),
            "lab": notice.lab,
            "notebook": notice.notebook,
            "asker": notice.asker,
        },
    }


def _notice(row: Any) -> Notice:
    content = row.content
    return Notice(
        row.id,
        time=row.time.replace(tzinfo=UTC),
        recipient=row.recipient,
        text=from_stored(content["text"]),
        lab=content["lab"],
        notebook=content["notebook"],
        asker=content["asker"],
    )
