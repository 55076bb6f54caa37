"""What waiters keep from others, and what they are promised."""

from dataclasses import replace
from datetime import timedelta

import pytest

from labspawner.core.admission.admit import admit_after
from labspawner.core.admission.checks.person import server_outside_labs
from labspawner.core.admission.pre_launch import PreLaunch
from labspawner.core.base.refusals import Code, Kind, Refusal
from labspawner.core.base.resources import CORE, GIB, NOTHING, Resource, Resources
from labspawner.core.model.hardware import Assignment, Needs
from labspawner.core.model.holdings import Workload
from labspawner.core.model.hours import Hours
from labspawner.core.model.labs import Role
from labspawner.core.model.policy import Limit, Tenant
from labspawner.core.model.request import Footprint
from labspawner.core.queue.forecast import Forecast
from tests.unit.builders import World, codes, node, words
from tests.unit.core.days import ROOMY, START, Day

HOUR = timedelta(hours=1)
ONE_CARD = replace(ROOMY, vram=80 * GIB)


def half_used_cards(**settings):
    day = Day([node(f"n{number}", cards=[80]) for number in range(5)], **settings)
    for _card in range(5):
        day.run("dana", gpus=1, vram="41Gi")
    return day


def kept_cards(day):
    kept = (turn.reservation.workload for turn in day.turns() if turn.reservation)
    return {card for each in kept if each.assignment for card, _vram in each.assignment.cards}


def one_card(**policy):
    return Day([node(cards=[24], whole=True)], **policy)


def test_a_lab_keeps_no_more_cards_than_it_could_use():
    day = half_used_cards(budgets={"ana": ONE_CARD})
    for user in ("ana", "ana", "ben", "ben", "carla"):
        day.join(user, lab="ana", gpus=1, vram="80Gi")
    assert len(kept_cards(day)) == 1
    assert codes(day.check("ben", gpus=1, vram="1Gi")) == []
    assert day.world.snapshot.used(day.world.labs["ana"]) == NOTHING


def test_a_tenant_keeps_no_more_cards_than_its_cap_leaves():
    cap = {Resource.VRAM: (5 * 41 + 160) * GIB}
    day = half_used_cards(tenants={"default": Tenant("default", limit=cap)})
    for user in ("ana", "ben", "carla", "ana", "ben"):
        day.join(user, gpus=1, vram="80Gi")
    assert len(kept_cards(day)) == 2


def test_a_member_keeps_no_more_cards_than_the_labs_limit_for_each():
    day = half_used_cards()
    day.world.labs.put(replace(day.world.labs["ana"], member_limit={"running": 2}))
    for _each in range(5):
        day.join("ben", lab="ana", gpus=1, vram="80Gi")
    assert len(kept_cards(day)) == 2


def test_the_next_of_a_lab_keeps_the_card_when_the_first_leaves():
    day = half_used_cards(budgets={"ana": ONE_CARD})
    first, second = (day.join("ana", gpus=1, vram="80Gi") for _each in range(2))
    day.turns()
    day.waitlist.remove((Kind.JOB, "ana", first))
    assert [turn.waiter.request.name for turn in day.turns() if turn.reservation] == [second]


def test_waiters_for_a_gpu_take_no_pod_slot_and_no_cpu():
    day = Day([node(cards=[24], whole=True, pods=3)])
    day.run("dana", gpus=1)
    for cpu in range(1, 61):
        day.join("ana", gpus=1, cpu=cpu)
    assert codes(day.check("ben", cpu=60)) == []
    assert "ahead in the waitlist" in words(day.check("ben", gpus=1))


def test_a_freed_card_is_not_free_to_a_newcomer_before_the_scheduler_has_looked():
    day = Day([node(f"n{number}", cards=[24], whole=True) for number in range(2)])
    _first, second = (day.run("dana", gpus=1) for _each in range(2))
    day.join("ana", gpus=1)
    day.turns()
    day.world.ledger.drop_workload(second)
    assert codes(day.check("ben", gpus=1)) == [Code.CLUSTER_FULL]


