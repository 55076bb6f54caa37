"""Bookings: which are accepted, who may use their cards before and during, and their export."""

from dataclasses import replace
from datetime import timedelta

import pytest

from labspawner.core.admission.booking_requests import NewBooking, admit_booking
from labspawner.core.base.fields import read
from labspawner.core.base.refusals import Code, FixKind, Kind, Refusal
from labspawner.core.base.resources import GIB, NOTHING, Resource
from labspawner.core.base.text import written
from labspawner.core.ledger.card_use import NEVER
from labspawner.core.model.icalendar import as_icalendar
from labspawner.core.model.policy import DEFAULT_SIZES, Partition
from tests.unit.builders import codes, node, words
from tests.unit.core.campus import HOUR, MINUTE, Campus

CARD = {"gpus": 1, "vram": "80Gi"}
NOW = timedelta()


def campus_of(*cards_per_node, **more):
    """Ana's lab has 12 GiB, and her tenant no more."""
    nodes = [node(f"n{at}", cards=[80] * cards) for at, cards in enumerate(cards_per_node)]
    caps = {"ana": {Resource.VRAM: 12 * GIB}}
    return Campus(nodes, budgets={"ana": DEFAULT_SIZES["M"]}, caps=caps, **more)


def refused(campus, *period, user="ana", **body):
    with pytest.raises(Refusal) as raised:
        campus.book(user, *period, **body)
    return raised.value


def test_no_card_is_promised_twice_and_the_fixes_say_what_is_free():
    campus = campus_of(3, guarantees={"carla": {"Card 80": 1}})
    campus.book("ben", HOUR, 2 * HOUR)
    refusal = refused(campus, 2 * HOUR, 4 * HOUR, gpus=2)
    later, fewer = refusal.fixes
    assert (refusal.code, fewer.options["gpus"]) == (Code.CLUSTER_FULL, 1)
    assert later.options["start"] == written(campus.now + 3 * HOUR)
    assert campus.book("ana", None, 4 * HOUR, gpus=2).start == campus.now + 3 * HOUR
    assert "1 are kept for tenants" in words(refused(campus, 100 * HOUR, HOUR, gpus=3))


def test_what_runs_there_must_end_first_or_be_spare():
    campus = campus_of(3)
    campus.launch("ben", kind=Kind.NOTEBOOK, gpus=1, vram="41Gi")
    campus.launch("ben", limit=5 * HOUR, **CARD)
    campus.launch("ben", spare=True, **CARD)
    assert campus.book("ana", None, HOUR).start == campus.now
    assert campus.book("ana", None, HOUR, gpus=2).start == campus.now + 5 * HOUR
    assert [fix.kind for fix in refused(campus, 100 * HOUR, HOUR, gpus=3).fixes] == [
        FixKind.SMALLER
    ]


def test_a_card_is_not_booked_on_a_node_that_is_closed_or_has_no_cpus_left():
    campus = campus_of(1, 1)
    campus.lose("n0")
    campus.launch("ben", cpu=60, limit=HOUR)
    assert campus.book("ana", None, HOUR).start == campus.now + HOUR


def test_the_cpus_beside_a_card_are_not_promised_twice():
    campus = campus_of(2, guarantees={"carla": {"Card 80": 1}})
    campus.launch("ben", cpu=48, limit=5 * HOUR)
    assert campus.book("ana", None, HOUR).start == campus.now + 5 * HOUR
    campus.launch("carla", kind=Kind.NOTEBOOK, cpu=16, **CARD)


def test_a_card_on_which_a_waiter_was_promised_a_start_is_not_booked():
    campus = campus_of(1)
    asked, lab = read(NewBooking, {"hours": 1}), campus.world.labs["ana"]
    until = campus.now + 3 * HOUR
    assert admit_booking(campus.snapshot, lab, asked, {("n0", "n0-0"): until}).start == until
    with pytest.raises(Refusal):
        admit_booking(campus.snapshot, lab, asked, {("n0", "n0-0"): NEVER})


