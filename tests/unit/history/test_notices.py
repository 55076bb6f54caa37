"""Sending, keeping and delivering notices."""

import asyncio
import logging
import threading
from contextlib import asynccontextmanager
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import repeat

import pytest
import sqlalchemy as sa

from labspawner.core.base.text import Text, _, to_stored
from labspawner.core.model.causes import Cause, CauseKind, Wait
from labspawner.history.database import stored
from labspawner.history.notices import NOTICES, Notice, NoticeStore
from labspawner.operations.activity import notifier as notifier_module
from labspawner.operations.activity.notifier import Notifier
from tests.unit.history.builders import HOUR, START

LOG = logging.getLogger("notices")


@pytest.fixture(autouse=True)
def _only_warnings(caplog):
    """Or a migration's lines would be caught too, where an earlier test has lowered the level."""
    caplog.set_level(logging.WARNING)


@asynccontextmanager
async def running(notifier):
    task = asyncio.create_task(notifier.run())
    try:
        async with asyncio.timeout(60):
            yield
    finally:
        task.cancel()


async def until_told(store, user):
    while not await store.of(user):
        pass


async def test_all_of_2000_people_are_told(database):
    people, delivered, store = [f"u{each}" for each in range(2000)], [], NoticeStore(database)

    def deliver(notice):
        delivered.append(notice.recipient)
        return True

    notifier = Notifier(store, deliver, lambda: START, LOG)
    for user in people:
        notifier.send(user, Text("The lab has ended."), "vision")
    async with running(notifier):
        await until_told(store, people[-1])
        while len(delivered) < len(people):
            await store.of(people[-1])
    kept = await database.run(lambda each: each.scalars(sa.select(NOTICES.c.recipient)).all())
    assert (sorted(kept), delivered) == (sorted(people), people)


def test_sending_looks_at_one_earlier_topic_however_many_there_are():
    class Time(datetime):
        comparisons = 0

        def __sub__(self, other):
            Time.comparisons += 1
            return super().__sub__(other)

    notifier = Notifier(None, None, lambda: Time(2030, 1, 1), LOG)
    for number in range(1000):
        notifier.send(f"u{number}", Text("Hello"), "vision", topic="a")
    assert Time.comparisons <= 1000


def test_a_notice_that_finds_no_room_is_logged(monkeypatch, caplog):
    monkeypatch.setattr(notifier_module, "_MOST_UNSENT", 1)
    notifier = Notifier(None, lambda notice: True, lambda: START, LOG)
    for user in ("ana", "ben"):
        notifier.send(user, Text("Hello"), "vision")
    assert caplog.messages == [
        "A notice for 'ben' will not be kept: too many are waiting",
        "A notice for 'ben' will not be delivered: too many are waiting",
    ]


async def test_notices_wait_out_an_outage_of_any_length(database, monkeypatch):
    monkeypatch.setattr(notifier_module, "pauses", lambda *_bounds: repeat(0))
    outage = iter(range(100))

    class Away:
        async def run(self, work):
            if next(outage, None) is not None:
                raise sa.exc.OperationalError("", None, OSError("database is locked"))
            return await database.run(work)

    notifier = Notifier(NoticeStore(Away()), None, lambda: START, LOG)
    notifier.send("ana", Text("Hello"), "vision")
    async with running(notifier):
        await until_told(NoticeStore(database), "ana")


async def test_a_notice_that_the_database_rejects_is_logged_and_holds_up_no_other(database, caplog):
    store = NoticeStore(database)
    notifier = Notifier(store, None, lambda: START, LOG)
    for user in ("ana", "\ud800", "ben"):
        notifier.send(user, Text("Hello"), "vision")
    async with running(notifier):
        while not caplog.messages:
            await store.of("ben")
    assert caplog.messages == ["The history rejects a notice for '\\ud800'"]
    assert [len(await store.of(user)) for user in ("ana", "ben")] == [1, 1]


