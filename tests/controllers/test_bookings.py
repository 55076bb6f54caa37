"""A booking's life: its reminders, its loss, its return and its end."""

import pytest

from labspawner.cluster.client import labelling
from labspawner.controllers.bookings import BookingController
from labspawner.controllers.time_limits import TimeLimitController
from labspawner.core.base.refusals import Code, Refusal
from labspawner.core.base.text import written
from labspawner.operations.labs.bookings import Bookings
from tests.controllers.rig import ANA, HOUR, LAB, MINUTE, SECOND, START, hub_with_a_lab

BEGINS, ENDS = START + 2 * HOUR, START + 4 * HOUR
CLOSES = ENDS - MINUTE


@pytest.fixture
async def hub():
    """The one card is booked from 11:00 to 13:00."""
    hub = await hub_with_a_lab(BookingController, TimeLimitController, booking_hours=10)
    hub.add_cards(1)
    await book(hub)
    return hub


async def book(hub):
    body = {"start": written(BEGINS), "end": written(ENDS)}
    await hub.driven(hub.parts.get(Bookings).book(ANA, "vision", body, list))


def news(hub):
    return [text.partition("UTC. ")[2] for text in hub.told("ben")]


def actions(hub):
    return [each.action for each in hub.heard if each.action.startswith("booking")]


async def test_its_lab_is_reminded_once_across_restarts_and_an_unused_one_goes_back(hub):
    await hub.run(90 * MINUTE - SECOND)
    assert news(hub) == []
    await hub.run(SECOND)
    hub.restart()
    await hub.run()
    await hub.run(30 * MINUTE)
    await hub.run(30 * MINUTE - SECOND)
    assert len(hub.lab.bookings) == 1
    await hub.run(SECOND)
    assert news(hub) == [
        "It begins soon.",
        "It has begun. Unless it is used by 2030-01-01 11:30 UTC, it is given back.",
        "Nothing used it, so it was given back.",
    ]
    assert (hub.lab.bookings, actions(hub)) == ((), ["booking_made", "booking_returned"])


async def test_the_time_that_the_hub_was_down_does_not_count_as_unused(hub):
    hub.clock.now = BEGINS + HOUR
    hub.restart()
    await hub.run()
    await hub.run(29 * MINUTE)
    assert len(hub.lab.bookings) == 1


async def test_one_that_was_used_lasts_and_its_work_ends_as_it_closes(hub):
    await hub.run(2 * HOUR)
    hub.start_notebook("ben", gpus=1, terms=CLOSES)
    hub.start_job("ana", terms=CLOSES)
    await hub.run()
    await hub.run(CLOSES - BEGINS - SECOND)
    assert "work runs on a booking, and stops at 2030-01-01 12:59" in hub.told("ben")[-1]
    assert (hub.stopped, hub.job().is_drained) == ({}, False)
    await hub.run(SECOND)
    assert (hub.stopped, hub.job().drained_for) == ({"ben": "booking_ended"}, "booking_ended")
    await hub.run(MINUTE)
    assert (hub.lab.bookings, actions(hub)) == ((), ["booking_made"])


async def test_its_people_hear_at_once_of_a_lost_node_and_of_its_replacement(hub):
    hub.add_cards(1, is_ready=False)
    await hub.run()
    assert news(hub)[0].startswith("1 of its cards is out of service")
    hub.add_cards(1, node="other")
    await hub.run()
    assert news(hub)[1:] == ["It has all its cards again."]
    assert hub.told("ana") == hub.told("ben")
    assert actions(hub) == ["booking_made", "booking_broken"]


async def test_the_time_that_it_was_broken_does_not_count_as_unused(hub):
    hub.add_cards(1, is_ready=False)
    await hub.run(3 * HOUR)
    hub.add_cards(1)
    await hub.run()
    await hub.run(29 * MINUTE)
    assert len(hub.lab.bookings) == 1
    await hub.run(MINUTE)
    assert hub.lab.bookings == ()


async def test_it_follows_its_work_when_a_restart_numbers_the_cards_anew(hub):
    hub.add_cards(2)
    await hub.run(2 * HOUR)
    hub.start_job("ben", "other", gpus=1)
    id = hub.start_job("ana", gpus=1, terms=CLOSES)
    hub.restart()
    await hub.run()
    (booked,) = hub.cache.promises.booked.values()
    assert booked.cards == hub.cache.ledger.workload(id).assignment.card_keys
    assert booked.cards == hub.lab.bookings[0].cards == {("node", "nvidia.com/gpu/1")}


async def test_it_moves_without_a_word_if_another_card_is_free(hub):
    hub.add_cards(1, node="other")
    hub.add_cards(1, is_ready=False)
    await hub.run()
    (booked,) = hub.cache.promises.booked.values()
    assert ([node for node, _id in booked.cards], hub.notices) == (["other"], [])


async def test_a_new_process_does_not_promise_its_card_again(hub):
    hub.restart()
    await hub.run()
    with pytest.raises(Refusal) as refusal:
        await book(hub)
    assert refusal.value.code is Code.CLUSTER_FULL


async def test_a_timeline_is_cut_at_the_hours_of_its_start(hub):
    start = START - 270 * MINUTE
    (timeline,) = await hub.parts.get(Bookings).timelines(ANA, "vision", start, 1)
    assert [(f"{each.start:%H:%M}", each.free) for each in timeline.periods] == [
        ("08:30", 1),
        ("10:30", 0),
        ("13:30", 1),
    ]


@pytest.mark.parametrize("text", ["{", "{}", '[{"id": 1}, 7]'])
async def test_a_lab_whose_bookings_were_edited_into_nonsense_works_on(hub, text):
    hub.api.put_as_other(LAB, {"metadata": {"annotations": {labelling.BOOKINGS: text}}})
    await hub.run()
    assert (hub.lab.state, hub.lab.bookings) == ("ready", ())
