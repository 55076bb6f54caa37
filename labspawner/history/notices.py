"""What people have yet to read."""

import json
from collections.abc import Collection, Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import Any

import sqlalchemy as sa

from labspawner.core.base.lru import LRUCache
from labspawner.core.base.text import Text, from_stored, to_stored
from labspawner.core.model.causes import Cause
from labspawner.history.database import (
    ROWS_AT_ONCE,
    Database,
    is_about_the_data,
    or_unavailable,
    stored,
    streamed,
)

NOTICES = sa.table(
    "labspawner_notices",
    sa.column("id"),
    sa.column("time", sa.DateTime),
    sa.column("recipient"),
    sa.column("content", sa.JSON),
)
_CONTENT = sa.cast(NOTICES.c.content, sa.Text)
_KEPT = timedelta(days=14)
_PRUNE_EVERY = timedelta(hours=1)
_MOST_STACKS = 500
_MOST_READERS = 1024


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
    cause: Cause | None = None
    """None in those that version 0.1.0 stored."""
    lab_id: str | None = None
    job: str | None = None
    brief: Text | None = None
    """The text without its reason, for when another notice gives that."""
    is_closed: bool = False
    """Whether a question was declined or dismissed. It stays, so its asker hears of a release."""


Stack = Sequence[Notice]
"""Notices of one cause, newest first, which stand or fall together."""


class NoticeStore:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._prune_at = datetime.min.replace(tzinfo=UTC)
        self._read: LRUCache[str, tuple[object, list[Stack]]] = LRUCache(_MOST_READERS)
        """Each reader's notices with their checksum. Only the database's thread uses it."""

    async def add(self, notices: Sequence[Notice]) -> list[Notice]:
        """Store them, and return any that can never be stored. It raises during an outage."""
        await self._prune(notices[-1].time)
        try:
            await self._database.run(lambda connection: self._write(connection, notices))
        except Exception as error:
            if not is_about_the_data(error):
                raise
            if len(notices) == 1:
                return list(notices)
            return [rejected for each in notices for rejected in await self.add([each])]
        return []

    async def of(self, recipient: str) -> Sequence[Stack]:
        """A user's notices, newest first, whether or not their causes still hold."""
        async with or_unavailable():
            return await self._database.run(lambda connection: self._stacks(connection, recipient))

    async def asked(self) -> list[str]:
        """Everyone who has a question."""
        is_question = NOTICES.c.content["asker"].as_string().is_not(None)
        statement = sa.select(NOTICES.c.recipient).where(is_question).distinct()
        async with or_unavailable():
            return await self._database.run(lambda connection: list(connection.scalars(statement)))

    async def remove(self, recipient: str) -> None:
        """Delete all of a user's notices."""
        statement = sa.delete(NOTICES).where(NOTICES.c.recipient == recipient)
        async with or_unavailable():
            await self._database.run(lambda connection: connection.execute(statement))

    async def readdress(self, recipient: str, new_name: str) -> None:
        """Give a renamed user's notices their new name."""
        statement = sa.update(NOTICES).where(NOTICES.c.recipient == recipient)
        async with or_unavailable():
            await self._database.run(
                lambda connection: connection.execute(statement.values(recipient=new_name))
            )

    async def dismiss(self, stacks: Collection[Stack]) -> None:
        """Delete these notices, except for questions, which are closed."""

        def dismiss(connection: sa.Connection) -> None:
            notices = [each for stack in stacks for each in stack]
            _delete(connection, (each.id for each in notices if not each.asker))
            for question in (each for each in notices if each.asker):
                content = _row(replace(question, is_closed=True))["content"]
                change = sa.update(NOTICES).where(NOTICES.c.id == question.id)
                connection.execute(change.values(content=content))

        if stacks:
            async with or_unavailable():
                await self._database.run(dismiss)

    async def take(self, stacks: Collection[Stack]) -> list[Notice]:
        """Delete these, and return the newest of each stack that nobody else had deleted."""

        def take(connection: sa.Connection) -> list[Notice]:
            return [each[0] for each in stacks if _delete(connection, (one.id for one in each))]

        if not stacks:
            return []
        async with or_unavailable():
            return await self._database.run(take)

    def _stacks(self, connection: sa.Connection, recipient: str) -> list[Stack]:
        """A poll that finds no change costs one row, also when another hub may be writing."""
        theirs = NOTICES.c.recipient == recipient
        sums = sa.func.count(), sa.func.max(NOTICES.c.time), sa.func.sum(sa.func.length(_CONTENT))
        checksum = tuple(connection.execute(sa.select(*sums).where(theirs)).one())
        if not checksum[0]:
            return []
        if recipient in self._read and self._read[recipient][0] != checksum:
            del self._read[recipient]

        def read() -> tuple[object, list[Stack]]:
            time = sa.cast(NOTICES.c.time, sa.Text)
            rows = sa.select(NOTICES.c.id, time.label("at"), _CONTENT.label("said")).where(theirs)
            found = (_notice(recipient, *row) for row in streamed(connection, rows))
            return checksum, _stacked(found)

        return self._read.recall(recipient, read)[1]

    def _write(self, connection: sa.Connection, notices: Sequence[Notice]) -> None:
        """Insert notices. What is said again, as after a restart, replaces the earlier."""
        rows = {(row["recipient"], json.dumps(row["content"])): row for row in map(_row, notices)}
        recipients = {recipient for recipient, _text in rows}
        similar = sa.select(NOTICES.c.id, NOTICES.c.recipient, _CONTENT).where(
            NOTICES.c.recipient.in_(recipients), _CONTENT.in_({text for _recipient, text in rows})
        )
        found = connection.execute(similar).all()
        _delete(connection, (id for id, recipient, text in found if (recipient, text) in rows))
        connection.execute(sa.insert(NOTICES), list(rows.values()))
        for recipient in recipients:
            self._read.pop(recipient, None)

    async def _prune(self, now: datetime) -> None:
        if now >= self._prune_at:
            old = sa.delete(NOTICES).where(NOTICES.c.time < stored(now - _KEPT))
            await self._database.run(lambda connection: connection.execute(old))
            self._prune_at = now + _PRUNE_EVERY


