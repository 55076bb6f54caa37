"""Who did what: written asynchronously, and read a page at a time."""

import asyncio
import json
import logging
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any, TypeVar

import sqlalchemy as sa

from labspawner.core.model.events import Action, Clock, Event
from labspawner.history.database import (
    Database,
    or_unavailable,
    snapshot,
    storable,
    stored,
    streamed,
)
from labspawner.history.search import ids_with

Result = TypeVar("Result")

# Times are UTC, and are stored without a zone because SQLite keeps none.
EVENTS = sa.table(
    "labspawner_events",
    sa.column("id"),
    sa.column("time", sa.DateTime),
    sa.column("action"),
    sa.column("actor"),
    sa.column("lab"),
    sa.column("lab_id"),
    sa.column("code"),
    sa.column("details", sa.JSON),
)

_MOST_UNWRITTEN = 50_000
_BATCH = 500
_RETRY_SECONDS = 2
_PRUNE_EVERY = timedelta(hours=1)
_SEARCHED_AT_ONCE = 10_000
_SEARCH_SECONDS = 30


@dataclass(frozen=True)
class Query:
    """A filter and a page of events. A field that is None matches every event."""

    lab_id: str | None = None
    lab: str | None = None
    actor: str | None = None
    action: Action | None = None
    search: str | None = None
    """Part of the actor, the lab, someone concerned, a name or a reason, in any case."""
    offset: int = 0
    limit: int = 50


