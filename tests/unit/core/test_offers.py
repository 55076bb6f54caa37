"""What is free of each card model, and what the models are called."""

from dataclasses import replace

import pytest

from labspawner.core.admission.gpu_offers import model_offers
from labspawner.core.base.resources import GIB
from labspawner.core.model.card_names import short_names
from labspawner.core.model.cards import model_key
from labspawner.core.model.hardware import Pool
from tests.unit.builders import kind, node
from tests.unit.core.days import ROOMY, START, STEP, Day


def said(day):
    day.turns()
    return [str(offer.availability) for offer in model_offers(day.waitlist.behind_everyone())]


@pytest.mark.parametrize(
    "names",
    [
        {"NVIDIA A100-SXM4-80GB": "A100", "NVIDIA GeForce RTX 3090": "RTX 3090", "Tesla T4": "T4"},
        {"NVIDIA H100 80GB HBM3": "H100", "AMD Instinct MI300X OAM": "MI300X"},
        {"NVIDIA A100 SXM4 40GB": "A100 40GB", "NVIDIA A100 SXM4 80GB": "A100 80GB"},
        {"NVIDIA A100 80GB PCIe": "A100 80GB PCIe", "NVIDIA A100 SXM4 80GB": "A100 SXM4 80GB"},
        {
            "NVIDIA A30": "A30",
            "NVIDIA A30 MIG 1g.6gb": "A30 MIG 1g.6gb",
            "NVIDIA A30 MIG 2g.12gb": "A30 MIG 2g.12gb",
        },
        {"NVIDIA A100": "NVIDIA A100", "NVIDIA A100-SXM4-80GB": "A100 80GB"},
        {"NVIDIA T4": "NVIDIA T4", "Tesla T4": "Tesla T4"},
        {"NVIDIA GPU": "NVIDIA GPU", "AMD GPU 192GB": "AMD GPU 192GB", "NVIDIA": "NVIDIA"},
        {"NVIDIA-L4": "L4", "NVIDIA L4": "L4"},
    ],
    ids=lambda names: ", ".join(names.values()),
)
def test_a_short_name_keeps_only_what_tells_it_from_the_others(names):
    short = short_names(replace(kind(24), model=model) for model in names)
    assert {model: short[model_key(model)] for model in names} == names


def test_a_card_that_is_partly_used_is_not_free_but_its_room_is_told():
    day = Day([node(cards=[24, 24])])
    day.run("ana", gpus=1, vram="16Gi")
    assert said(day) == ["1 of 2 free"]
    day.run("ana", gpus=1, vram="20Gi")
    assert said(day) == ["0 of 2 free, up to 8 GiB free on one card"]


def test_cards_that_are_unhealthy_or_out_of_service_are_not_free():
    ailing = node("a", cards=[24, 24], whole=True)
    ailing = replace(ailing, cards=(ailing.cards[0], replace(ailing.cards[1], healthy=False)))
    assert said(Day([ailing, node("b", whole=True, available=False)])) == ["1 of 4 free"]


def test_a_card_that_is_kept_for_a_waiter_is_free_again_when_that_leaves():
    day = Day([node(cards=[24, 24], whole=True)])
    day.run("ana", gpus=1)
    day.join("ben", gpus=2)
    assert said(day) == ["0 of 2 free, 1 waiting"]
    day.waitlist.remove(day.turns()[0].waiter.request.key)
    assert said(day) == ["1 of 2 free"]


def test_a_waiter_counts_once_for_the_smallest_model_that_would_serve_it():
    day = Day([node("a", cards=[24]), node("b", cards=[80])])
    for vram in ("24Gi", "80Gi"):
        day.run("dana", gpus=1, vram=vram)
    for vram in ("8Gi", "8Gi", "40Gi"):
        day.join("ana", gpus=1, vram=vram)
    day.join("ben", not_before=START + STEP, gpus=1)
    assert said(day) == ["0 of 1 free, 2 waiting", "0 of 1 free, 1 waiting"]


def test_those_who_wait_for_their_lab_count_only_while_no_card_has_room_for_them():
    day = Day([node(cards=[24, 24], whole=True)], {"ana": replace(ROOMY, vram=24 * GIB)})
    day.run("ana", gpus=1)
    for _each in range(3):
        day.join("ana", gpus=1)
    assert said(day) == ["1 of 2 free"]
    day.run("ben", gpus=1)
    assert said(day) == ["0 of 2 free, 3 waiting"]


def test_one_that_lacked_a_card_and_its_lab_stops_counting_when_a_card_comes_free():
    day = Day([node(cards=[24, 24], whole=True)], {"ana": replace(ROOMY, vram=24 * GIB)})
    day.run("ana", gpus=1)
    other = day.run("ben", gpus=1)
    day.join("ana", gpus=1)
    assert said(day) == ["0 of 2 free, 1 waiting"]
    day.world.ledger.drop_workload(other)
    assert said(day) == ["1 of 2 free"]


@pytest.mark.parametrize(
    ("nodes", "text"),
    [(0, "on demand"), (1, "1 of 1 free, more on demand"), (2, "2 of 2 free")],
)
def test_a_pool_is_on_demand_until_it_is_as_large_as_it_may_be(nodes, text):
    like = {"cards": [24], "whole": True, "labels": {"pool": "gpu"}}
    pool = Pool(node("gpu", **like), most=2)
    assert said(Day([node(f"n{each}", **like) for each in range(nodes)], pools=(pool,))) == [text]
