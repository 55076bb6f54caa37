"""Spare jobs: what they may use, and which give way."""

from dataclasses import replace
from unittest.mock import patch

import pytest

from labspawner.core.base.refusals import Code, FixKind, Kind
from labspawner.core.base.resources import CORE, GIB, NOTHING, Resource
from labspawner.core.model.hardware import Pool
from labspawner.core.model.policy import DEFAULT_SIZES, Limit, Partition, Tenant
from labspawner.core.queue import waitlist
from labspawner.core.queue.forecast import forecast
from tests.unit.builders import codes, node, words
from tests.unit.core.campus import HOUR, MINUTE, Campus

CARD = {"gpus": 1, "vram": "24Gi"}
SMALL = {"ana": DEFAULT_SIZES["M"]}


def with_spare_jobs(campus, *sizes, user="ben", **asked):
    """Each is a minute younger than the one before."""
    names = []
    for size in sizes:
        names.append(campus.launch(user, spare=True, gpus=1, vram=f"{size}Gi", **asked))
        campus.pass_time(MINUTE)
    return names


def test_a_spare_job_passes_the_caps_and_is_counted_apart():
    caps = {"ana": {Resource.VRAM: 12 * GIB}}
    campus = Campus([node()], budgets=SMALL, caps=caps, person_limit=Limit(running=1))
    with_spare_jobs(campus, 24, user="ana", cpu=8)
    lab = campus.world.labs["ana"]
    assert (campus.snapshot.used(lab), campus.snapshot.spare(lab).vram) == (NOTHING, 24 * GIB)
    assert codes(campus.check("ana", gpus=1, vram="12Gi", cpu=4)) == []


def test_its_partition_and_the_labs_disk_still_hold():
    campus = Campus([node()], budgets=SMALL, partitions={"p": Partition("p", Limit(gpus=1))})
    assert codes(campus.check("ana", spare=True, gpus=2)) == [Code.OVER_LIMIT]
    volumes = [{"name": "data", "size": "51Gi"}]
    assert codes(campus.check("ana", spare=True, volumes=volumes)) == [Code.LAB_TOO_SMALL]


@pytest.mark.parametrize(
    "policy", [{"spare_jobs": False}, {"tenants": {"ana": Tenant("ana", spare_jobs=False)}}]
)
def test_an_operator_can_turn_them_off(policy):
    campus = Campus([node()], budgets=SMALL, **policy)
    assert codes(campus.check("ana", spare=True, **CARD)) == [Code.NOT_ALLOWED]
    assert FixKind.SPARE not in {fix.kind for fix in campus.check("ana", **CARD).fixes}


def test_a_refused_job_is_offered_spare_gpus_while_one_is_idle():
    campus = Campus([node(cards=[24])], budgets=SMALL)
    fix = campus.check("ana", **CARD).fixes[-1]
    assert (str(fix.label), fix.options["spare"]) == ("Run on spare GPUs", True)
    assert FixKind.SPARE not in {
        fix.kind for fix in campus.check("ana", kind=Kind.NOTEBOOK, **CARD).fixes
    }
    with_spare_jobs(campus, 24)
    assert FixKind.SPARE not in {fix.kind for fix in campus.check("ana", **CARD).fixes}


@pytest.mark.parametrize(
    ("sizes", "asked", "evicted"),
    [
        pytest.param((16, 4, 4), 8, [0], id="one old one before two young ones"),
        pytest.param((16, 4, 4), 4, [2], id="the youngest that is enough"),
        pytest.param((8, 8, 8), 16, [1, 2], id="the two youngest"),
        pytest.param((8, 8), 8, [], id="none while there is room"),
        pytest.param((2,) * 10, 14, [5, 6, 7, 8, 9], id="five of ten"),
    ],
)
def test_the_fewest_and_youngest_give_way(sizes, asked, evicted):
    campus = Campus([node(cards=[24])])
    spare = with_spare_jobs(campus, *sizes)
    name = campus.launch("ana", gpus=1, vram=f"{asked}Gi")
    assert sorted(map(spare.index, campus.evicted)) == evicted
    campus.pass_time(campus.grace)
    assert campus.is_running(name)


def test_the_card_is_chosen_by_who_would_give_way():
    campus = Campus([node("a", cards=[24]), node("b", cards=[24]), node("c", cards=[24])])
    _old, younger, *_two = with_spare_jobs(campus, 24, 24, 12, 12)
    assert campus.check("ana", **CARD).makes_room
    campus.launch("ana", **CARD)
    assert campus.evicted == [younger]


def test_an_idle_card_comes_before_a_better_fit():
    campus = Campus([node(cards=[24, 80])])
    with_spare_jobs(campus, 24)
    assert not campus.check("ana", **CARD).makes_room
    assert campus.is_running(campus.launch("ana", **CARD))


