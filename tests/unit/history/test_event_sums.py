"""The parts of a report that come from the audit: waiting times and refused demand."""

import asyncio
import logging
from datetime import timedelta
from types import SimpleNamespace
from unittest.mock import AsyncMock, Mock

from labspawner.core.base.text import _
from labspawner.core.model.events import Action, Event
from labspawner.core.model.labs import Person
from labspawner.core.model.options import LaunchOptions
from labspawner.core.model.policy import Policy
from labspawner.core.model.request import Request
from labspawner.core.queue.order import Deferral, Waiter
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
        (START, Action.REFUSED, {"code": "not_a_member", "problem": {"values": {"asked": 1}}}),
        (START, Action.WAIT_BEGAN, {**full, "user": "ana", "asked": 8}),
        (START, Action.JOB_SUBMITTED, {**full, "user": "ben", "asked": 6}),
        (START, Action.JOB_SUBMITTED, {"user": "ben", "cpu": 1}),
        (START, Action.WAIT_BEGAN, {"user": "ben", "name": "of-an-earlier-release"}),
    ]
    for time, action, details in events:
        audit.record(Event(time, action, "ana", "vision", "id", details))
    writer = asyncio.create_task(audit.run())
    async with asyncio.timeout(60):
        while len(await audit.events(Query())) < len(events):
            pass
    writer.cancel()
    clock = SimpleNamespace(clock=lambda: START + HOUR)
    cache = SimpleNamespace(known=False, policy=Policy())
    reports = Reports(
        cache, None, clock, audit, AsyncMock(), UsageSums(database), None, AsyncMock()
    )

    report = await reports.report(SimpleNamespace(admin=True), None, {"days": "1"})

    assert report.waits == [{"model": "L4", "count": 3, "median_seconds": 2, "longest_seconds": 9}]
    assert report.refused == [
        {**full, "count": 2, "people": 1, "median_asked": 3, "largest_asked": 4}
    ]
    assert report.chose_to_wait == [
        {**full, "count": 2, "people": 2, "median_asked": 7, "largest_asked": 8}
    ]
    assert (report.totals, len(report.daily)) == ({}, 1)
    earlier = await reports.report(SimpleNamespace(admin=True), None, {"last_day": "2029-12-31"})
    assert ([each["longest_seconds"] for each in earlier.waits], earlier.refused) == ([1000], [])


async def test_those_who_still_wait_for_room_are_counted_by_what_they_ask_for(database):
    def waiter(hours, lab="vision", deferral=None, **options):
        request = Request("id", Person("ana"), "work", LaunchOptions(lab=lab, **options))
        return Waiter(request, START - hours * HOUR, deferral=deferral)

    waiters = [
        *(waiter(hours, gpus=1, gpu_model="A100") for hours in (1, 2, 2400)),
        waiter(3, gpus=1),
        waiter(4, gpus=1, deferral=Deferral(_("It waits for its hours."))),
        waiter(5, lab="other"),
    ]
    lab = SimpleNamespace(name="vision", namespace="lab-vision")
    reports = Reports(
        Mock(
            known=True,
            policy=Policy(),
            **{"workloads.entries": waiters, "labs.id_of": lambda name: "id"},
        ),
        SimpleNamespace(lab=lambda caller, name: lab),
        SimpleNamespace(clock=lambda: START),
        Audit(database, timedelta(days=30), lambda: START, logging.getLogger()),
        AsyncMock(),
        UsageSums(database),
        SimpleNamespace(page=lambda offset, limit: waiters[offset : offset + limit]),
        AsyncMock(),
    )

    async def hours_waited(lab):
        report = await reports.report(Person("root", admin=True), lab, {"days": "1"})
        assert report.waits == []
        return {
            row["model"]: (
                row["count"],
                row["median_seconds"] / 3600,
                row["longest_seconds"] / 3600,
            )
            for row in report.still_waiting
        }

    assert await hours_waited("vision") == {"A100": (3, 2, 2400), None: (1, 3, 3)}
    assert (await hours_waited(None))[""] == (1, 5, 5)
