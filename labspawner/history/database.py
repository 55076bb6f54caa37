"""The history database: its connection, its migrations and the one thread that talks to it."""

import asyncio
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import TypeVar

import sqlalchemy as sa
from alembic import command
from alembic.config import Config

from labspawner.core.base.refusals import Code, refuse
from labspawner.core.base.text import _

Result = TypeVar("Result")

_FILE = "labspawner.sqlite"


def default_url(hub_db_url: str) -> sa.URL:
    """A file beside the hub's own, or else in its working folder."""
    hub = sa.make_url(hub_db_url if "://" in hub_db_url else f"sqlite:///{hub_db_url}")
    beside = hub.database if hub.get_backend_name() == "sqlite" else None
    return sa.URL.create("sqlite", database=str(Path(beside or _FILE).with_name(_FILE).absolute()))


class Database:
    def __init__(self, url: str | sa.URL) -> None:
        """Connects only when first used, so that the hub starts without it."""
        self._engine = sa.create_engine(url, pool_pre_ping=True, hide_parameters=True)
        self._thread = ThreadPoolExecutor(1, "labspawner-history")
        self._is_migrated = False

    async def run(self, work: Callable[[sa.Connection], Result]) -> Result:
        """In one transaction, after all the work that was given before."""
        return await asyncio.get_running_loop().run_in_executor(self._thread, self._run, work)

    def _run(self, work: Callable[[sa.Connection], Result]) -> Result:
        if not self._is_migrated:
            with self._engine.begin() as connection:
                _migrate(connection)
            self._is_migrated = True
        with self._engine.begin() as connection:
            return work(connection)


def _migrate(connection: sa.Connection) -> None:
    config = Config(attributes={"connection": connection})
    location = str(Path(__file__).with_name("migrations"))
    config.set_main_option("script_location", location.replace("%", "%%"))
    command.upgrade(config, "head")


@asynccontextmanager
async def or_unavailable(seconds: float = 3) -> AsyncIterator[None]:
    """For reading on someone's behalf, who must not be kept waiting."""
    try:
        async with asyncio.timeout(seconds):
            yield
    except Exception as error:
        text = _("The history cannot be read right now. Everything else works as usual.")
        raise refuse(Code.CLUSTER_UNREACHABLE, text) from error


def stored(time: datetime) -> datetime:
    return time.astimezone(UTC).replace(tzinfo=None)


def storable(text: str) -> str:
    """One row that the database rejects would hold up every row behind it."""
    return text.replace("\0", "?").encode(errors="replace").decode()