def test_work_without_a_gpu_gets_cpus_back():
    campus = Campus([node(cpu=8)])
    spare = with_spare_jobs(campus, 4, 4, cpu=4)
    campus.launch("ana", cpu=3)
    assert campus.evicted == spare[1:]


def test_nothing_is_evicted_for_work_that_could_not_start_anyway():
    campus = Campus([node(cards=[24])])
    campus.launch("carla", gpus=1, vram="8Gi")
    with_spare_jobs(campus, 16)
    refusal = campus.check("ana", **CARD)
    assert [(each.name, each.amount) for each in refusal.reasons[0].holders] == [("carla", 8 * GIB)]
    campus.join("ana", **CARD)
    campus.pass_time(HOUR)
    assert campus.evicted == []


def test_a_spare_job_uses_what_is_kept_for_a_waiter_and_goes_back_to_the_queue():
    campus = Campus([node()])
    campus.launch("carla", lasts=10 * MINUTE, **CARD)
    waiter, spare = (
        campus.join("ana", 5 * MINUTE, gpus=2, vram="24Gi"),
        campus.join("ben", spare=True, **CARD),
    )
    campus.pass_time(MINUTE)
    assert campus.is_running(spare)
    campus.pass_time(10 * MINUTE)
    assert (campus.is_running(waiter), campus.is_running(spare)) == (True, False)
    campus.pass_time(5 * MINUTE)
    assert campus.is_running(spare)


def test_a_spare_job_that_waits_keeps_nothing_and_ends_no_lease():
    campus = Campus([node()], lease=HOUR)
    campus.launch("carla", kind=Kind.NOTEBOOK, **CARD)
    campus.join("ben", spare=True, gpus=2, vram="24Gi")
    assert codes(campus.check("ana", **CARD)) == []
    assert forecast(campus.snapshot, campus.waitlist, campus.now) == {}
    assert "A spare job runs only on what is idle." in words(
        campus.check("ben", spare=True, gpus=2, vram="24Gi")
    )


def test_a_promised_start_allows_for_making_room():
    campus = Campus([node()])
    campus.launch("carla", limit=HOUR, **CARD)
    with_spare_jobs(campus, 24)
    name = campus.join("ana", gpus=2, vram="24Gi")
    (outlook,) = forecast(campus.snapshot, campus.waitlist, campus.now).values()
    campus.pass_time(2 * HOUR)
    assert campus.runs[name].started == outlook.latest_start


def test_idle_cards_are_shared_evenly_between_people():
    campus = Campus([node(cards=[24] * 6)])
    for user in ("ana", "ben", "carla"):
        for _job in range(6):
            campus.join(user, spare=True, **CARD)
    campus.settle()
    assert sorted(run.request.user for run in campus.runs.values()) == sorted(
        ["ana", "ben", "carla"] * 2
    )


def test_no_node_is_added_for_a_spare_job_or_while_one_has_room():
    pool = Pool(replace(node("pool", cards=[24]), labels={"pool": "gpu"}, future=True))
    campus = Campus([node(cards=[24])], pools=(pool,))
    (spare,) = with_spare_jobs(campus, 24)
    assert codes(campus.check("ben", spare=True, **CARD)) == [Code.CLUSTER_FULL]
    campus.launch("ana", **CARD)
    assert campus.evicted == [spare]


@pytest.mark.parametrize("cpus", [2, 8])
def test_a_spare_job_keeps_nobody_from_their_volume(cpus):
    """Where there is room beside it, both run. Otherwise it gives the volume up."""
    campus = Campus([node("a", cpu=8, cards=[24]), node("b", cpu=16, cards=[])])
    volume = {"name": "data"}
    (spare,) = with_spare_jobs(campus, 24, user="ana", volumes=[volume | {"size": "1Gi"}])
    held = campus.ledger.workload(spare)
    campus.ledger.put_workload(
        replace(
            held,
            id="other",
            is_spare=False,
            claims=(),
            needs=replace(held.needs, gpu=None, cpu=CORE),
            assignment=replace(held.assignment, cards=()),
        )
    )
    name = campus.launch("ana", cpu=cpus, volumes=[volume])
    where = campus.ledger.workload(name).assignment.node
    assert (where, campus.evicted) == (("a", []) if cpus == 2 else ("b", [spare]))


def test_the_end_of_a_spare_job_decides_few_of_its_users_others():
    campus = Campus([node(cards=[24])])
    running = campus.launch("ben", spare=True, **CARD)
    first, *_others = (campus.join("ben", spare=True, **CARD) for _job in range(100))
    campus.settle()
    with patch.object(waitlist, "claim_for", wraps=waitlist.claim_for) as decided:
        campus.stop(running)
    assert campus.is_running(first)
    assert decided.call_count < 20
