"""The history database: its connection, its migrations and the threads that talk to it."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy as sa
from alembic import command
from alembic.config import Config

from labspawner.core.base.refusals import Code, refuse
from labspawner.core.base.text import _

Result = TypeVar("Result")

_FILE = "labspawner.sqlite"
_SCANS_AT_ONCE = 2
ROWS_AT_ONCE = 500
"""How many rows of a long result are in memory at a time."""


def default_url(hub_db_url: str) -> sa.URL:
    """The URL of an SQLite file beside the hub's own, or else in its working folder."""
    hub = sa.make_url(hub_db_url if "://" in hub_db_url else f"sqlite:///{hub_db_url}")
    beside = hub.database if hub.get_backend_name() == "sqlite" else None
    return sa.URL.create("sqlite", database=str(Path(beside or _FILE).with_name(_FILE).absolute()))


class Database:
    def __init__(self, url: str | sa.URL) -> None:
        """Prepare the engine. It connects only when first used, so the hub starts without it."""
        self._engine = sa.create_engine(url, pool_pre_ping=True, hide_parameters=True)
        self._thread = ThreadPoolExecutor(1, "labspawner-history")
        self._scanners = ThreadPoolExecutor(_SCANS_AT_ONCE, "labspawner-history-scan")
        if isinstance(self._engine.pool, sa.SingletonThreadPool):
            # An SQLite database in memory exists only for the thread that made it.
            self._scanners = self._thread
        self._is_migrated = False

    async def run(self, work: Callable[[sa.Connection], Result]) -> Result:
        """Do `work` in one transaction, after all the work that was given before."""
        return await asyncio.get_running_loop().run_in_executor(self._thread, self._run, work)

    async def scan(self, read: Callable[[sa.Connection], Result]) -> Result:
        """Run a long read beside all other work. It must read its tables through `snapshot`."""
        if not self._is_migrated:
            await self.run(lambda connection: None)
        return await asyncio.get_running_loop().run_in_executor(self._scanners, self._scan, read)

    def _scan(self, read: Callable[[sa.Connection], Result]) -> Result:
        with self._engine.connect() as connection:
            return read(connection)

    def _run(self, work: Callable[[sa.Connection], Result]) -> Result:
        if not self._is_migrated:
            with self._engine.begin() as connection:
                _migrate(connection)
            self._is_migrated = True
        with self._engine.begin() as connection:
            return work(connection)


@contextmanager
def snapshot(connection: sa.Connection, rows: sa.Select[Any]) -> Iterator[sa.FromClause]:
    """Rows that can be read for long without keeping a writer waiting.

    In SQLite nobody can write while anybody reads, so there they are first copied to a temporary
    file. Its write-ahead log would spare the copy, but is unsafe on a network's file system.
    """
    if connection.dialect.name != "sqlite":
        yield rows.subquery()
        return
    columns = (sa.Column(each.name, each.type) for each in rows.selected_columns)
    copy = sa.Table("snapshot", sa.MetaData(), *columns, prefixes=["TEMPORARY"])
    copy.create(connection)
    try:
        connection.execute(sa.insert(copy).from_select(list(copy.columns), rows))
        connection.commit()
        yield copy
    except BaseException:
        # The copy goes with its connection, whatever state the error has left that in.
        connection.invalidate()
        raise
    copy.drop(connection)
    connection.commit()


def streamed(
    connection: sa.Connection, rows: "sa.Select[*tuple[Any, ...]]"
) -> Iterator[Sequence[Any]]:
    """A long result of text and numbers, `ROWS_AT_ONCE` at a time.

    Python's SQLite gives up the GIL for each row, and in a busy hub waits so long to get it back
    that a year's report takes minutes. So there the rows come packed in JSON arrays.
    """
    if connection.dialect.name != "sqlite":
        with connection.execute(rows, execution_options={"yield_per": ROWS_AT_ONCE}) as result:
            yield from result
        return
    plain = rows.subquery()
    number = sa.func.row_number(type_=sa.Integer).over()
    numbered = sa.select(plain, (number // ROWS_AT_ONCE).label("batch")).subquery()
    row = sa.func.json_array(*list(numbered.c)[:-1])
    batches = sa.select(sa.func.json_group_array(row)).group_by(numbered.c.batch)
    with connection.execute(batches) as result:
        for (batch,) in result:
            yield from json.loads(batch)


def _migrate(connection: sa.Connection) -> None:
    config = Config(attributes={"connection": connection})
    location = str(Path(__file__).with_name("migrations"))
    config.set_main_option("script_location", location.replace("%", "%%"))
    command.upgrade(config, "head")


@asynccontextmanager
async def or_unavailable(seconds: float = 3) -> AsyncIterator[None]:
    """Turn an error or a slow answer into a refusal, so that no request waits on the history."""
    try:
        async with asyncio.timeout(seconds):
            yield
    except Exception as error:
        text = _("The history cannot be read right now. Everything else works as usual.")
        raise refuse(Code.CLUSTER_UNREACHABLE, text) from error


def is_about_the_data(error: Exception) -> bool:
    """Whether a write failed for what it held, so that trying it again is of no use."""
    if isinstance(error, sa.exc.DBAPIError):
        return isinstance(error, sa.exc.DataError | sa.exc.IntegrityError)
    return isinstance(error, sa.exc.StatementError | ValueError | TypeError)


def stored(time: datetime) -> datetime:
    return time.astimezone(UTC).replace(tzinfo=None)


def storable(text: str) -> str:
    """Text that any database takes. One rejected row would hold up every row behind it."""
    return text.replace("\0", "?").encode(errors="replace").decode()