@pytest.mark.parametrize("waiting", [10, 300])
def test_a_freed_card_takes_a_few_decisions_however_many_wait(waiting):
    day = one_card()
    holder = day.run("dana", gpus=1)
    for number in range(waiting):
        day.join(["ana", "ben", "carla"][number % 3], gpus=1)
    day.turns()
    day.world.ledger.drop_workload(holder)
    assert sum(1 for _step in iter(day.waitlist.step, False)) <= 5
    assert [turn.is_ready for turn in day.turns()] == [True] + [False] * (waiting - 1)


def test_a_lab_that_leaves_a_tenant_wakes_those_who_wait_for_its_cap():
    tenants = {"default": Tenant("default", limit={Resource.VRAM: 24 * GIB}), "o": Tenant("o")}
    day = Day([node(cards=[24] * 2, whole=True)], tenants=tenants)
    day.run("dana", gpus=1)
    day.join("ben", gpus=1)
    assert not day.turns()[0].is_ready
    day.edit("dana", tenant="o")
    assert day.turns()[0].is_ready


@pytest.mark.parametrize(
    ("changes", "hopeless"),
    [
        ({"users": {"ana": Role.OWNER, "ben": Role.EDITOR, "eve": Role.EDITOR}}, 0),
        ({"users": {"ana": Role.OWNER}}, 1),
        ({"budget": ONE_CARD}, 0),
        ({"budget": replace(ROOMY, cpu=4 * CORE)}, 1),
    ],
)
def test_an_edit_of_a_lab_takes_a_few_decisions_however_many_wait(changes, hopeless):
    day = one_card()
    day.run("dana", gpus=1)
    for _each in range(100):
        day.join("ana", gpus=1)
    day.join("ben", lab="ana", gpus=1, cpu=8)
    day.turns()
    day.edit("ana", **changes)
    assert sum(iter(day.waitlist.step, False)) <= 5
    assert sum(turn.is_hopeless for turn in day.turns()) == hopeless


def test_many_unrelated_waiters_hide_nobodys_forecast():
    day = Day([node(cards=[24], whole=True), node("large", cards=[80])], lease=4 * HOUR)
    holder = day.run("dana", gpus=1, gpu_model="Whole nvidia 24")
    day.run("carla", gpus=1, vram="80Gi")
    for size in range(1, 61):
        day.join("carla", gpus=1, gpu_model="Card 80", vram=f"{size}Gi")
    last = day.join("ana", gpus=1, gpu_model="Whole nvidia 24")
    outlook = day.forecast()[last]
    assert (outlook.latest_start, outlook.in_the_way) == (START + 4 * HOUR, {holder})


@pytest.mark.parametrize(
    ("deferral", "is_promised"),
    [
        ({"not_before": START + HOUR}, False),
        ({"not_before": START + 5 * HOUR}, True),
        ({"hours": Hours.model_validate({"from": "03:30", "to": "09:00"})}, False),
        ({"hours": Hours.model_validate({"from": "20:00", "to": "23:00"})}, True),
    ],
)
def test_no_start_is_promised_that_a_deferred_entry_ahead_could_take(deferral, is_promised):
    day = one_card(lease=4 * HOUR)
    holder = day.run("dana", gpus=1)
    day.join("ana", gpus=1, **deferral)
    behind = day.join("ben", gpus=1)
    outlook = day.forecast()[behind]
    assert outlook.latest_start == (START + 4 * HOUR if is_promised else None)
    assert outlook.in_the_way == {holder}


def test_no_lease_ends_for_its_holders_own_job():
    day = one_card(lease=4 * HOUR)
    day.run("ana", lasts=24 * HOUR, gpus=1)
    own = day.join("ana", gpus=1)
    outlook = day.forecast()[own]
    assert (outlook.latest_start, outlook.in_the_way) == (START + 24 * HOUR, set())


