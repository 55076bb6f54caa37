"""Which node and cards an admitted launch gets."""

from dataclasses import replace

import pytest

from labspawner.core.admission.placement import cards_kept_from, nodes_kept_from, place
from labspawner.core.base.refusals import Kind
from labspawner.core.base.resources import CORE, GIB, Resources
from labspawner.core.ledger.node_usage import NodeUsage
from labspawner.core.model.cards import GpuAsk
from labspawner.core.model.hardware import Assignment, Constraints, Needs, Taint
from labspawner.core.model.holdings import Workload
from tests.unit.builders import World, lab, node

ROOMY = Resources(512 * CORE, 2048 * GIB, 512 * GIB, 2048 * GIB)


def world_of(*nodes):
    return World(nodes, [lab(budget=ROOMY)])


def holder(card, size, kind=Kind.POD, priority=0):
    """A stranger's pod, or a waiter, with this many GiB of a card."""
    needs = Needs(0, 0, GpuAsk(1, size * GIB), Constraints(priority=priority))
    there = Assignment(card.rpartition("-")[0], ((card, size * GIB),), reported=True)
    demand = Resources(vram=size * GIB)
    return Workload(card, kind, None, card, "others", demand, needs, there, scheduled=True)


def have_seen(world, size, times=50, cpu=1):
    for n in range(times):
        world.ledger.packing.note(f"{size}-{n}", Needs(cpu * CORE, GIB, GpuAsk(1, size * GIB)))


def behind(world, *waiters):
    usage = NodeUsage(world.ledger.fleet, world.ledger.node_usage)
    for card, size in waiters:
        usage.count(holder(card, size, Kind.WAITER), +1)
    return usage


def card_of(plan):
    ((card, _vram),) = plan.workload.assignment.cards
    return card


def with_10_and_13_free():
    world = world_of(node())
    world.ledger.put_workload(holder("node-0", 14))
    world.ledger.put_workload(holder("node-1", 11))
    return world


@pytest.mark.parametrize(("common", "card"), [(8, "node-1"), (12, "node-0")])
def test_it_leaves_the_pieces_that_serve_the_commonest_request(common, card):
    world = with_10_and_13_free()
    have_seen(world, common)
    assert card_of(world.launch(gpus=1, vram="4Gi")) == card


def test_the_choice_follows_the_requests_when_they_change():
    world, chosen = with_10_and_13_free(), []
    for size, times in ((12, 50), (8, 500)):
        have_seen(world, size, times)
        chosen.append(card_of(place(world.snapshot, world.check(gpus=1, vram="4Gi"))))
    assert chosen == ["node-0", "node-1"]


def test_it_learns_from_launches_that_have_ended():
    world = with_10_and_13_free()
    for _again in range(10):
        world.stop(world.launch(gpus=1, vram="8Gi"))
    assert card_of(world.launch(gpus=1, vram="4Gi")) == "node-1"


def test_a_pod_that_is_seen_often_counts_as_one_request():
    world = with_10_and_13_free()
    have_seen(world, 8, times=20)
    for _again in range(100):
        world.ledger.put_workload(holder("elsewhere-0", 12))
        world.ledger.drop_workload("elsewhere-0")
    assert card_of(world.launch(gpus=1, vram="4Gi")) == "node-1"


@pytest.mark.parametrize("seen", [None, 2, 8, 12, 16, 24])
@pytest.mark.parametrize(
    "nodes", [[node()], [node(name, cards=(24,)) for name in "ab"]], ids=["one node", "two nodes"]
)
def test_two_small_launches_leave_a_card_whole_whatever_was_seen_before(nodes, seen):
    world = world_of(*nodes)
    have_seen(world, seen, 50 if seen else 0)
    first, second, large = (
        card_of(world.launch(name=f"n{n}", gpus=1, vram=f"{size}Gi"))
        for n, size in enumerate((8, 8, 24))
    )
    assert first == second != large


@pytest.mark.parametrize("seen", [4, 24, 80])
def test_a_small_request_leaves_large_cards_free_even_if_one_is_in_use(seen):
    world = world_of(node("large", cards=(80,)), node("small", cards=(24,)))
    world.ledger.put_workload(holder("large-0", 70))
    have_seen(world, seen)
    assert card_of(world.launch(gpus=1, vram="4Gi")) == "small-0"


