"""Bookings as an iCalendar file (RFC 5545)."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime

from labspawner.core.model.bookings import Booking

_OCTETS_IN_A_LINE = 75
_ESCAPES = str.maketrans({"\\": "\\\\", ";": "\\;", ",": "\\,", "\n": "\\n", "\r": ""})


def as_icalendar(events: Iterable[tuple[Booking, str]], now: datetime) -> str:
    """Each booking comes with its title. Its id makes a second import replace the first."""
    lines = ["BEGIN:VCALENDAR", "VERSION:2.0", "PRODID:-//labspawner//bookings//EN"]
    for booking, title in events:
        lines += [
            "BEGIN:VEVENT",
            f"UID:{booking.id.translate(_ESCAPES)}@labspawner",
            f"DTSTAMP:{_time(now)}",
            f"DTSTART:{_time(booking.start)}",
            f"DTEND:{_time(booking.end)}",
            f"SUMMARY:{title.translate(_ESCAPES)}",
            "END:VEVENT",
        ]
    lines.append("END:VCALENDAR")
    return "".join(f"{part}\r\n" for line in lines for part in _folded(line))


def _time(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y%m%dT%H%M%SZ}"


def _folded(line: str) -> Iterator[str]:
    part = ""
    for character in line:
        if len((part + character).encode(errors="replace")) > _OCTETS_IN_A_LINE:
            yield part
            part = " "
        part += character
    yield part
