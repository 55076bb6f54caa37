"""The waitlist's rules, as properties of seeded random days on a virtual clock."""

import random
from dataclasses import replace
from datetime import timedelta

import pytest

from labspawner.core.base.resources import GIB
from labspawner.core.model.hours import Hours
from labspawner.core.model.labs import Person
from labspawner.core.queue.forecast import Forecast
from tests.unit.builders import node
from tests.unit.core.days import PARTITIONS, PEOPLE, ROOMY, START, Day


@pytest.mark.parametrize("seed", range(20))
def test_the_order_is_priority_then_fewer_gpu_hours_then_arrival(seed):
    chance, day = random.Random(seed), Day([node(cards=[24], whole=True)])
    gpu_hours = {name: chance.choice([0, 3, 40]) for name in PEOPLE}
    facts = {}
    for arrival in range(10):
        user, partition = chance.choice(PEOPLE), chance.choice(list(PARTITIONS))
        facts[day.join(user, gpus=1, partition=partition)] = (
            partition != "urgent",
            gpu_hours[user],
            arrival,
        )
    turns = day.turns(gpu_hours)
    assert [turn.waiter.request.name for turn in turns] == sorted(facts, key=facts.get)
    assert [turn.is_ready for turn in turns] == [True] + [False] * 9


def test_new_gpu_hours_move_one_person_in_a_step_and_everyone_before_an_answer():
    day = Day([node(cards=[24], whole=True)])
    first, second, third = (day.join(user, gpus=1) for user in PEOPLE[:3])
    keys = [turn.waiter.request.key for turn in day.turns()]
    day.waitlist.set_gpu_hours({PEOPLE[0]: 9, PEOPLE[1]: 5})
    assert not day.waitlist.is_settled
    day.waitlist.step()
    assert day.waitlist.place(keys[2]) == 2
    assert day.waitlist.turn(keys[2]).is_ready
    assert [turn.waiter.request.name for turn in day.turns()] == [third, second, first]


@pytest.mark.parametrize("seed", range(20))
def test_an_endless_stream_of_small_requests_starves_no_large_one(seed):
    chance, longest = random.Random(seed), 6
    day = Day([node(f"n{number}", cards=[24] * 4, whole=True) for number in range(2)])
    for _each in range(8):
        day.join("ben", chance.randint(1, longest), gpus=1)
    day.step()
    large = day.join("ana", gpus=4)
    for _step in range(longest):
        for _each in range(3):
            day.join("ben", chance.randint(1, longest), gpus=1)
        day.step()
    assert large in day.started


@pytest.mark.parametrize("seed", range(20))
def test_nobody_starts_after_their_guaranteed_time_and_no_card_is_given_twice(seed):
    chance = random.Random(seed)
    day = Day(
        [node(f"n{number}", cards=[24] * 2, whole=True) for number in range(chance.randint(1, 3))]
    )
    promised = day.promised
    for step in range(60):
        if step < 12:
            day.join(chance.choice(PEOPLE), chance.randint(1, 4), gpus=chance.choice([1, 1, 2]))
        day.step()
        cards = [
            card
            for name in day.ends
            for card, _vram in day.world.ledger.workload(name).assignment.cards
        ]
        assert len(cards) == len(set(cards))
    assert len(promised) == 12
    assert {name: time for name, time in day.started.items() if time > promised[name]} == {}


@pytest.mark.parametrize("seed", range(20))
def test_an_entry_stuck_on_its_lab_its_model_or_its_hours_delays_nobody_else(seed):
    def starts(*, with_stuck):
        chance = random.Random(seed)
        nodes = [node("a", cards=[24] * 3, whole=True), node("b", cards=[80], whole=True)]
        day = Day(nodes, {"ana": replace(ROOMY, vram=80 * GIB)})
        day.world.launch(Person("ana"), gpus=1, vram="80Gi")
        if with_stuck:
            day.join("ana", gpus=1, vram="24Gi", gpu_model="Whole nvidia 24")
            day.join("ben", gpus=1, vram="80Gi")
            day.join(
                "ben",
                gpus=3,
                vram="24Gi",
                hours=Hours.model_validate({"from": "20:00", "to": "23:00"}),
            )
        others = []
        for _step in range(10):
            others.append(
                day.join(
                    "carla",
                    chance.randint(1, 5),
                    gpus=chance.randint(1, 2),
                    gpu_model="Whole nvidia 24",
                )
            )
            day.step()
        return [day.started.get(name) for name in others]

    assert starts(with_stuck=True) == starts(with_stuck=False)
    assert any(starts(with_stuck=True))


def test_a_forecast_leaves_out_nobody_who_is_moved_while_it_is_made():
    day = Day([node(cards=[24, 24], whole=True)])
    for user in PEOPLE[:2]:
        day.run(user, timedelta(hours=1), gpus=1)
    names = {day.join(user, gpus=1) for user in PEOPLE[:2]}
    day.turns()
    play = Forecast(day.world.snapshot, day.waitlist, day.now)
    play.step()
    day.turns({PEOPLE[1]: 5})
    while play.step():
        pass
    assert {key[2] for key, each in play.outlooks.items() if each.latest_start} == names


def test_work_without_a_limit_guarantees_nothing_until_it_has_a_lease():
    def outlook(**policy):
        day = Day([node(cards=[24], whole=True)], **policy)
        held = day.world.launch(Person("ana"), gpus=1).workload
        day.world.ledger.put_workload(replace(held, started=START - timedelta(hours=7, minutes=50)))
        day.join("ben", gpus=1)
        return [each.latest_start for each in day.forecast().values()]

    assert outlook() == []
    # The lease that ends in ten minutes leaves no time for a warning.
    assert outlook(lease=timedelta(hours=4)) == [START + timedelta(hours=4, minutes=10)]


@pytest.mark.parametrize(("hour", "is_within"), [(20, False), (21, True), (4, True), (5, False)])
def test_hours_run_past_midnight_in_their_own_zone(hour, is_within):
    hours = Hours.model_validate({"from": "22:00", "to": "6:00", "timezone": "Europe/Madrid"})
    assert hours.include(START.replace(hour=hour)) is is_within
