"""The parts of a report that come from the audit: waiting times and refused demand."""

import asyncio
import logging
from datetime import timedelta
from types import SimpleNamespace
from unittest.mock import AsyncMock

from labspawner.core.model.events import Action, Event
from labspawner.history.audit import Audit, Query
from labspawner.history.usage_sums import UsageSums
from labspawner.operations.activity.reports import Reports
from tests.unit.history.builders import HOUR, START


async def test_a_report_has_the_waits_and_refusals_of_its_period(database):
    audit = Audit(database, timedelta(days=30), lambda: START, logging.getLogger())
    full = {"code": "lab_full", "resource": "cpu"}
    events = [
        (START - HOUR, Action.WAIT_ENDED, {"model": "L4", "seconds": 1000}),
        *((START, Action.WAIT_ENDED, {"model": "L4", "seconds": each}) for each in (1, 2, 9)),
        *((START, Action.REFUSED, {**full, "user": "ana", "asked": each}) for each in (2, 4)),
        (START, Action.REFUSED, {"code": "not_a_member"}),
    ]
    for time, action, details in events:
        audit.record(Event(time, action, "ana", "vision", "id", details))
    writer = asyncio.create_task(audit.run())
    async with asyncio.timeout(60):
        while len(await audit.events(Query())) < len(events):
            pass
    writer.cancel()
    clock = SimpleNamespace(clock=lambda: START + HOUR)
    reports = Reports(None, None, clock, audit, AsyncMock(), UsageSums(database))

    report = await reports.report(SimpleNamespace(admin=True), None, {"days": "1"})

    assert report.waits == [{"model": "L4", "count": 3, "median_seconds": 2, "longest_seconds": 9}]
    assert report.refused == [
        {**full, "count": 2, "people": 1, "median_asked": 3, "largest_asked": 4}
    ]
    assert (report.totals, len(report.daily)) == ({}, 1)
