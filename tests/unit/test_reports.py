import asyncio
import csv
import logging
import threading
from contextlib import nullcontext
from datetime import UTC, datetime, timedelta

import pytest

from labspawner.core.base.text import Text, _
from labspawner.core.model.spans import Span, Total, daily, totals
from labspawner.history.database import Database
from labspawner.history.notices import Notice, NoticeStore
from labspawner.history.spans import SpanStore
from labspawner.hub.web.api.reports import as_csv
from labspawner.operations.activity.notifier import Notifier
from labspawner.operations.activity.reports import Report
from tests.rig.postgres import postgres

START, HOUR = datetime(2030, 1, 1, tzinfo=UTC), timedelta(hours=1)


def span(pod, person, begins, ends, gpus=1, **more):
    reserved = {"cpu": 2, "memory": 8, "vram": 24 * gpus, "gpus": gpus}
    return Span(
        pod,
        "id",
        "physics",
        "vision",
        person,
        "job",
        pod,
        START + begins * HOUR,
        START + ends * HOUR,
        reserved=reserved,
        **more,
    )


@pytest.fixture(params=["sqlite", "postgresql"])
def url(request, tmp_path):
    with (
        postgres(tmp_path)
        if request.param == "postgresql"
        else nullcontext(f"sqlite:///{tmp_path}/h") as found
    ):
        yield found


async def test_totals_are_cut_to_the_period_and_a_span_saved_again_counts_once(url):
    store = SpanStore(Database(url))
    await store.save([span("a", "ana", -2, 1), span("b", "ana", 1, 2, gpus=2, is_over=True)])
    await store.save([span("a", "ana", -2, 26, used={"gpus": [14, 0.9]}), span("c", "b\0en", 0, 1)])

    reopened = SpanStore(Database(url))
    assert await reopened.unfinished() == {"a", "c"}
    sums = await reopened.sum_up(
        START, "id", lambda spans: totals(spans, "person", START, START + 48 * HOUR)
    )
    assert sums["ana",]["gpus"] == Total(reserved=28, peak=3, used=13, used_peak=0.9)
    assert sums["b?en",]["cpu"] == Total(2, 2, None, None)
    days = await reopened.sum_up(START, None, lambda spans: daily(spans, START, 3))
    assert [day["gpus"] for day in days] == [27, 2, 0]


@pytest.mark.parametrize("name", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", " =1", "a;=1", 'a",=1'])
def test_no_name_becomes_a_formula(name):
    sums = totals([span("a", name, 0, 1)], "person", START, START + HOUR)
    row = as_csv(Report("person", START, sums, [], [], [])).splitlines()[1]
    assert next(csv.reader([row]))[0].replace("'", "") == name
    for separator in ",;":
        cells = next(csv.reader([row], delimiter=separator))
        assert not [cell for cell in cells if cell.strip().startswith(tuple("=+-@"))]


async def test_notices_are_rate_limited_and_a_delivery_that_hangs_holds_nothing_up(tmp_path):
    now, release, delivered = [START], threading.Event(), []

    def deliver(notice):
        release.wait(60)
        delivered.append(notice)
        return True

    store = NoticeStore(Database(f"sqlite:///{tmp_path}/h"))
    notifier = Notifier(store, deliver, lambda: now[0], logging.getLogger())
    running = asyncio.create_task(notifier.run())
    assert [notifier.send("ana", Text("Hello"), "vision", topic="a") for _each in range(2)] == [
        True,
        False,
    ]
    for each in range(19):
        notifier.send("ana", Text(f"Hello {each}"), "vision")
    notifier.send("ben", Text("Last"), "vision")
    async with asyncio.timeout(60):
        while not await store.of("ben"):
            pass
        assert (len(await store.of("ana")), delivered) == (20, [])
        release.set()
        while not delivered or delivered[-1].recipient != "ben":
            await store.of("ben")
    assert len(delivered) == 12 + 1
    now[0] += HOUR
    assert notifier.send("ana", Text("Hello"), "vision", topic="a")
    running.cancel()


async def test_a_notice_that_is_given_again_is_shown_once(tmp_path):
    store = NoticeStore(Database(f"sqlite:///{tmp_path}/h"))
    for id, name in enumerate("aba"):
        await store.add(
            Notice(str(id), START + id * HOUR, "ana", _("{name}:", name=name), "vision")
        )
    assert [each.id for each in await store.of("ana")] == ["2", "1"]
