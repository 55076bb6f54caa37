"""Guarantees: which cards are kept, from whom, and what is told."""

import pytest

from labspawner.core.admission.gpu_offers import model_offers
from labspawner.core.base.refusals import Code, FixKind, Kind
from labspawner.core.base.resources import GIB, Resource
from labspawner.core.ledger.guarantee_faults import beyond_the_caps, beyond_the_hardware
from labspawner.core.ledger.guarantees import in_proportion
from labspawner.core.model.policy import Tenant
from labspawner.core.queue.forecast import forecast
from tests.unit.builders import codes, node, words
from tests.unit.core.campus import HOUR, MINUTE, Campus

MODEL = "Card 80"
CARD = {"gpus": 1, "vram": "80Gi"}


def campus_of(*cards_per_node, ana=2, **more):
    nodes = [node(f"n{at}", cards=[80] * cards) for at, cards in enumerate(cards_per_node)]
    return Campus(nodes, {"ana": {MODEL: ana}}, **more)


def test_others_get_only_what_is_not_guaranteed():
    campus = campus_of(4, 1)
    for _job in range(5):
        campus.join("ben", **CARD)
    campus.settle()
    assert len(campus.runs) == 3
    assert campus.is_running(campus.launch("ana", gpus=2, vram="80Gi"))


def test_a_refusal_says_for_whom_a_card_is_kept_and_offers_a_spare_job():
    campus = campus_of(2)
    refusal = campus.check("ben", **CARD)
    assert (codes(refusal), refusal.fixes[0].kind) == ([Code.CLUSTER_FULL], FixKind.SPARE)
    said = words(campus.check("ben", kind=Kind.NOTEBOOK, **CARD))
    assert "is kept for another tenant. You can start without a GPU, run it as a spare job" in said
    assert "ana" not in said


def test_a_guaranteed_card_is_lent_to_spare_jobs_and_taken_back():
    campus = campus_of(2)
    spare = [campus.launch("ben", spare=True, **CARD) for _job in range(2)]
    name = campus.launch("ana", kind=Kind.NOTEBOOK, **CARD)
    campus.pass_time(campus.grace)
    assert campus.is_running(name)
    assert [campus.is_running(each) for each in spare].count(True) == 1


def test_a_waiter_of_another_tenant_keeps_neither_its_cards_nor_their_cpus():
    campus = campus_of(4)
    campus.launch("ben", cpu=30, **CARD)
    campus.join("ben", gpus=2, vram="80Gi", cpu=40)
    campus.settle()
    assert campus.is_running(campus.launch("ana", gpus=2, vram="80Gi", cpu=16))


def test_half_of_a_cards_share_of_its_node_is_kept_with_it():
    campus = campus_of(2)
    assert codes(campus.check("ben", cpu=32)) == []
    assert "kept beside cards that are promised" in words(campus.check("ben", cpu=33))
    campus.launch("ana", gpus=2, vram="80Gi")
    assert codes(campus.check("ben", cpu=63)) == []


def test_a_tenants_work_anywhere_counts_towards_its_guarantee():
    campus = campus_of(3)
    first, second, _third = (campus.launch("ana", **CARD) for _job in range(3))
    waiter = campus.join("ben", **CARD)
    campus.stop(first)
    assert campus.is_running(waiter)
    campus.stop(second)
    assert codes(campus.check("ben", **CARD)) == [Code.CLUSTER_FULL]


def test_shares_of_a_tenant_go_on_its_own_cards():
    campus = campus_of(3)
    campus.launch("ben", gpus=1, vram="8Gi")
    name = campus.launch("ana", gpus=1, vram="8Gi")
    assert campus.cards_of(name) <= campus.guarantee("ana").cards
    assert codes(campus.check("ben", gpus=1, vram="73Gi")) == [Code.CLUSTER_FULL]
    assert campus.is_running(campus.launch("ana", **CARD))


