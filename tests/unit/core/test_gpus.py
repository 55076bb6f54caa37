"""Choosing cards, and keeping track of those that nobody names."""

from dataclasses import replace

import pytest

from labspawner.cluster.gpus import Providers
from labspawner.cluster.gpus.hami import Hami
from labspawner.cluster.objects.nodes import read_cards
from labspawner.cluster.objects.pods import measure
from labspawner.core.admission.sizing import too_small_for_a_card
from labspawner.core.base.resources import GIB, MIB
from labspawner.core.model.cards import Card, Vendor
from labspawner.core.model.hardware import Assignment, Constraints, Pool, Requirement, Taint
from labspawner.core.model.policy import DEFAULT_SIZES
from labspawner.core.model.request import Template
from tests.unit.builders import World, codes, kind, lab, node, words

PROVIDERS = Providers.standard(Hami())


@pytest.mark.parametrize("whole", [False, True])
def test_a_small_request_goes_to_the_smallest_card_even_when_a_large_one_is_fuller(whole):
    world = World(
        [node("large", cards=(80, 80), whole=whole), node("small", cards=(24,), whole=whole)],
        [lab(size="XXL")],
    )
    world.launch(name="big", gpus=1, vram="70Gi")
    assert world.launch(gpus=1, vram="4Gi").workload.assignment.node == "small"


def test_the_largest_free_piece_may_be_on_a_card_that_is_too_small_altogether():
    world = World([node("large", cards=(80,)), node("small", cards=(24,))], [lab(size="XXL")])
    world.launch(name="big", gpus=1, vram="70Gi")
    assert "the most that is free is 24 GiB" in words(world.check(gpus=1, vram="40Gi"))


def test_with_no_amount_it_is_the_largest_whole_card_that_the_lab_can_afford_and_is_free():
    world = World([node(cards=(10, 20, 40), whole=True)], [lab(size="L")])
    assert world.launch(gpus=1).demand.vram == 20 * GIB
    refusal = world.check(name="more", gpus=1)
    assert (codes(refusal), refusal.reasons[0].asked) == (["lab_full"], 10 * GIB)


def test_a_smaller_whole_card_is_offered_as_a_fix():
    refusal = World([node(cards=(10, 20), whole=True)]).check(gpus=1, vram="11Gi")
    assert refusal.fixes[0].options["vram"] == 10240


@pytest.mark.parametrize(
    ("size", "whole", "is_told"),
    [("M", True, True), ("L", True, False), ("CPU", True, False), ("M", False, False)],
)
def test_a_size_that_is_too_small_for_any_card_says_so(size, whole, is_told):
    snapshot = World([node(whole=whole)]).snapshot
    assert bool(too_small_for_a_card(snapshot, DEFAULT_SIZES[size])) == is_told


def test_an_unmarked_environment_gets_nvidia_and_is_offered_amd():
    world = World(
        [node("n", cards=(24,), whole=True), node("a", cards=(16,), whole=True, vendor=Vendor.AMD)],
        [lab(size="XL")],
    )
    assert world.launch(gpus=1, vram="1Gi").workload.assignment.node == "n"
    assert "start on Whole amd 16" in words(world.check(name="more", gpus=1, vram="1Gi"))


def test_when_the_scheduler_takes_the_node_that_was_guessed_for_another_that_one_moves():
    world = World([node(name, cards=(24,), whole=True) for name in "ab"], [lab(size="XL")])
    first, second = (world.launch(name=name, gpus=1).workload for name in "xy")
    world.ledger.put_workload(
        replace(first, assignment=Assignment(second.assignment.node), scheduled=True)
    )
    assert codes(world.check(gpus=1)) == ["cluster_full"]
    assert world.ledger.workload(second.id).assignment.node == first.assignment.node


def test_a_pool_serves_only_what_no_running_node_can_and_any_zone_will_do():
    pool = Pool(node("pool", cards=(24,), whole=True, labels={"pool": "a"}), most=2)
    world = World(
        [node("real", cards=(24,), whole=True, labels={"pool": "a"})],
        [lab(size="XL")],
        pools=(pool,),
    )
    in_zone = Template(
        constraints=Constraints((Requirement("topology.kubernetes.io/zone", "In", ("b",)),))
    )
    assert world.check(gpus=1, template=in_zone).needs_new_node
    assert [world.launch(name=name, gpus=1).needs_new_node for name in "xy"] == [False, True]
    assert codes(world.check(gpus=1)) == ["cluster_full"]


