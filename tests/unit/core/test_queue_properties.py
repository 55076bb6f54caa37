"""What holds of the waitlist on any day."""

from dataclasses import replace

from hypothesis import given, settings
from hypothesis import strategies as st

from labspawner.core.base.resources import CORE, GIB, Resource
from labspawner.core.model.policy import Limit, Tenant
from labspawner.core.queue.waitlist import Waitlist
from tests.unit.builders import node
from tests.unit.core.days import PEOPLE, ROOMY, STEP, Day

people = st.sampled_from(PEOPLE)
mixed_jobs = st.fixed_dictionaries(
    {"user": people, "lab": people, "steps": st.integers(1, 4), "cpu": st.sampled_from([1, 4, 10])},
    optional={"partition": st.just("urgent")},
).flatmap(
    lambda job: st.sampled_from(
        [
            job,
            job | {"gpus": 1, "vram": "8Gi"},
            job | {"gpus": 1, "vram": "24Gi"},
            job | {"gpus": 2, "vram": "16Gi"},
        ]
    )
)
policies = st.fixed_dictionaries(
    {},
    optional={
        "person_limit": st.sampled_from([Limit(running=2), Limit(gpus=2)]),
        "tenants": st.just({"default": Tenant("default", limit={Resource.VRAM: 72 * GIB})}),
        "budgets": st.just({"ana": replace(ROOMY, vram=32 * GIB, cpu=12 * CORE)}),
    },
)


@settings(max_examples=30)
@given(st.lists(st.lists(mixed_jobs, max_size=6), min_size=3, max_size=6), policies)
def test_nothing_that_fits_and_is_owed_to_nobody_is_left_waiting(arrivals, policy):
    day = Day([node("a", cpu=16), node("b", cpu=16, cards=[24, 40], whole=True)], **policy)
    for jobs in arrivals:
        for job in jobs:
            day.join(**job)
        day.step()
        # `explain` decides afresh, behind what is kept for those ahead, whoever is asleep.
        assert all(day.waitlist.explain(turn.waiter.request.key).reasons for turn in day.turns())
    while day.ends:
        day.step()
    assert day.turns() == []


@settings(max_examples=30)
@given(st.lists(mixed_jobs, min_size=8, max_size=20), policies, st.data())
def test_whoever_a_fresh_waitlist_would_start_first_is_woken(jobs, policy, data):
    day = Day([node("a", cpu=16), node("b", cpu=16, cards=[24, 40], whole=True)], **policy)
    for job in jobs:
        day.join(**job)
    day.step()
    day.waitlist.set_promises({})
    day.turns()
    day.world.ledger.drop_workload(data.draw(st.sampled_from(sorted(day.ends))))

    fresh = Waitlist(replace(day.world.snapshot, ledger=day.world.ledger.copy()))
    for turn in day.turns():
        fresh.put(turn.waiter)
    fresh.settle()
    assert [each.waiter for each in day.waitlist.ready()][:1] == [
        each.waiter for each in fresh.ready()
    ][:1]


@settings(max_examples=30)
@given(
    st.lists(mixed_jobs, min_size=8, max_size=20),
    policies,
    st.lists(st.tuples(st.sampled_from([8, 32, 96]), st.sampled_from([4, 12, 64])), max_size=3),
)
def test_a_new_budget_wakes_all_whom_it_starts_or_rules_out(jobs, policy, budgets):
    day = Day([node("a", cpu=16), node("b", cpu=16, cards=[24, 40], whole=True)], **policy)
    for job in jobs:
        day.join(**job | {"lab": "ana"})
    day.step()
    for vram, cpu in budgets:
        day.edit("ana", budget=replace(ROOMY, vram=vram * GIB, cpu=cpu * CORE))
        for turn in day.turns():
            fresh = replace(turn, decision=day.waitlist.explain(turn.waiter.request.key))
            assert (turn.is_ready, turn.is_hopeless) == (fresh.is_ready, fresh.is_hopeless)


@settings(max_examples=25)
@given(
    st.integers(1, 2),
    st.lists(
        st.tuples(people, st.integers(1, 4), st.integers(1, 2), st.none() | st.integers(1, 6)),
        min_size=4,
        max_size=10,
    ),
)
def test_a_promised_start_is_kept(nodes, jobs):
    day = Day([node(f"n{number}", cards=[24] * 2, whole=True) for number in range(nodes)])
    for user, steps, gpus, delay in jobs:
        day.join(user, steps, not_before=delay and day.now + delay * STEP, gpus=gpus)
        day.step()
    while len(day.waitlist):
        day.step()
    assert {name for name, time in day.promised.items() if day.started[name] > time} == set()


@settings(max_examples=25)
@given(st.integers(1, 3), st.lists(st.tuples(people, st.integers(1, 2)), min_size=1, max_size=15))
def test_a_sweep_keeps_no_more_than_its_person_could_run(most, sweep):
    nodes = [node(f"n{number}", cards=[80, 80]) for number in range(3)]
    day = Day(nodes, person_limit=Limit(gpus=most))
    for _card in range(6):
        # A stranger's, so that no limit on a person applies.
        held = day.world.ledger.workload(day.run("dana", gpus=1, vram="41Gi"))
        day.world.ledger.put_workload(replace(held, user=None))
    for lab, gpus in sweep:
        day.join("ana", lab=lab, gpus=gpus, vram="80Gi")
    kept = [turn.reservation.workload for turn in day.turns() if turn.reservation]
    assert sum(len(each.assignment.cards) for each in kept) <= most
