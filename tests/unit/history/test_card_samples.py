"""Samples of the cards: what one has, and their means over time."""

from dataclasses import replace
from datetime import timedelta
from types import SimpleNamespace
from unittest.mock import AsyncMock

import pytest

from labspawner.cluster.gpus.declared import Declaration
from labspawner.core.base.resources import GIB
from labspawner.core.ledger.card_shares import cards_held
from labspawner.core.model.card_states import CardStates
from labspawner.history.card_samples import CardSamples
from labspawner.operations.activity.card_sampling import CardSampling
from tests.unit.builders import node
from tests.unit.core.days import Day
from tests.unit.history.builders import HOUR, START

DAY = timedelta(days=1)


async def sample_of(day):
    day.turns()
    entries = SimpleNamespace(entries=day.waitlist.turns())
    cache = SimpleNamespace(snapshot=lambda: day.world.snapshot, workloads=entries)
    waitlist = SimpleNamespace(catch_up=AsyncMock(), current=lambda: day.waitlist)
    samples = AsyncMock()
    await CardSampling(cache, waitlist, samples, lambda: START).take()
    _time, uses = samples.add.await_args.args
    return uses


def change(day, id, **changes):
    day.world.ledger.put_workload(replace(day.world.ledger.workload(id), **changes))


async def test_a_part_of_a_card_counts_by_its_share_and_spare_work_apart():
    day = Day([node(cards=[24, 24, 80])])
    day.run("ana", gpus=1, vram="6Gi", gpu_model="Card 24")
    change(day, day.run("ben", gpus=1, vram="12Gi", gpu_model="Card 24"), is_spare=True)
    assert await sample_of(day) == {
        "Card 24": CardStates(used=0.25, spare=0.5, idle=1.25),
        "Card 80": CardStates(idle=1),
    }


async def test_a_time_slice_is_its_share_of_the_whole_card():
    cards = Declaration({}, "nvidia.com/gpu", "T4", 16 * GIB, shares=4).cards(2)
    day = Day([replace(node(), cards=cards)])
    ledger = day.world.ledger
    assert cards_held(ledger.fleet, ledger.workload(day.run("ana", gpus=1))) == ("T4", 0.25)
    assert await sample_of(day) == {"T4": CardStates(used=0.25, idle=1.75)}


async def test_what_is_out_of_service_is_not_idle():
    day = Day([node(cards=[24, 24])])
    day.run("ana", gpus=1, vram="12Gi")
    day.world.ledger.put_node(node(cards=[24, 24], available=False))
    assert await sample_of(day) == {"Card 24": CardStates(used=0.5)}


async def test_a_placeholders_card_is_idle():
    day = Day([node(cards=[24])])
    id = day.run("ana", gpus=1, vram="24Gi")
    needs = day.world.ledger.workload(id).needs
    lowest = replace(needs, constraints=replace(needs.constraints, priority=-10))
    change(day, id, user=None, needs=lowest)
    assert await sample_of(day) == {"Card 24": CardStates(idle=1)}


async def test_waiters_ask_for_cards_of_the_smallest_model_that_would_serve():
    day = Day([node(cards=[24, 24, 80])])
    day.run("dana", gpus=2, vram="24Gi", gpu_model="Card 24")
    day.run("dana", gpus=1, vram="80Gi")
    day.join("ana", gpus=2, vram="12Gi", gpu_model="Card 24")
    day.join("ben", gpus=1, vram="6Gi")
    day.join("ben", gpus=1, vram="40Gi")
    day.join("carla", gpus=1, vram="80Gi", not_before=START + DAY)
    assert await sample_of(day) == {
        "Card 24": CardStates(used=2, asked=1.25),
        "Card 80": CardStates(used=1, asked=0.5),
    }


async def test_an_outage_is_a_gap_and_a_model_that_had_no_cards_is_zero(database):
    samples = CardSamples(database, 30 * DAY)
    await samples.add(START, {"NVIDIA L4": CardStates(1, 0, 1, 4), "NVIDIA-L4": CardStates(1)})
    await samples.add(START + HOUR / 2, {"NVIDIA L4": CardStates(0, 1, 2), "T4": CardStates(2)})
    await samples.add(START + 2 * HOUR, {"NVIDIA L4": CardStates(4, 2, 0, 2)})

    hourly = await samples.history(START, START + 2.5 * HOUR, HOUR)
    l4, t4 = hourly.models
    assert hourly.samples == [2, 0, 1]
    assert l4.steps == [CardStates(1, 0.5, 1.5, 2), None, CardStates(4, 2, 0, 2)]
    assert (l4.model, l4.most_asked) == ("NVIDIA L4", 4)
    assert t4.steps == [CardStates(1), None, CardStates()]
    daily = await samples.history(START - DAY, START + DAY, DAY)
    assert daily.models[0].steps == [None, CardStates(2, 1, 1, 2)]
    assert daily.models[1].steps[1].used == pytest.approx(2 / 3)


async def test_samples_are_forgotten_after_the_retention_period(database):
    samples = CardSamples(database, 2 * DAY)
    for day in (0, 1, 3):
        await samples.add(START + day * DAY, {"L4": CardStates(1)})
    assert (await samples.history(START, START + 4 * DAY, DAY)).samples == [0, 1, 0, 1]
