"""What the `lab` command makes of times, and of answers that a sandbox is slow to bring about."""

import time
from datetime import UTC, datetime, timedelta

import pytest

from labspawner.client import command
from labspawner.client.bookings import on_this_clock, read_time
from labspawner.client.hub import HubError

JOB = {
    **dict.fromkeys(("exit_code", "waiting", "problem", "making_room", "must_end")),
    "name": "scan",
    "user": "ana",
    "state": "starting",
    "spare": False,
    "offers": [],
}


@pytest.fixture
def five_hours_west():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "WEST+5")
        time.tzset()
        yield
    time.tzset()


def answering(monkeypatch, job, fixes=()):
    class Lab:
        def __init__(self, _name):
            pass

        def job_body(self, _command, **options):
            return options

        def check(self, _body):
            advice = {"warnings": [], "is_tied": False, "shared_volumes": []}
            return {"advice": advice, "fixes": fixes}

        def submit(self, _body):
            return JOB | job

        def jobs(self, **_filters):
            return [JOB | job]

    monkeypatch.setattr(command, "Lab", Lab)


@pytest.mark.usefixtures("five_hours_west")
def test_a_bookings_times_are_on_this_machines_clock_unless_they_have_a_zone():
    start = read_time("start", "2030-01-31T22:00")
    assert start == read_time("start", "2030-02-01T03:00Z") == "2030-01-31T22:00:00-05:00"
    assert on_this_clock("2030-02-01T03:00:00Z") == "2030-01-31T22:00-05:00"
    assert read_time("start", on_this_clock("2030-02-01T03:00:07Z")) == "2030-01-31T22:00:07-05:00"
    assert read_time("end", "6am", start) == "2030-02-01T06:00:00-05:00"
    ahead = datetime.fromisoformat(read_time("end", "now+2hours", start)) - datetime.now(UTC)
    assert timedelta(minutes=119) < ahead <= timedelta(hours=2)


@pytest.mark.usefixtures("five_hours_west")
@pytest.mark.parametrize("start", ["soon", "2030-13-01", "9999-12-31T23:59", "0001-01-01", ""])
def test_a_time_that_cannot_be_read_is_wrong_usage(monkeypatch, capsys, start):
    answering(monkeypatch, {})
    assert command.main(["book", "--start", start, "--hours", "1"]) == 2
    assert capsys.readouterr().err.startswith(f"lab: --start={start} is ")


def test_a_booking_that_went_unanswered_says_to_look_before_booking_again(monkeypatch, capsys):
    def book(_self, **_booking):
        raise HubError({"message": "The hub did not answer."}, is_unanswered=True)

    answering(monkeypatch, {})
    monkeypatch.setattr(command.Lab, "book", book, raising=False)
    assert command.main(["book", "--lab", "vision", "--hours", "1"]) == 75
    assert capsys.readouterr().err.splitlines()[1:] == [
        "Before you book again, look: lab --lab vision bookings"
    ]


def test_a_job_that_waits_is_told_each_command_that_would_start_it(monkeypatch, capsys):
    waiting = {"cause": "cluster_full", "reason": "It is booked."}
    offer = {"kind": "spare", "label": "Run on spare GPUs"}
    fixes = [
        offer | {"options": {"spare": True}},
        {"kind": "shorter", "label": "Submit for less", "options": {"minutes": 50}},
    ]
    answering(monkeypatch, {"waiting": waiting, "offers": [offer]}, fixes)
    assert command.main(["run", "--lab", "vision", "true"]) == 0
    assert capsys.readouterr().err.splitlines() == [
        "It is booked.",
        "Run on spare GPUs: lab --lab vision spare scan",
        "Submit for less: lab --lab vision cancel scan, then add --minutes 50",
    ]


@pytest.mark.parametrize("words", [["run", "true"], ["jobs"]])
def test_making_room_and_a_bookings_end_are_told(monkeypatch, capsys, words):
    job = {"making_room": "Making room, about a minute", "must_end": "2030-01-31T22:00:00Z"}
    answering(monkeypatch, job)
    command.main(words)
    printed = "".join(capsys.readouterr())
    assert "Making room, about a minute" in printed
    assert "It must end by 2030-01-31 22:00:00 UTC" in printed