@pytest.mark.parametrize("asked", [{"gpus": 1, "vram": "24Gi"}, {"gpus": 0}])
def test_it_does_not_take_the_cpu_that_a_nodes_other_cards_need(asked):
    world = world_of(node("many", cpu=32, cards=(24,) * 4), node("one", cpu=24, cards=(24,)))
    have_seen(world, 24, cpu=8)
    assert world.launch(cpu=16, **asked).workload.assignment.node == "one"


@pytest.mark.parametrize(("taken", "card"), [([], "free-0"), (["free-0"], "held-0")])
def test_nothing_is_preempted_while_there_is_room(taken, card):
    world = world_of(
        node("held", cards=(24,), whole=True), node("free", cpu=8, cards=(24,), whole=True)
    )
    for each in (holder("held-0", 24, priority=-10), *(holder(each, 24) for each in taken)):
        world.ledger.put_workload(each)
    assert card_of(world.launch(gpus=1)) == card


@pytest.mark.parametrize(("taken", "card"), [(16, "large-0"), (76, "small-0")])
def test_it_stays_where_it_was_only_while_it_fits_there(taken, card):
    world = world_of(node("large", cards=(80,)), node("small", cards=(24,)))
    world.ledger.put_workload(holder("large-0", taken))
    stay = Assignment("large", (("large-0", 8 * GIB),))
    assert card_of(place(world.snapshot, world.check(gpus=1, vram="8Gi"), stay=stay)) == card


@pytest.mark.parametrize(
    "stay",
    [Assignment("gone", (("gone-0", 8 * GIB),)), Assignment("node", (("node-0", 4 * GIB),))],
    ids=["a node that has gone", "another amount"],
)
def test_it_does_not_stay_at_a_place_that_no_longer_applies(stay):
    world = world_of(node(cards=(24,)))
    plan = place(world.snapshot, world.check(gpus=1, vram="8Gi"), stay=stay)
    assert plan.workload.assignment.cards == (("node-0", 8 * GIB),)


def test_it_leaves_the_cards_that_are_kept_for_waiters():
    world = world_of(node())
    plan = world.check(gpus=1, vram="8Gi")
    assert card_of(place(world.snapshot, plan, behind(world, ("node-0", 24)))) == "node-1"
    assert place(world.snapshot, plan, behind(world, ("node-0", 24), ("node-1", 24))) is None


def test_it_is_kept_only_from_nodes_where_it_would_take_a_waiters_room():
    tainted = node("tainted", cards=(24,), taints=(Taint("pool", "paid", "NoSchedule"),))
    world = world_of(
        node("own", cards=(16,)), node("kept", cards=(24,)), node("roomy"), tainted, node("other")
    )
    plan = place(world.snapshot, world.check(gpus=1, vram="8Gi"))
    usage = behind(world, ("own-0", 16), ("kept-0", 24), ("roomy-0", 24), ("tainted-0", 24))
    assert [each.name for each in nodes_kept_from(world.snapshot, plan, usage)] == ["kept"]


def test_it_is_kept_only_from_cards_where_it_would_take_a_waiters_vram():
    world = world_of(node(cards=(16, 24, 24, 24)))
    plan = place(world.snapshot, world.check(gpus=1, vram="8Gi"))
    usage = behind(world, ("node-0", 16), ("node-1", 24), ("node-2", 16))
    assert cards_kept_from(world.snapshot, plan, usage) == ["node-1"]


@pytest.mark.parametrize(("size", "card"), [(4, "node-1"), (24, "node-0")])
def test_a_launch_keeps_its_card_unless_a_pod_that_is_scheduled_there_fills_it(size, card):
    world = world_of(node())
    workload = world.check(gpus=1, vram="8Gi").workload
    promised = Assignment("node", (("node-1", 8 * GIB),))
    world.ledger.put_workload(replace(workload, assignment=promised))
    world.ledger.put_workload(holder("node-0" if size == 4 else "node-1", size))
    world.ledger.place_pending()
    assert world.ledger.workload(workload.id).assignment.cards == ((card, 8 * GIB),)