def _delete(connection: sa.Connection, ids: Iterable[str]) -> int:
    """Returns how many were still there."""
    left, deleted = iter(ids), 0
    while some := list(islice(left, ROWS_AT_ONCE)):
        deleted += connection.execute(sa.delete(NOTICES).where(NOTICES.c.id.in_(some))).rowcount
    return deleted


def _stacked(notices: Iterable[Notice]) -> list[Stack]:
    """So that the event loop judges a thousand finished jobs as one. Old news may be left out."""
    stacks: dict[Hashable, list[Notice]] = {}
    for each in sorted(notices, key=lambda each: each.time, reverse=True):
        key = each.cause or each.id, each.lab, each.lab_id, each.asker, each.is_closed
        if key in stacks or len(stacks) < _MOST_STACKS or each.asker or each.notebook is not None:
            stacks.setdefault(key, []).append(each)
    return list(stacks.values())


def _row(notice: Notice) -> dict[str, Any]:
    optional = {
        "cause": notice.cause and notice.cause.to_stored(),
        "lab_id": notice.lab_id,
        "job": notice.job,
        "brief": notice.brief and to_stored(notice.brief),
        "closed": notice.is_closed,
    }
    return {
        "id": notice.id,
        "time": stored(notice.time),
        "recipient": notice.recipient,
        "content": {
            "text": to_stored(notice.text),
            "lab": notice.lab,
            "notebook": notice.notebook,
            "asker": notice.asker,
            **{key: value for key, value in optional.items() if value},
        },
    }


def _notice(recipient: str, id: str, time: str, said: str) -> Notice:
    content, cause = json.loads(said), None
    # A later version may have stored a kind that this one does not know.
    with suppress(KeyError, TypeError, ValueError):
        cause = Cause.from_stored(content["cause"])
    return Notice(
        id,
        time=datetime.fromisoformat(time).replace(tzinfo=UTC),
        recipient=recipient,
        text=from_stored(content["text"]),
        lab=content["lab"],
        notebook=content["notebook"],
        asker=content["asker"],
        cause=cause,
        lab_id=content.get("lab_id"),
        job=content.get("job"),
        brief=from_stored(content["brief"]) if "brief" in content else None,
        is_closed=content.get("closed", False),
    )