def test_a_lab_can_have_only_so_many_hours_ahead():
    campus = campus_of(4, booking_hours=10)
    campus.book("ana", NOW, 3 * HOUR, gpus=2)
    refusal = refused(campus, 5 * HOUR, 3 * HOUR, gpus=2)
    assert "10 card-hours booked ahead, of which 4 are left, and this is 6" in words(refusal)
    assert [fix.options["end"] for fix in refusal.fixes] == [written(campus.now + 7 * HOUR)]
    campus.pass_time(HOUR)
    campus.book("ana", 5 * HOUR, 3 * HOUR, gpus=2)
    assert refused(campus_of(1, booking_hours=0), NOW, HOUR).code is Code.NOT_ALLOWED


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({"start": "2029-12-31T00:00Z", "hours": 1}, "start"),
        ({"start": "9999-12-31T23:00Z", "hours": 5}, "start"),
        ({"start": "Tuesday", "hours": 1}, "start"),
        ({"start": "2030-01-02T10:00+01:00", "end": "2030-01-02T09:00Z"}, "end"),
        ({"start": "2030-01-02T10:00Z", "end": "9999-12-31T23:00Z"}, "end"),
        ({"start": "2030-01-02T10:00Z"}, None),
        ({"end": "2030-01-02T10:00Z"}, None),
        ({"hours": 1, "gpus": 0}, "gpus"),
        ({"hours": 1, "gpus": 3}, "gpus"),
        ({"hours": 1, "gpu_model": "H100"}, "gpu_model"),
    ],
)
def test_bad_input_names_its_field(body, field):
    campus = campus_of(2)
    with pytest.raises(Refusal) as raised:
        admit_booking(campus.snapshot, campus.world.labs["ana"], read(NewBooking, body), {})
    assert raised.value.reasons[0].field == (field or "body")


def test_cards_are_booked_on_one_node_if_they_can_be_and_are_used_again():
    campus = campus_of(1, 2, 1)
    first = campus.book("ana", HOUR, HOUR, gpus=2)
    assert {name for name, _id in first.cards} == {"n1"}
    assert campus.book("ben", 2 * HOUR, HOUR).cards < first.cards
    assert campus.booked(campus.book("ben", 5 * HOUR, HOUR, gpus=3)).nodes == 2


def test_before_a_booking_its_card_is_lent_only_to_work_that_ends_first():
    campus = campus_of(
        1, partitions={"long": Partition("long"), "short": Partition("short", time_limit=HOUR)}
    )
    campus.book("ana", 2 * HOUR, HOUR)
    refusal = campus.check("ben", limit=3 * HOUR, **CARD)
    assert "booked from 2030-01-01 02:00 UTC, so work there must end by then" in words(refusal)
    assert [fix.kind for fix in refusal.fixes][:2] == [FixKind.SPARE, FixKind.SHORTER]
    assert (
        codes(campus.check("ben", limit=refusal.fixes[1].options["minutes"] * MINUTE, **CARD)) == []
    )
    (fix, *_rest) = campus.check("ben", kind=Kind.NOTEBOOK, **CARD).fixes
    assert fix.options["partition"] == "short"


def test_a_short_waiter_is_not_kept_asleep_behind_a_long_one():
    campus = campus_of(1)
    running = campus.launch("carla", limit=HOUR, **CARD)
    long, short = (campus.join("ben", limit=hours * HOUR, **CARD) for hours in (5, 1))
    campus.settle()
    campus.book("ana", 3 * HOUR, HOUR)
    campus.stop(running)
    assert (campus.is_running(long), campus.is_running(short)) == (False, True)
    campus.pass_time(4 * HOUR)
    assert campus.is_running(long)


def test_booked_work_needs_no_budget_and_stops_as_the_booking_ends():
    campus = campus_of(2)
    booking = campus.book("ana", HOUR, HOUR, gpus=2)
    campus.launch("ben", spare=True, **CARD)
    assert codes(campus.check("ana", gpus=2, vram="80Gi")) == [Code.BOOKING_AHEAD]
    name = campus.join("ana", gpus=2, vram="80Gi", cpu=16)
    campus.pass_time(HOUR + campus.grace)
    lab = campus.world.labs["ana"]
    assert campus.is_running(name)
    assert (campus.snapshot.used(lab), campus.snapshot.booked(lab).vram) == (NOTHING, 160 * GIB)
    assert campus.ledger.workload(name).booked_until == booking.end - campus.grace


def test_a_booking_opens_only_its_own_cards_and_their_share_of_the_node():
    campus = campus_of(2)
    campus.book("ana", NOW, HOUR)
    assert codes(campus.check("ana", cpu=37, **CARD))[0] is Code.LAB_TOO_SMALL
    campus.launch("ana", cpu=30, **CARD)
    assert "Only the cards that lab ana has booked count." in words(campus.check("ana", **CARD))
    campus.launch("carla", **CARD)