def test_work_that_was_there_first_is_left_alone_and_shows_as_a_shortfall():
    campus = campus_of(3, ana=2)
    tenants, policy = campus.snapshot.policy.tenants, campus.world.snapshot.policy
    kept, tenants["ana"] = tenants["ana"], Tenant("ana")
    campus.ledger.version += 1
    running = [campus.launch("ben", limit=hours * HOUR, **CARD) for hours in (3, 1, 2)]
    policy.tenants["ana"] = kept
    campus.ledger.version += 1
    waiter = campus.join("ben", **CARD)
    assert campus.guarantee("ana").short == 2
    outlooks = forecast(campus.snapshot, campus.waitlist, campus.now)
    assert not any(each.latest_start for each in outlooks.values())
    campus.pass_time(HOUR)
    assert (campus.guarantee("ana").short, campus.is_running(waiter)) == (1, False)
    campus.stop(running[0])
    assert (campus.guarantee("ana").short, campus.is_running(waiter)) == (0, False)
    campus.pass_time(HOUR)
    assert (campus.is_running(waiter), campus.evicted) == (True, [])


@pytest.mark.parametrize(
    ("asked", "in_service", "total", "expected"),
    [
        ({"a": 4, "b": 2}, 8, 8, {"a": 4, "b": 2}),
        ({"a": 4, "b": 2}, 4, 8, {"a": 2, "b": 1}),
        ({"a": 4, "b": 2}, 3, 3, {"a": 2, "b": 1}),
        ({"a": 2}, 4, 5, {"a": 2}),
        ({"a": 1, "b": 1}, 1, 2, {"a": 1, "b": 0}),
        ({"a": 2}, 0, 0, {"a": 0}),
    ],
)
def test_guarantees_shrink_in_proportion(asked, in_service, total, expected):
    assert in_proportion(asked, in_service, total) == expected


def test_a_lost_node_shrinks_a_guarantee_until_it_is_back():
    campus = campus_of(2, 2)
    (lost,) = {name for name, _id in campus.guarantee("ana").cards}
    campus.lose(lost)
    campus.pass_time(MINUTE)
    assert (campus.guarantee("ana").in_force, campus.guarantee("ana").short) == (1, 0)
    campus.launch("ben", **CARD)
    assert codes(campus.check("ben", **CARD)) == [Code.CLUSTER_FULL]
    campus.lose(lost, is_back=True)
    assert len(campus.guarantee("ana").clear) == 2


def test_promised_cards_are_free_only_to_their_tenant():
    campus = campus_of(3)
    (to_anyone,) = model_offers(campus.snapshot)
    (to_ana,) = model_offers(campus.snapshot, lab=campus.world.labs["ana"])
    assert str(to_anyone.availability) == "1 of 3 free, 2 promised"
    assert str(to_ana.availability) == "3 of 3 free"


def test_guarantees_that_cannot_be_kept_are_told():
    guarantees = {"ana": {MODEL: 2}, "ben": {"card_80": 2}, "carla": {"A100": 1}}
    campus = Campus([node(cards=[80] * 3)], guarantees, caps={"ana": {Resource.VRAM: 80 * GIB}})
    policy, fleet = campus.snapshot.policy, campus.ledger.fleet
    too_many, unknown = beyond_the_hardware(policy, fleet)
    assert "add up to 4 cards (ana 2, ben 2), and the cluster has 3" in too_many
    assert "no node has such a card. The nodes have Card 80." in unknown
    assert ["Tenant ana" in each for each in beyond_the_caps(policy, fleet)] == [True]
    assert list(beyond_the_hardware(campus_of(2).snapshot.policy, fleet)) == []


def test_work_on_two_cards_trades_an_empty_one_for_that_of_another_tenant():
    nodes = [node(f"n{at}", cards=[80] * cards) for at, cards in enumerate((1, 1, 1, 2))]
    tenants = ("ana", "ben", "carla", "dana")
    for user in tenants:
        campus = Campus(nodes, {each: {MODEL: 1} for each in tenants})
        campus.launch(user, gpus=2, vram="80Gi")
        for other in set(tenants) - {user}:
            assert campus.is_running(campus.launch(other, **CARD))


def test_a_waiter_trades_once_there_is_a_card_to_give():
    campus = campus_of(2, 1, ana=1)
    campus.lose("n1")
    campus.settle()
    campus.lose("n1", is_back=True)
    assert min(campus.guarantee("ana").cards)[0] == "n0"
    running = campus.launch("carla", **CARD)
    assert min(campus.cards_of(running))[0] == "n1"
    waiter = campus.join("ben", gpus=2, vram="80Gi")
    campus.settle()
    assert not campus.is_running(waiter)
    campus.stop(running)
    assert campus.is_running(waiter)
    assert campus.guarantee("ana").clear == {("n1", "n1-0")}
