"""Reports by period and model, with prices and the ranking, as JSON, a spreadsheet and a page."""

import csv
import json
import logging
from datetime import timedelta
from types import SimpleNamespace
from unittest.mock import AsyncMock, Mock

import pytest

from labspawner.core.base.refusals import Refusal
from labspawner.core.base.text import ENGLISH
from labspawner.core.model.card_states import CardStates
from labspawner.core.model.labs import Person
from labspawner.core.model.policy import Policy
from labspawner.history.audit import Audit
from labspawner.history.card_samples import CardSamples
from labspawner.history.spans import SpanStore
from labspawner.history.usage_sums import UsageSums
from labspawner.hub.web.api.reports import as_csv, as_json
from labspawner.hub.web.usage_report import draw_report
from labspawner.operations.activity.prices import price_of
from labspawner.operations.activity.reports import Reports
from tests.unit.history.builders import HOUR, START, outside, span

YEAR, NOW = timedelta(days=365), START + 60 * HOUR
A100 = {"model": "NVIDIA A100", "cards": 1}
PRICED = Policy(prices={"nvidia a100": 2.0}, currency="EUR")


@pytest.fixture
def report_of(database):
    async def report_of(spans, policy=PRICED, lab=None, **query):
        await SpanStore(database).save(spans)
        reports = Reports(
            Mock(known=False, policy=policy, **{"labs.id_of": lambda name: "id"}),
            Mock(),
            SimpleNamespace(clock=lambda: NOW),
            Audit(database, YEAR, lambda: NOW, logging.getLogger()),
            AsyncMock(),
            UsageSums(database),
            None,
            CardSamples(database, YEAR),
        )
        return await reports.report(Person("root", admin=lab is None), lab, query)

    return report_of


def answer(report):
    return json.loads("".join(as_json(report)))


def cells(report, *keys, table="items"):
    return [tuple(row[key] for key in keys) for row in answer(report)[table]]


def sheet(report, table="items"):
    return list(csv.DictReader("".join(as_csv(report, table)).removeprefix("\ufeff").splitlines()))


async def test_a_past_period_has_all_of_its_last_day_and_nothing_later(report_of):
    days = {"first_day": "2030-01-01", "last_day": "2030-01-02"}
    report = await report_of([span("a", "ana", -5, 55, **A100)], **days)
    assert answer(report).items() >= days.items()
    assert cells(report, "gpu_hours", "cost") == [(48, 96)]
    assert cells(report, "date", "gpus", table="days") == [("2030-01-01", 24), ("2030-01-02", 24)]


@pytest.mark.parametrize("day", ["yesterday", "2030-02-30", "0001-01-01", "2030-01-01T00:00", "\0"])
async def test_what_is_no_day_is_refused_at_its_field(report_of, day):
    with pytest.raises(Refusal) as refused:
        await report_of([], last_day=day)
    assert [reason.field for reason in refused.value.reasons] == ["last_day"]


async def test_each_model_is_charged_by_shares_under_one_spelling_with_spare_work_apart(report_of):
    spans = [
        span("whole", "ana", 0, 10, **A100),
        span("quarter", "ana", 0, 8, model="NVIDIA-A100", cards=0.25),
        span("spare", "ana", 0, 5, is_spare=True, **A100),
        span("unpriced", "ben", 0, 3, model="L4", cards=1),
        span("old", "ben", 0, 2),
        span("cpu", "ben", 0, 1, gpus=0),
    ]
    report = await report_of(spans, by="tenant", split="model")
    figures = "gpu_hours", "card_hours", "cost", "unpriced_card_hours", "spare_cost"
    assert cells(report, "tenant", "model", *figures) == [
        ("physics", "", 0, 0, 0, 0, 0),
        ("physics", "L4", 3, 3, 0, 3, 0),
        ("physics", "NVIDIA-A100", 18, 12, 24, 0, 10),
        ("physics", "unknown", 2, 2, 0, 2, 0),
    ]
    assert [sheet(report)[2][key] for key in ("cost", "currency")] == ["24.0", "EUR"]
    page = draw_report(report, ENGLISH)
    totals, spare = page.split('data-report="spare"')
    assert ("24.00 EUR" in totals, "10.00 EUR" in totals, "10.00 EUR" in spare) == (
        True,
        False,
        True,
    )
    assert "physics · Unknown model" in totals
    assert "Card-hours without a price: 3" in totals
    for model, rows in (("nvidia_a100", [("ana", 18)]), ("unknown", [("ben", 2)]), ("H100", [])):
        report = await report_of([], by="person", model=model)
        assert cells(report, "person", "gpu_hours") == rows