def test_a_notebook_that_the_budget_has_room_for_takes_the_booked_card_and_need_not_end():
    campus = campus_of(2)
    booking = campus.book("ana", NOW, HOUR)
    assert campus.check("ana", kind=Kind.NOTEBOOK, gpus=1).demand.vram == 80 * GIB
    name = campus.launch("ana", kind=Kind.NOTEBOOK, gpus=1, vram="8Gi")
    campus.pass_time(2 * HOUR)
    assert campus.cards_of(name) == booking.cards


def test_a_lost_node_moves_a_booking_or_else_breaks_it():
    campus = campus_of(1, 1, 1)
    campus.launch("ben", **CARD)
    booking = campus.book("ana", HOUR, HOUR)
    for is_broken in (False, True):
        ((lost, _id),) = campus.booked(booking).cards
        campus.lose(lost)
        assert campus.booked(booking).missing == is_broken
    campus.lose(lost, is_back=True)
    assert campus.booked(booking).state(campus.now) == "upcoming"


def test_a_booking_stays_with_its_work_on_a_node_that_is_closed():
    campus = campus_of(1, 1)
    ((closed, _id),) = campus.book("ana", NOW, HOUR).cards
    name = campus.launch("ana", **CARD)
    campus.lose(closed)
    assert codes(campus.check("ana", **CARD)) == [Code.CLUSTER_FULL]
    (booked,) = campus.snapshot.promises.booked.values()
    assert booked.missing == 0
    other = campus.launch("ben", **CARD)
    assert campus.booked(booked.booking).missing == 1
    campus.stop(other)
    campus.stop(name)
    campus.launch("ana", **CARD)


def test_a_new_process_gives_a_broken_booking_no_guaranteed_card():
    campus = campus_of(1, 1, 1, 1, guarantees={"carla": {"Card 80": 1}})
    for _card in range(2):
        campus.launch("ben", **CARD)
    booking = campus.book("ana", HOUR, HOUR)
    campus.lose(min(booking.cards)[0])
    campus.snapshot.promises.__init__()
    assert (campus.booked(booking).missing, campus.guarantee("carla").short) == (1, 0)


def test_nothing_starts_on_a_booking_while_it_is_being_cancelled():
    campus = campus_of(1)
    booking = campus.book("ana", NOW, HOUR)
    with campus.snapshot.promises.cancelling(booking):
        assert Code.LAB_TOO_SMALL in codes(campus.check("ana", **CARD))
    assert codes(campus.check("ana", **CARD)) == []


def test_a_calendar_has_short_lines_and_keeps_text_as_text():
    campus = campus_of(1)
    booking = replace(campus.book("ana", HOUR, HOUR), id="x")
    lines = as_icalendar([(booking, "é" * 40 + ",\nEND:VEVENT;")], campus.now).split("\r\n")
    assert max(len(line.encode()) for line in lines) <= 75
    assert {"DTSTART:20300101T010000Z", "DTEND:20300101T020000Z", "UID:x@labspawner"} < set(lines)
    unfolded = "\n".join(lines).replace("\n ", "").splitlines()
    assert "SUMMARY:" + "é" * 40 + r"\,\nEND:VEVENT\;" in unfolded


def test_a_model_is_booked_and_then_launched_on_by_its_short_name():
    campus = campus_of(1)
    (card,) = campus.ledger.nodes["n0"].cards
    named = replace(card, kind=replace(card.kind, model="NVIDIA A100-SXM4-80GB"))
    campus.ledger.put_node(replace(campus.ledger.nodes["n0"], cards=(named,)))
    assert campus.book("ana", NOW, HOUR, gpu_model="a100").model == "NVIDIA A100-SXM4-80GB"
    assert campus.check("ana", gpu_model="A100", **CARD).booking


def test_a_waiter_gets_the_cpus_that_were_kept_beside_a_card_once_that_is_used():
    campus = campus_of(1)
    campus.book("ana", NOW, HOUR)
    waiter = campus.join("ben", cpu=40)
    campus.settle()
    assert not campus.is_running(waiter)
    campus.launch("ana", **CARD)
    assert campus.is_running(waiter)