class Audit:
    def __init__(
        self, database: Database, retention: timedelta, clock: Clock, log: logging.Logger
    ) -> None:
        self._database = database
        self._retention = retention
        self._clock = clock
        self._log = log
        self._unwritten: deque[Event] = deque(maxlen=_MOST_UNWRITTEN)
        self._wake = asyncio.Event()
        self._writing = asyncio.Lock()
        self._searching = asyncio.Lock()
        self._prune_at = clock()

    def record(self, event: Event) -> None:
        self._unwritten.append(event)
        self._wake.set()

    async def run(self) -> None:
        """Write events as they come. While the database is away, the latest wait in memory."""
        complaint = None
        while True:
            self._wake.clear()
            try:
                await self._flush()
                await self._prune()
            except Exception as error:
                cause = str(getattr(error, "orig", error))
                if cause != complaint:
                    complaint = cause
                    self._log.warning("Cannot write the labs' history, retrying: %s", complaint)
                await asyncio.sleep(_RETRY_SECONDS)
                continue
            complaint = None
            with suppress(TimeoutError):
                # Python 3.11's `wait_for` loses a cancellation that comes together with an event,
                # and the hub would then never exit.
                async with asyncio.timeout(_PRUNE_EVERY.total_seconds()):
                    await self._wake.wait()

    async def events(self, query: Query) -> list[Event]:
        """The events that match, the latest first."""
        given = {key: getattr(query, key) for key in ("lab_id", "lab", "actor", "action")}
        statement = (
            sa.select(EVENTS)
            .where(
                *(EVENTS.c[key] == str(value) for key, value in given.items() if value is not None)
            )
            # After a downgrade, the table can hold actions that this version has no words for.
            .where(EVENTS.c.action.in_([action.value for action in Action]))
            .order_by(EVENTS.c.id.desc())
        )
        if query.search:
            async with or_unavailable(_SEARCH_SECONDS):
                ids = await self._search(statement, query.search, query.offset, query.limit)
            page = statement.where(EVENTS.c.id.in_(ids))
        else:
            page = statement.offset(query.offset).limit(query.limit)
        return await self._read(lambda connection: list(map(_event, connection.execute(page))))

    async def _search(self, among: sa.Select[Any], text: str, offset: int, limit: int) -> list[int]:
        """The ids of one page of the events that have this text, the latest first.

        No index helps, so it goes back through the table a stretch at a time. Searches take
        turns, so other work waits for one stretch at most. It ends as soon as the page is full.
        """
        ends = (sa.select(end(EVENTS.c.id)).scalar_subquery() for end in (sa.func.min, sa.func.max))
        first, last = await self._read(
            lambda connection: connection.execute(sa.select(*ends)).one()
        )
        found: list[int] = []

        def look(top: int, skip: int, connection: sa.Connection) -> tuple[int, list[int]]:
            """How many are still to be skipped after one stretch, and its part of the page."""
            stretch = among.where(EVENTS.c.id.between(top - _SEARCHED_AT_ONCE + 1, top))
            matching = ids_with(connection, stretch, text)
            page = list(connection.scalars(matching.offset(skip).limit(limit - len(found))))
            if page or not skip:
                return 0, page
            count = sa.select(sa.func.count()).select_from(matching.order_by(None).subquery())
            return skip - connection.execute(count).scalar_one(), []

        for top in range(last or 0, (first or 1) - 1, -_SEARCHED_AT_ONCE):
            async with self._searching:
                offset, page = await self._database.run(partial(look, top, offset))
            found += page
            if len(found) >= limit:
                break
        return found

    async def refusals_by_cause(self, period: timedelta) -> dict[str, int]:
        """The number of recent refusals by code, the most frequent first."""
        count = sa.func.count()
        statement = (
            sa.select(EVENTS.c.code, count)
            .where(
                EVENTS.c.action == Action.REFUSED.value,
                EVENTS.c.time > stored(self._clock() - period),
            )
            .group_by(EVENTS.c.code)
            .order_by(count.desc(), EVENTS.c.code)
        )
        rows = await self._read(lambda connection: connection.execute(statement).all())
        return {code: number for code, number in rows}  # noqa: C416

    async def sum_up(
        self,
        actions: Iterable[Action],
        since: datetime,
        lab_id: str | None,
        add: Callable[[Iterable[dict[str, Any]]], Result],
        *,
        having: str,
        until: datetime,
    ) -> Result:
        """What `add` makes of the details of those events that have the key `having`.

        It gets them one by one, in a thread.
        """
        written = sa.cast(EVENTS.c.details, sa.Text)
        statement = sa.select(written.label("details")).where(
            EVENTS.c.action.in_([action.value for action in actions]),
            EVENTS.c.time >= stored(since),
            EVENTS.c.time < stored(until),
            written.contains(f'"{having}":', autoescape=True),
        )
        if lab_id:
            statement = statement.where(EVENTS.c.lab_id == lab_id)

        def read(connection: sa.Connection) -> Result:
            with snapshot(connection, statement) as events:
                found = (json.loads(text) for (text,) in streamed(connection, sa.select(events)))
                return add(details for details in found if having in details)

        await self._until_written()
        return await self._database.scan(read)

    async def _read(self, work: Callable[[sa.Connection], Result]) -> Result:
        async with or_unavailable():
            await self._until_written()
            return await self._database.run(work)

    async def _until_written(self) -> None:
        """Let the writer finish what it began, so that a page shows what its reader just did."""
        async with self._writing:
            pass

    async def _flush(self) -> None:
        async with self._writing:
            while self._unwritten:
                batch = [
                    self._unwritten.popleft() for _each in range(min(_BATCH, len(self._unwritten)))
                ]
                try:
                    await self._database.run(partial(_insert, batch))
                except Exception:
                    self._unwritten.extendleft(reversed(batch))
                    raise

    async def _prune(self) -> None:
        if (now := self._clock()) >= self._prune_at:
            old = sa.delete(EVENTS).where(EVENTS.c.time < stored(now - self._retention))
            await self._database.run(lambda connection: connection.execute(old))
            self._prune_at = now + _PRUNE_EVERY


def _insert(events: list[Event], connection: sa.Connection) -> None:
    rows = [
        {
            "time": stored(event.time),
            "action": event.action.value,
            "actor": event.actor and storable(event.actor),
            "lab": storable(event.lab),
            "lab_id": event.lab_id,
            "code": event.details.get("code"),
            "details": dict(event.details),
        }
        for event in events
    ]
    connection.execute(sa.insert(EVENTS), rows)


def _event(row: Any) -> Event:
    time = row.time.replace(tzinfo=UTC)
    return Event(time, Action(row.action), row.actor, row.lab, row.lab_id, row.details, row.id)