async def test_without_prices_no_cost_shows(report_of):
    report = await report_of([span("a", "ana", 0, 1, **A100)], Policy(currency="EUR"))
    shown = "".join([*as_json(report), *as_csv(report), draw_report(report, ENGLISH)]).lower()
    assert not [word for word in ("cost", "price", "eur") if word in shown]


@pytest.mark.parametrize(
    ("model", "price"),
    [
        ("NVIDIA-A100-SXM4-40GB", 4),
        ("NVIDIA A100 SXM4 40GB MIG 1g.5gb", 0.5),
        ("NVIDIA A100 SXM4 40GB MIG 3g.20gb", 3),
        ("NVIDIA A30 MIG 1g.6gb", None),
    ],
)
def test_a_mig_slice_has_its_own_price_or_its_share_of_its_cards(model, price):
    prices = {"nvidia a100 sxm4 40gb": 4, "nvidia a100 sxm4 40gb mig 3g.20gb": 3}
    assert price_of(prices, model) == price


async def test_servers_outside_labs_are_only_in_the_report_of_all(report_of):
    spans = [span("a", "ana", 0, 1, **A100), outside(span("b", "ben", 0, 2, model="L4", cards=1))]
    of_all = await report_of(spans)
    assert cells(of_all, "tenant", "lab", "gpu_hours") == [("", "", 2), ("physics", "vision", 1)]
    assert "Servers outside labs" in draw_report(of_all, ENGLISH)
    for report in (await report_of([], outside="false"), await report_of([], lab="vision")):
        assert cells(report, "gpu_hours") == [(1,)]
        assert cells(report, "person", table="holders") == [("ana",)]
    assert (report.models, report.cards) == (["NVIDIA A100"], None)


async def test_the_ranking_is_by_measured_idle_time_and_says_what_is_unknown(report_of):
    spans = [
        span("unmeasured", "ana", 0, 50, **A100),
        span("busy", "ben", 0, 40, measured_hours=40, load_hours=36, **A100),
        span("half-in", "carla", -10, 10, measured_hours=16, idle_hours=12, load_hours=4, **A100),
        span("part", "=<b>", 0, 8, measured_hours=8, idle_hours=8, model="L4", cards=0.5),
        span("spare", "dana", 0, 9, measured_hours=9, idle_hours=9, is_spare=True, **A100),
        span("cpu", "emil", 0, 9, gpus=0),
    ]
    report = await report_of(spans, first_day="2030-01-01")
    assert [tuple(each.values()) for each in answer(report)["holders"]] == [
        ("carla", 10, 8, 6, 25),
        ("=<b>", 4, 4, 4, 0),
        ("ben", 40, 40, 0, 90),
        ("ana", 50, 0, None, None),
    ]
    rows = sheet(report, "holders")
    assert (rows[1]["person"], rows[3]["idle_card_hours"]) == ("'=<b>", "")
    page = draw_report(report, ENGLISH)
    assert (page.count("Not measured"), "<b>" in page) == (1, False)


async def test_cards_are_by_the_hour_for_a_week_and_by_the_day_beyond(database, report_of):
    uses = {"L4": CardStates(1, 2, 3, 4), "T4": CardStates(1)}
    await CardSamples(database, YEAR).add(NOW - HOUR, uses)
    report = await report_of([], days="1", model="l4")
    (l4,) = answer(report)["cards"]
    assert (l4["model"], l4["step_seconds"], len(l4["steps"])) == ("L4", 3600, 12)
    assert [tuple(each.values()) for each in l4["steps"][-2:]] == [
        ("2030-01-03T10:00:00Z", 0, None, None, None, None),
        ("2030-01-03T11:00:00Z", 1, 1, 2, 3, 4),
    ]
    assert [row["asked"] for row in sheet(report, "cards")[-2:]] == ["", "4.0"]
    page = draw_report(report, ENGLISH)
    assert "3 Jan, 10:00: Not recorded" in page
    assert "3 Jan, 11:00: Used 1 · Spare work 2 · Idle 3 · Asked for 4 GPUs" in page
    longer = answer(await report_of([], days="8"))["cards"]
    assert [(each["step_seconds"], len(each["steps"])) for each in longer] == [(86400, 8)] * 2