@pytest.mark.parametrize(
    ("capacity", "labels", "expected"),
    [
        (
            {"amd.com/gpu": "3"},
            {"beta.amd.com/gpu.vram.16G": "1", "amd.com/gpu.vram.32G": "2"},
            set(),
        ),
        (
            {"nvidia.com/gpu": "4"},
            {"nvidia.com/gpu.memory": "16000", "nvidia.com/gpu.replicas": "4"},
            {("time-slicing", 4000)},
        ),
        (
            {"nvidia.com/gpu": "1", "nvidia.com/gpu.shared": "2"},
            {"nvidia.com/gpu.memory": "16000", "nvidia.com/gpu.replicas": "2"},
            {("whole", 16000), ("time-slicing", 8000)},
        ),
        (
            {"nvidia.com/gpu": "0", "nvidia.com/mig-1g.12gb": "7"},
            {
                "nvidia.com/gpu.memory": "95830",
                "nvidia.com/mig-1g.12gb.memory": "11008",
                "nvidia.com/mig-1g.12gb.product": "H100-MIG-1g.12gb",
            },
            {("mig", 11008)},
        ),
        (
            {"nvidia.com/gpu": "20"},
            {"nvidia.com/gpu.memory": "16000", "nvidia.com/gpu.count": "2"},
            {("inferred", 1600)},
        ),
        (
            {"nvidia.com/gpu": "20"},
            {"nvidia.com/gpu.memory": "16000", "nvidia.com/gpu.count": "2", "gpu": "on"},
            set(),
        ),
        ({"nvidia.com/gpu": "2"}, {}, set()),
        ({"nvidia.com/gpu": "2"}, {"nvidia.com/gpu.memory": "lots"}, None),
    ],
    ids=[
        "AMD cards that differ",
        "an older plugin",
        "some cards shared",
        "a slice's real size",
        "more units than cards",
        "more units than cards where HAMi runs",
        "no labels",
        "nonsense",
    ],
)
def test_what_a_nodes_labels_say(capacity, labels, expected):
    cards = read_cards(
        {"metadata": {"labels": labels}, "status": {"capacity": capacity, "allocatable": capacity}},
        PROVIDERS,
    )
    assert (
        cards if cards is None else {(card.kind.provider, card.vram // MIB) for card in cards}
    ) == expected


def test_whole_cards_of_several_containers_add_up():
    one = {"resources": {"limits": {"nvidia.com/gpu": "1"}}}
    spec = {
        "initContainers": [{"name": "i", **one}],
        "containers": [{"name": name, **one} for name in "ab"],
    }
    assert measure({"metadata": {}, "spec": spec}, PROVIDERS, {}).needs.gpu.count == 2


def test_a_whole_small_card_comes_before_a_part_of_a_large_one_if_the_lab_can_afford_it():
    nodes = [node("large", cards=(80,)), node("small", cards=(15,), whole=True)]
    landed = [
        World(nodes, [lab(size=size)]).launch(gpus=1, vram="12Gi").workload.assignment.node
        for size in "LM"
    ]
    assert landed == ["small", "large"]


def test_a_hook_may_tolerate_a_taint_but_no_fix_counts_on_it():
    paid = node("paid", cards=(80,), taints=(Taint("pool", "paid", "NoSchedule"),))
    world, hooked = World([node(), paid], [lab(size="XL")]), Template(has_hooks=True)
    assert codes(world.check(template=hooked, gpus=1, vram="40Gi")) == []
    refusal = world.check(template=hooked, gpus=1, vram="40Gi", gpu_model="Card 24")
    assert "other_model" not in [fix.kind for fix in refusal.fixes]


def test_a_taint_that_alone_is_in_the_way_is_named():
    paid = node("paid", cards=(80,), taints=(Taint("pool", "paid", "NoSchedule"),))
    other = node("other", taints=(Taint("team", "x", "NoSchedule"),))
    refusal = World([node(), paid, other], [lab()]).check(gpus=1, gpu_model="Card 80")
    assert "kept for other work, by the taint pool. " in words(refusal)


def test_with_every_node_away_the_cluster_is_not_called_full():
    refusal = World([node(available=False)], [lab()]).check(gpus=1)
    assert codes(refusal) == ["cluster_full"]
    assert words(refusal).startswith("The nodes that could take it are out of service.")


def test_a_request_for_two_cards_is_told_of_the_one_that_is_free():
    world = World([node()], [lab(size="XL", budget=replace(lab(size="XL").budget, vram=96 * GIB))])
    world.launch(gpus=1, vram="24Gi")
    refusal = world.check(gpus=2, vram="24Gi")
    assert "No node has more than 1 card with that much free." in words(refusal)


def test_a_request_is_in_the_unit_of_the_card_that_is_too_small_for_it():
    card = Card("h100", replace(kind(80), vram=81559 * MIB))
    world = World([replace(node(), cards=(card,))], [lab(size="XL")])
    told = words(world.check(gpus=1, vram="80Gi"))
    assert "needs 81920 MiB of VRAM on one card, and the largest has 81559 MiB" in told


def test_a_cordoned_node_is_said_to_be_out_of_service():
    world = World([node("large", cards=(80,), available=False), node()], [lab(size="XL")])
    refusal = world.check(gpus=1, vram="40Gi")
    assert codes(refusal) == ["cluster_full"]
    assert "are out of service. You can start with 24 GiB" in words(refusal)
