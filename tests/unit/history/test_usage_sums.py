"""The database's sums, against the same sums made one span at a time."""

import asyncio
import threading
import tracemalloc
from datetime import timedelta
from random import Random

import pytest
import sqlalchemy as sa

from labspawner.core.model.spans import GROUPINGS, MEASURES, Span, Total, columns_of
from labspawner.history.database import ROWS_AT_ONCE, Database, snapshot
from labspawner.history.job_logs import JobLogs
from labspawner.history.spans import SPANS, SpanStore
from labspawner.history.usage_sums import Breakdown, UsageSums
from tests.unit.history.builders import HOUR, START, outside, span

DAY = timedelta(days=1)
PRICE = 2.5


def random_span(number, chance):
    # Whole hours often meet each other, and midnight.
    def hours(most):
        return chance.choice([chance.randint(0, most), chance.uniform(0, most)]) * HOUR

    began, gpus = START - 2 * DAY + hours(200), chance.randint(0, 2)
    return Span(
        pod=str(number),
        lab_id=(lab := chance.choice(["vision", "speech"])),
        tenant=chance.choice(["physics", "law"]),
        lab=lab,
        person=chance.choice(["", "ana", "Zoe", "Ángel"]),
        kind=chance.choice(["job", "notebook"]),
        name=chance.choice(["train", "test"]),
        began=began,
        until=began + hours(chance.choice([2, 100])),
        reserved={
            "cpu": chance.choice([0.1, 2.0]),
            "memory": 8.0,
            "vram": 7.5 * gpus,
            "gpus": gpus,
        },
        used={
            each: [chance.random(), chance.random()] for each in MEASURES[: chance.randint(0, 3)]
        },
        model=(model := chance.choice(["L4", "A100", None]) if gpus else None),
        cards=model and gpus * chance.choice([0.25, 1]),
        is_spare=chance.random() < 0.2,
    )


def hours_within(each, start, end):
    return max(0, (min(each.until, end) - max(each.began, start)) / HOUR)


def reported(span, column):
    if column == "model" and span.model is None:
        return "unknown" if span.reserved["gpus"] else ""
    return getattr(span, column)


def expected_charge(spans, start, end):
    def card_hours(*models):
        return sum(
            hours_within(each, start, end) * (each.cards or each.reserved["gpus"])
            for each in spans
            if each.model in models
        )

    return {
        "card_hours": card_hours("L4", "A100", None),
        "cost": PRICE * card_hours("A100"),
        "unpriced_card_hours": card_hours("L4", None),
    }


def expected_total(all_spans, measure, start, end):
    spans = [each for each in all_spans if not each.is_spare]
    spare = [each for each in all_spans if each.is_spare]

    def held_at(time):
        return sum(each.reserved[measure] for each in spans if each.began <= time < each.until)

    measured = [each for each in spans if measure in each.used and hours_within(each, start, end)]
    used = [
        each.used[measure][0] * hours_within(each, start, end) / ((each.until - each.began) / HOUR)
        for each in measured
    ]
    return {
        "reserved": sum(hours_within(each, start, end) * each.reserved[measure] for each in spans),
        "peak": max((held_at(each.began) for each in spans), default=0),
        "used": sum(used) if used else None,
        "used_peak": max((each.used[measure][1] for each in measured), default=None),
        "spare": sum(hours_within(each, start, end) * each.reserved[measure] for each in spare),
    }


@pytest.fixture
async def spans(database):
    chance = Random(0)
    spans = [random_span(number, chance) for number in range(300)]
    await SpanStore(database).save(spans)
    return spans


@pytest.mark.parametrize(("lab_id", "is_split"), [(None, False), ("vision", True)])
@pytest.mark.parametrize("by", GROUPINGS)
async def test_a_report_has_the_figures_of_its_spans(database, spans, by, lab_id, is_split):
    end = START + timedelta(days=4, hours=5, microseconds=999_999)
    spans = [each for each in spans if lab_id in (None, each.lab_id)]
    groups = {}
    for each in spans:
        if hours_within(each, START, end) and (by != "job" or each.kind == "job"):
            group = tuple(reported(each, column) for column in columns_of(by, is_split=is_split))
            groups.setdefault(group, []).append(each)

    breakdown = Breakdown(is_split=is_split, prices={"A100": PRICE})
    totals, days = await UsageSums(database).totals_and_days(by, START, end, lab_id, breakdown)

    assert list(totals) == sorted(groups)
    assert len(days) == 5
    for measure in MEASURES:
        for group, members in groups.items():
            expected = expected_total(members, measure, START, end)
            assert vars(totals[group][measure]) == pytest.approx(expected, abs=1e-9)
        for number, day in enumerate(days):
            period = START + number * DAY, START + (number + 1) * DAY
            expected = expected_total(spans, measure, *period)
            assert day[measure] == pytest.approx(expected["reserved"], abs=1e-9)
            assert day[f"spare_{measure}"] == pytest.approx(expected["spare"], abs=1e-9)
    for group, members in groups.items():
        for is_spare, charge in ((False, totals[group].charge), (True, totals[group].spare_charge)):
            alike = [each for each in members if each.is_spare == is_spare]
            assert vars(charge) == pytest.approx(expected_charge(alike, START, end), abs=1e-9)


