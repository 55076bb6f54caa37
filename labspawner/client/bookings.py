"""`lab book` and `lab bookings`. Their times are on this machine's clock, as Slurm's are."""

from __future__ import annotations

import argparse
import sys
from contextlib import suppress
from datetime import datetime
from typing import Any

from labspawner.client.hub import HubError
from labspawner.client.lab import Lab
from labspawner.client.offers import lab_command
from labspawner.client.output import print_json, print_offers, print_table, printable
from labspawner.client.slurm.flags import UsageError
from labspawner.client.slurm.notation import local_time, moment_from

_EARLIEST = "earliest"
_A_TIME = "such as 16:00, tomorrow, now+2hours or 2030-01-31T09:00"


def add_booking_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--gpus", type=int, default=1, help="how many whole cards (default: 1)")
    parser.add_argument("--gpu-model", help="as `lab bookings free` names it, if there are several")
    parser.add_argument("--start", default=_EARLIEST, help=f"{_A_TIME} (default: {_EARLIEST})")
    length = parser.add_mutually_exclusive_group(required=True)
    length.add_argument("--end", help="a time of day is the first after the start")
    length.add_argument("--hours", type=float, help="how long it lasts")


def add_window_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--start", help=f"{_A_TIME} (default: now)")
    parser.add_argument("--days", type=int, default=7, help="from 1 to 31 (default: 7)")


def book_cards(lab: Lab, given: argparse.Namespace) -> None:
    """Book cards for the lab, and print the booking's ID.

    The lab's notebooks and jobs then use them by themselves, beyond its budget, until it ends.
    This takes an owner's own token, and not a notebook's. A time with no zone is this machine's.
    """
    start = _EARLIEST if given.start == _EARLIEST else read_time("start", given.start)
    end = given.end and read_time("end", given.end, None if start == _EARLIEST else start)
    try:
        booking = lab.book(
            gpus=given.gpus, gpu_model=given.gpu_model, start=start, end=end, hours=given.hours
        )
    except HubError as error:
        fixes = error.answer.get("fixes", ())
        error.offers = [(fix["label"], _command_for(fix["options"], given)) for fix in fixes]
        if error.is_outage:
            # The hub may have stored it and lost only its answer.
            error.offers = [("Before you book again, look", lab_command(given, "bookings"))]
        raise
    if given.json:
        print_json(booking)
        return
    print(booking["id"], flush=True)
    period = f"from {on_this_clock(booking['start'])} to {on_this_clock(booking['end'])}"
    told = f"Booked {booking['gpus']} {booking['gpu_model']} {period}. {_note_on(booking)}"
    print(printable(told.strip()), file=sys.stderr)
    print_offers([("To cancel it", lab_command(given, "bookings", "cancel", booking["id"]))])


def list_bookings(lab: Lab, given: argparse.Namespace) -> None:
    """List the lab's bookings, see what is free, export a calendar, or cancel one."""
    found = lab.bookings()
    if given.json:
        print_json(found)
        return
    if not (found["items"] or found["most_hours"]):
        print("This hub takes no bookings.")
        return
    rows = [
        [
            *(each["id"], each["state"], str(each["gpus"]), each["gpu_model"]),
            *(on_this_clock(each["start"]), on_this_clock(each["end"])),
            *(each["user"] or "-", _note_on(each)),
        ]
        for each in found["items"]
    ]
    print_table([["ID", "STATE", "GPUS", "MODEL", "START", "END", "BY", ""], *rows])
    print(f"{found['hours']:g} of {found['most_hours']:g} card-hours are booked ahead.")


def list_free_cards(lab: Lab, given: argparse.Namespace) -> None:
    """How many cards of each model can be booked when."""
    models = lab.bookable(given.start and read_time("start", given.start), given.days)
    if given.json:
        print_json({"items": models})
        return
    rows = [
        [
            *(model["short_name"], f"{period['free']} of {model['cards']}"),
            *(on_this_clock(period["start"]), on_this_clock(period["end"])),
        ]
        for model in models
        for period in model["periods"]
    ]
    print_table([["MODEL", "FREE", "FROM", "TO"], *rows])


def export_bookings(lab: Lab, given: argparse.Namespace) -> None:
    """Print the bookings for a calendar: lab bookings calendar > bookings.ics"""
    calendar = lab.booking_calendar()
    if given.json:
        print_json({"calendar": calendar})
    else:
        # The format fixes its encoding and its line breaks, whatever this machine's are.
        sys.stdout.buffer.write(calendar.encode())


def drop_booking(lab: Lab, given: argparse.Namespace) -> None:
    """Cancel a booking. This takes an owner's own token, and not a notebook's."""
    lab.cancel_booking(given.id)
    if given.json:
        print_json({})


def read_time(flag: str, text: str, after: str | None = None) -> str:
    """A time for the hub, from ISO 8601 or Slurm's notation.

    A time of day is the first `after` that time, or after now.
    """
    try:
        with suppress(ValueError):
            if text[4:5] == "-":
                return datetime.fromisoformat(text.replace("Z", "+00:00")).astimezone().isoformat()
        since = datetime.now()  # noqa: DTZ005
        if text.lower().startswith("now"):
            # With its offset, or a change of the clocks would add or take an hour.
            since = since.astimezone()
        elif after and not text.lower().startswith(("today", "tomorrow")):
            since = local_time(after)
        return moment_from(flag, text, since, is_ahead=True).astimezone().isoformat()
    except (OverflowError, OSError, ValueError):
        raise UsageError(f"--{flag}={text} is too far from now") from None


def on_this_clock(written: str) -> str:
    """A time of the hub's with this machine's zone, as `--start` takes it."""
    time = datetime.fromisoformat(written.replace("Z", "+00:00")).astimezone()
    return time.isoformat(timespec="seconds" if time.second else "minutes").replace("+00:00", "Z")


def _command_for(booking: dict[str, Any], given: argparse.Namespace) -> str:
    cards = ("--gpus", str(booking["gpus"]), "--gpu-model", booking["gpu_model"])
    period = ("--start", on_this_clock(booking["start"]), "--end", on_this_clock(booking["end"]))
    return lab_command(given, "book", *cards, *period)


def _note_on(booking: dict[str, Any]) -> str:
    if booking["missing"]:
        return f"It has lost {booking['missing']} of its cards."
    if booking["nodes"] > 1:
        return f"Its cards are on {booking['nodes']} nodes, and a job can use only those of one."
    return ""