async def test_notices_are_rate_limited_and_a_delivery_that_hangs_holds_nothing_up(database):
    now, release, delivered, store = [START], threading.Event(), [], NoticeStore(database)

    def deliver(notice):
        release.wait(60)
        delivered.append(notice)
        return True

    notifier = Notifier(store, deliver, lambda: now[0], LOG)
    assert notifier.send("ana", Text("Hello"), "vision", topic="a")
    assert not notifier.send("ana", Text("Hello"), "vision", topic="a")
    for each in range(19):
        notifier.send("ana", Text(f"Hello {each}"), "vision")
    notifier.send("ben", Text("Last"), "vision")
    async with running(notifier):
        await until_told(store, "ben")
        assert (len(await store.of("ana")), delivered) == (20, [])
        release.set()
        while not delivered or delivered[-1].recipient != "ben":
            await store.of("ben")
    assert len(delivered) == 12 + 1
    now[0] += HOUR
    assert notifier.send("ana", Text("Hello"), "vision", topic="a")


async def test_a_notice_that_is_given_again_is_shown_once(database):
    def notice(id, user, name):
        return Notice(str(id), START + id * HOUR, user, _("{name}:", name=name), "vision")

    store = NoticeStore(database)
    await store.add([notice(0, "ana", "á"), notice(1, "ana", "b"), notice(2, "ben", "á")])
    await store.add([notice(3, "ana", "á"), notice(4, "ben", "b"), notice(5, "ana", "á")])
    assert [each.id for (each,) in await store.of("ana")] == ["5", "1"]
    assert [each.id for (each,) in await store.of("ben")] == ["4", "2"]


async def test_notices_are_kept_for_14_days(database):
    store = NoticeStore(database)
    for day in (0, 2, 15):
        await store.add([Notice(str(day), START + timedelta(day), "ana", Text(f"{day}"), "vision")])
    assert [each.id for (each,) in await store.of("ana")] == ["15", "2"]


def question(id, asker="ana"):
    cause = Cause(CauseKind.QUESTION, "train", "run-1", wait=Wait("vision", "work", True))
    return Notice(id, START, "ben", Text("Can you?"), "vision", "train", asker, cause, "lab-1")


async def test_a_notice_is_read_as_it_was_written(database):
    store, time = NoticeStore(database), START + timedelta(microseconds=120)
    whole = replace(question("a"), time=time, job="train", brief=Text("In short"))
    await store.add([whole])
    assert await store.of("ben") == [[whole]]


async def test_a_notice_with_no_cause_or_an_unknown_one_opens(database):
    content = {"text": to_stored(Text("Hello")), "lab": "vision", "notebook": "", "asker": None}
    rows = [
        {"id": id, "time": stored(START), "recipient": "ana", "content": content | more}
        for id, more in (("a", {}), ("b", {"cause": {"kind": "of a later version"}}))
    ]
    await database.run(lambda each: each.execute(sa.insert(NOTICES), rows))
    found = sorted((each for (each,) in await NoticeStore(database).of("ana")), key=lambda n: n.id)
    assert found == [Notice(id, START, "ana", Text("Hello"), "vision", "") for id in "ab"]


async def test_a_dismissed_question_is_closed_and_only_one_hub_takes_it(database):
    ours, theirs = NoticeStore(database), NoticeStore(database)
    await ours.add([question("a"), Notice("b", START, "carla", Text("Hello"), "vision")])
    assert await theirs.asked() == ["ben"]
    await ours.dismiss([*await theirs.of("ben"), *await theirs.of("carla")])
    stacks = await theirs.of("ben")
    assert (stacks, await theirs.of("carla")) == ([[replace(question("a"), is_closed=True)]], [])
    assert (await ours.take(stacks), await theirs.take(stacks)) == (stacks[0], [])


async def test_a_poll_reads_no_notice_again_and_finished_jobs_are_one_stack(database):
    store, cause = NoticeStore(database), Cause(CauseKind.JOB_SUCCEEDED)
    await store.add(
        [
            Notice(str(each), START, "ana", Text("Done"), "vision", cause=cause, job=f"j{each}")
            for each in range(1200)
        ]
    )
    stacks = await store.of("ana")
    assert [len(each) for each in stacks] == [1200]
    assert await store.of("ana") is stacks
    await store.dismiss(stacks)
    assert await store.of("ana") == []