async def test_gpu_hours_are_each_persons_ordinary_work_in_labs(database, spans):
    await SpanStore(database).save([outside(span("own", "ana", 0, 9))])
    start, end = START + timedelta(microseconds=250), START + 3 * DAY
    expected = dict.fromkeys((each.person for each in spans), 0)
    for each in spans:
        if not each.is_spare:
            expected[each.person] += hours_within(each, start, end) * each.reserved["gpus"]
    assert await UsageSums(database).gpu_hours(start, end) == pytest.approx(expected, abs=1e-9)


async def test_totals_are_cut_to_the_period_and_a_span_saved_again_counts_once(database):
    store = SpanStore(database)
    await store.save([span("a", "ana", -2, 1), span("b", "ana", 1, 2, gpus=2, is_over=True)])
    await store.save([span("a", "ana", -2, 26, used={"gpus": [14, 0.9]}), span("c", "b\0en", 0, 1)])

    assert await store.unfinished() == {"a", "c"}
    sums, days = await UsageSums(database).totals_and_days("person", START, START + 2 * DAY, "id")
    assert sums["ana",]["gpus"] == Total(reserved=28, peak=3, used=13, used_peak=0.9)
    assert sums["b?en",]["cpu"] == Total(2, 2, None, None)
    assert [day["gpus"] for day in days] == [27, 2, 0]


async def test_names_come_back_as_they_were_stored_from_any_batch(database):
    odd = ['"', "\\", "[1]", "null", "7", "line\nbreak", "Ángel 🧪"]
    names = [*odd, *(f"user-{number}" for number in range(2 * ROWS_AT_ONCE))]
    await SpanStore(database).save([span(str(n), name, 0, 1) for n, name in enumerate(names)])
    totals, _days = await UsageSums(database).totals_and_days("person", START, START + DAY, None)
    assert list(totals) == sorted((name,) for name in names)


async def test_a_jobs_log_is_written_and_read_in_the_middle_of_a_long_read(database, spans):
    loop, has_begun, may_end = asyncio.get_running_loop(), asyncio.Event(), threading.Event()

    def read_slowly(connection):
        with snapshot(connection, sa.select(SPANS.c.pod)) as pods:
            rows = connection.execute(sa.select(pods).execution_options(yield_per=1))
            first = rows.fetchone()
            loop.call_soon_threadsafe(has_begun.set)
            may_end.wait(60)
            return [first, *rows]

    reading = asyncio.create_task(database.scan(read_slowly))
    await has_begun.wait()
    try:
        await JobLogs(database).save("job", 1, "Done", START)
        assert await JobLogs(database).of("job") == {1: "Done"}
    finally:
        may_end.set()
    assert len(await reading) == len(spans)


async def test_a_read_that_fails_spoils_no_later_one(database, spans):
    def fail(connection):
        with snapshot(connection, sa.select(SPANS.c.pod)):
            raise LookupError

    with pytest.raises(LookupError):
        await database.scan(fail)
    assert await UsageSums(database).gpu_hours(START, START + DAY)


async def test_a_history_in_memory_is_summed_too():
    database = Database("sqlite://")
    await SpanStore(database).save([span("a", "ana", 0, 2)])
    assert await UsageSums(database).gpu_hours(START, START + DAY) == {"ana": 2}


async def test_a_report_takes_under_400_bytes_for_each_job(database):
    jobs = 3000
    await SpanStore(database).save([span(f"job-{number}", "ana", 0, 1) for number in range(jobs)])
    tracemalloc.start()
    try:
        totals, _days = await UsageSums(database).totals_and_days("job", START, START + DAY, None)
        _now, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert len(totals) == jobs
    # Building the statement and one batch of rows take the same for any number of jobs.
    assert peak < 2_000_000 + 400 * jobs
