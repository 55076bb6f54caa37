"""A week of what can be booked, by the reader's days and hours, laid out for templates."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from itertools import pairwise

from labspawner.core.model.bookings import Booking
from labspawner.operations.labs.bookings import Period

DAYS = 7


@dataclass(frozen=True)
class Hour:
    start: datetime
    end: datetime
    free: int
    is_booked: bool
    """Whether the reader's lab has a booking in it."""


@dataclass(frozen=True)
class Day:
    date: date
    hours: list[Hour | None]
    """Always 24. None stands for one that is over, or that the clocks skip."""


def midnight(day: date, zone: tzinfo) -> datetime:
    return datetime.combine(day, time(), zone).astimezone(UTC)


def week(
    periods: Sequence[Period], own: Sequence[Booking], first: date, zone: tzinfo, now: datetime
) -> list[Day]:
    """The present hour begins now. One that the clocks repeat is twice as long."""

    def hour(start: datetime, end: datetime) -> Hour | None:
        start = max(start, now.replace(second=0, microsecond=0))
        if start >= end:
            return None
        # In some zones an hour lies across two of the periods, which go by UTC's.
        free = [each.free for each in periods if each.start < end and start < each.end]
        return Hour(start, end, min(free, default=0), any(one.overlaps(start, end) for one in own))

    days = (first + timedelta(days=number) for number in range(DAYS))
    return [Day(day, [hour(*pair) for pair in pairwise(_strokes(day, zone))]) for day in days]


def _strokes(day: date, zone: tzinfo) -> Iterable[datetime]:
    """The 25 times at which a day's hours begin and end."""
    for hour in range(24):
        yield datetime.combine(day, time(hour), zone).astimezone(UTC)
    yield midnight(day + timedelta(days=1), zone)
