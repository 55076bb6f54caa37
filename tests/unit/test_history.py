import asyncio
import logging
from datetime import UTC, datetime, timedelta
from unittest.mock import AsyncMock

import pytest

from labspawner.core.model.activity import describe
from labspawner.core.model.events import Action, Event
from labspawner.history.audit import Audit, Query
from labspawner.history.database import Database, default_url

NOW = datetime(2026, 3, 1, tzinfo=UTC)


async def test_events_are_kept_for_the_retention_period_whatever_their_text(tmp_path):
    audit = Audit(
        Database(f"sqlite:///{tmp_path}/history"),
        timedelta(days=30),
        lambda: NOW,
        logging.getLogger(),
    )
    kept = Event(NOW - timedelta(days=29), Action.REFUSED, "'; --", "a", "id", {"code": "lab_full"})
    for event in (Event(NOW - timedelta(days=31), Action.LAUNCHED, "\ud800\0", "a", "id"), kept):
        audit.record(event)
    writer = asyncio.create_task(audit.run())
    async with asyncio.timeout(60):
        while await audit.events(Query(lab_id="id")) != [kept]:
            pass
    assert await audit.refusals_by_cause(timedelta(days=30)) == {"lab_full": 1}
    assert await audit.refusals_by_cause(timedelta(days=7)) == {}
    writer.cancel()


@pytest.mark.parametrize("hub", ["sqlite:////srv/hub/jupyterhub.sqlite", "/srv/hub/other.db"])
def test_by_default_it_lies_beside_the_hubs_database(hub):
    assert default_url(hub).database == "/srv/hub/labspawner.sqlite"


@pytest.mark.parametrize("action", Action)
def test_every_action_has_its_line(action):
    assert "ana" in str(describe(Event(NOW, action, "ana", "vision", "id")))


@pytest.mark.parametrize("turns", range(4))
async def test_the_writer_ends_when_it_is_cancelled_just_after_an_event(turns):
    audit = Audit(AsyncMock(), timedelta(days=30), lambda: NOW, logging.getLogger())
    writer = asyncio.create_task(audit.run())
    await asyncio.sleep(0)
    audit.record(Event(NOW, Action.LAUNCHED, "ana", "a", "id"))
    for _turn in range(turns):
        await asyncio.sleep(0)
    writer.cancel()
    for _turn in range(10):
        await asyncio.sleep(0)
    assert writer.cancelled()