@pytest.mark.parametrize("lasts", [None, 24 * HOUR])
@pytest.mark.parametrize("jobs", [1, 30])
@pytest.mark.parametrize("budget", [ROOMY, replace(ROOMY, vram=24 * GIB)])
def test_a_holders_own_jobs_do_not_shield_her_lease_from_those_behind(lasts, jobs, budget):
    day = one_card(lease=4 * HOUR, budgets={"dana": budget})
    holder = day.run("dana", lasts=lasts, gpus=1)
    for number in range(jobs):
        day.join("dana", gpus=1, cpu=1 + number)
    assert not any(each.in_the_way for each in day.forecast().values())
    behind = day.join("ben", lab="dana", gpus=1)
    outlook = day.forecast()[behind]
    assert (outlook.latest_start, outlook.in_the_way) == (None, {holder})


def test_a_free_card_that_is_kept_for_a_holders_larger_job_ends_her_lease():
    day = Day([node(cards=[24, 24], whole=True)], lease=4 * HOUR)
    holder = day.run("dana", gpus=1)
    day.join("dana", gpus=2)
    behind = day.join("ben", gpus=1)
    assert day.forecast()[behind].in_the_way == {holder}


def test_entries_with_no_sure_start_hide_nobody_behind_them():
    day = Day([node("a", cards=[24], whole=True), node("b", cards=[24] * 2, whole=True)])
    day.run("dana", gpus=2)
    day.run("dana", lasts=HOUR, gpus=1)
    for _each in range(20):
        day.join("carla", gpus=2)
    behind = day.join("ben", gpus=1)
    assert day.forecast()[behind].latest_start == START + HOUR


def test_a_forecast_takes_no_more_checks_for_more_entries_of_the_same_people():
    def steps(waiting):
        day = one_card()
        day.run("dana", gpus=1)
        day.run("dana", lasts=HOUR)
        for number in range(waiting):
            day.join(["ana", "ben"][number % 2], gpus=1, memory=f"{1024 + number}Mi")
        day.turns()
        return sum(iter(Forecast(day.world.snapshot, day.waitlist, day.now).step, False))

    assert steps(100) == steps(10) > 0


def test_no_lease_ends_for_a_waiter_at_a_personal_limit():
    day = one_card(lease=4 * HOUR, person_limit=Limit(running=1))
    day.run("dana", gpus=1)
    day.run("ana", lasts=HOUR)
    day.join("ana", gpus=1)
    assert day.forecast() == {}


def test_servers_outside_labs_count_towards_the_limit_on_a_person():
    world = World(person_limit=Limit(running=2))
    world.snapshot = replace(world.snapshot, hub_namespace="hub")
    footprint = Footprint(Resources(CORE, GIB), Needs(CORE, GIB))

    def serve(pod, namespace="hub"):
        server = Workload(pod, Kind.POD, "ana", pod, namespace, footprint.demand, footprint.needs)
        world.ledger.put_workload(replace(server, pod=pod, assignment=Assignment("node")))

    serve("namesake", "another-hub")
    serve("jupyter-ana")
    world.launch(name="first")
    assert codes(world.check(name="second")) == [Code.OVER_LIMIT]
    with pytest.raises(Refusal, match="over_limit"):
        server_outside_labs(world.snapshot, "ana", "jupyter-ana--b", footprint)
    assert server_outside_labs(world.snapshot, "ana", "jupyter-ana", footprint).user == "ana"


@pytest.mark.parametrize("holder", ["ana", "carla"])
def test_those_ahead_come_first_for_what_a_stop_would_free(holder):
    day = Day([node(name, cards=[24], whole=True) for name in ("one", "other")])
    held = {user: day.world.ledger.workload(day.run(user, gpus=1)) for user in ("ana", "carla")}

    def verdict(**options):
        request, stopped = day.request(holder, **options), held[holder]
        view = day.waitlist.view_for(request)
        with day.waitlist.supposing_freed([stopped], request.key):
            return codes(admit_after(PreLaunch(stop_first=stopped.name), view, request))

    assert verdict(gpus=1) == []
    day.join("ben", gpus=1)
    before = day.check("dana", gpus=1).reasons
    assert (verdict(gpus=1), verdict(gpus=0)) == ([Code.CLUSTER_FULL], [])
    assert day.check("dana", gpus=1).reasons == before
