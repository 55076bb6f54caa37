"""What a waiter is told: its place among its rivals, why it waits, and who is ahead."""

import random
from dataclasses import replace

import pytest

from labspawner.core.base.refusals import Kind
from labspawner.core.base.resources import GIB, Resource
from labspawner.core.model.policy import Limit, Tenant
from labspawner.core.queue.places import models_for
from labspawner.core.queue.summaries import summary_of
from tests.unit.builders import node, words
from tests.unit.core.days import PEOPLE, ROOMY, START, STEP, Day

SMALL, LARGE = {"gpu_model": "Whole nvidia 24"}, {"gpu_model": "Whole nvidia 80"}


def with_vram(gib):
    return replace(ROOMY, vram=gib * GIB)


def two_full_models(**settings):
    day = Day([node("a", cards=[24], whole=True), node("b", cards=[80], whole=True)], **settings)
    day.run("dana", gpus=1, **SMALL)
    day.run("dana", gpus=1, **LARGE)
    return day


def told(day):
    """Each place with its summary, in the waitlist's order."""
    answers = []
    for turn in day.turns():
        if not turn.deferral:
            decision = day.waitlist.explain(key := turn.waiter.request.key)
            snapshot = day.world.snapshot
            models = models_for(snapshot, decision)
            summary = summary_of(snapshot, decision.reasons, models, is_own=True)
            answers.append((day.waitlist.place_in_line(key, decision), str(summary)))
    return answers


def places(day):
    return [place for place, _summary in told(day)]


def test_each_model_has_a_line_and_one_who_takes_any_stands_in_all():
    day = two_full_models()
    for options in (SMALL, LARGE, {}, LARGE):
        day.join("ana", gpus=1, **options)
    assert told(day) == [
        (1, "No Whole nvidia 24 is free"),
        (1, "No Whole nvidia 80 is free"),
        (3, "No GPU is free"),
        (3, "No Whole nvidia 80 is free"),
    ]


def test_each_lab_and_each_of_its_resources_has_a_line():
    budget = replace(with_vram(24), memory=64 * GIB)
    day = Day([node(cards=[24] * 8, memory=1024)], dict.fromkeys(PEOPLE, budget))
    for user in ("ana", "ben"):
        day.run(user, gpus=1, memory="40Gi")
    day.join("ana", gpus=1)
    day.join("ben", gpus=1)
    day.join("ana", memory="32Gi")
    day.join("carla", lab="ana", gpus=1, memory="64Mi")
    assert told(day)[:3] == [
        (1, "Lab's VRAM is full"),
        (1, "Lab's VRAM is full"),
        (1, "Lab's memory is full"),
    ]
    assert places(day)[3] >= 2


def test_a_personal_limit_is_a_line_of_ones_own():
    day = Day([node(cards=[24] * 8, whole=True)], person_limit=Limit(gpus=1))
    for user in ("ana", "ben"):
        day.run(user, gpus=1)
    for user in ("ana", "ben", "ana"):
        day.join(user, lab="carla", gpus=1)
    assert told(day) == [(place, "Your limit of 1 GPU") for place in (1, 1, 2)]


def test_a_members_limit_counts_only_their_entries_in_that_lab():
    day = Day([node()])
    for name in ("carla", "dana"):
        day.edit(name, member_limit={"running": 1})
        day.run("ana", lab=name)
    for name in ("carla", "dana", "carla"):
        day.join("ana", lab=name)
    assert told(day) == [(place, "Your limit of 1 notebook or job") for place in (1, 1, 2)]


def test_a_tenants_labs_share_the_line_of_its_cap():
    tenants = {"default": Tenant("default", limit={Resource.VRAM: 24 * GIB})}
    day = Day([node(cards=[24] * 4)], tenants=tenants)
    day.run("dana", gpus=1, vram="24Gi")
    for user in ("ana", "ben"):
        day.join(user, gpus=1, vram="8Gi")
    assert told(day) == [(place, "Tenant's VRAM is full") for place in (1, 2)]


def test_one_that_waits_for_a_time_is_ahead_of_nobody():
    day = two_full_models()
    day.join("ana", not_before=START + STEP, gpus=1)
    day.join("ben", gpus=1)
    assert places(day) == [1]


@pytest.mark.parametrize(("asked", "place"), [("8Gi", 1), ("60Gi", 2)])
def test_one_that_waits_for_its_lab_is_a_rival_only_if_no_card_has_room_for_it(asked, place):
    day = Day([node(cards=[80])], {"ana": with_vram(60)})
    day.run("ana", gpus=1, vram="56Gi")
    day.join("ana", gpus=1, vram=asked)
    day.join("ben", gpus=1, vram="40Gi")
    assert told(day) == [(1, "Lab's VRAM is full"), (place, "No Card 80 has 40 GiB free")]


def test_a_summary_names_what_a_node_lacks():
    day = Day([node(cpu=8, cards=[24, 24], whole=True)])
    day.run("dana", gpus=1, cpu=4)
    day.join("ana", gpus=2)
    day.join("ben", cpu=6)
    assert told(day) == [
        (1, "No node has 2 Whole nvidia 24s free"),
        (1, "No node has 6 CPUs free"),
    ]


@pytest.mark.parametrize("seed", range(10))
def test_places_are_those_of_a_waitlist_that_is_made_anew(seed):
    chance = random.Random(seed)
    day = two_full_models()
    joined = [
        day.join(chance.choice(PEOPLE), gpus=1, **chance.choice([SMALL, LARGE])) for _ in range(30)
    ]
    for turn in chance.sample(day.turns(), len(joined) // 2):
        day.waitlist.remove(turn.waiter.request.key)
    turns = day.turns({user: chance.randint(0, 9) for user in PEOPLE})
    models = [turn.waiter.request.options.gpu_model for turn in turns]
    assert places(day) == [models[: index + 1].count(each) for index, each in enumerate(models)]


def full_lab():
    day = Day([node(cards=[24] * 16)], {"ana": with_vram(96)})
    day.run("dana", lab="ana", gpus=4, vram="24Gi")
    return day


def test_those_ahead_are_merged_by_person_and_the_reader_is_you():
    day = full_lab()
    for user in ("ben", "ana", "ana", "ben", "ana", "carla", "dana"):
        day.join(user, lab="ana", gpus=1, vram="8Gi")
    assert (
        "dana's notebook n1 holds 96 GiB. 3 of your jobs are ahead in the waitlist, for 24 GiB. "
        "ben is ahead in the waitlist, for 16 GiB. carla is ahead in the waitlist, for 8 GiB. "
        "1 more person is ahead, for 8 GiB."
    ) in words(day.check("ana", gpus=1, vram="8Gi"))
    assert "Your job w7 is ahead" in words(day.check("carla", lab="ana", gpus=1, vram="8Gi"))


@pytest.mark.parametrize("scope", ["lab", "tenant", "cluster"])
def test_one_that_is_about_to_start_holds_nothing_yet(scope):
    cap = {Resource.VRAM: 24 * GIB} if scope == "tenant" else {}
    day = Day(
        [node(cards=[24] * (1 if scope == "cluster" else 2))],
        {"ana": with_vram(24 if scope == "lab" else 96)},
        tenants={"default": Tenant("default", limit=cap)},
    )
    day.join("ben", lab="ana", gpus=1, vram="24Gi")
    refusal = day.check("ana", gpus=1, vram="24Gi")
    assert [(each.kind, each.amount) for each in refusal.reasons[0].holders] == [
        (Kind.WAITER, 24 * GIB)
    ]
    assert "ahead in the waitlist" in words(refusal)
    assert "hold" not in words(refusal)
