"""The launch form's cards, beside what a launch with their amounts is given."""

from dataclasses import replace

import pytest

from labspawner.core.admission.gpu_offers import model_offers
from labspawner.core.base.resources import GIB
from labspawner.core.model.cards import Vendor
from labspawner.core.model.options import read_options
from labspawner.core.model.request import Request
from labspawner.hub.web.hardware_cards import hardware_cards
from tests.unit.builders import ANA, World, codes, lab, node
from tests.unit.core.days import ROOMY

AMD = node("amd", cards=[16], whole=True, vendor=Vendor.AMD)


def world_of(*nodes, **defaults):
    return World(nodes, [replace(lab(budget=ROOMY), defaults=defaults)])


def cards(world, **options):
    """Those that stand for an amount, by kind."""
    request = Request("id", ANA, "new", read_options({"lab": "vision", **options}, {}))
    snapshot = world.snapshot
    found = hardware_cards(snapshot, world.labs["vision"], request, model_offers(snapshot))
    return {each.kind: each for each in found if each.kind != "model"}


@pytest.mark.parametrize(
    ("defaults", "chosen", "size"),
    [
        ({}, {}, 80),
        ({"gpu_model": "Card 24"}, {}, 24),
        ({"gpu_vendor": "amd"}, {}, 16),
        ({}, {"gpus": 1, "gpu_vendor": "amd"}, 16),
    ],
)
def test_the_whole_is_of_the_model_and_vendor_that_would_go_with_it(defaults, chosen, size):
    world = world_of(node(cards=[24, 80]), AMD, **defaults)
    whole = cards(world, **chosen)["whole"]
    assert (whole.vram, whole.state) == (size * GIB, "free")
    assert codes(world.check(**defaults | chosen | {"gpus": 1, "vram": f"{size}Gi"})) == []


def test_a_default_that_cannot_be_read_is_left_out():
    world = world_of(node(cards=[24]), gpu_model=["Card 24"], gpu_vendor="nobody")
    assert cards(world)["whole"].vram == 24 * GIB


def test_a_card_is_not_free_for_room_that_its_launch_could_not_use():
    world = world_of(node(cards=[8]), AMD)
    world.launch(gpus=1, vram="8Gi")
    assert {each.state for each in cards(world).values()} == {"taken"}


def test_whole_cards_offer_no_share_and_no_gpus_nothing():
    assert list(cards(world_of(AMD))) == ["whole"]
    assert cards(world_of(node(cards=[]))) == {}
