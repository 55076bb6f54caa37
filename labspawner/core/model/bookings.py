"""A booking: some cards of one model, promised to a lab for a period."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum

from labspawner.core.model.hardware import CardKey

_HOUR = timedelta(hours=1)


class BookingState(StrEnum):
    UPCOMING = "upcoming"
    ACTIVE = "active"
    BROKEN = "broken"
    """Some of its cards have been lost, and no others are free."""


@dataclass(frozen=True)
class Booking:
    id: str
    user: str | None
    """Who made it."""
    gpus: int
    model: str
    start: datetime
    end: datetime
    cards: frozenset[CardKey] = frozenset()
    """Those that it had when it was last stored. The hub moves it if they cannot be kept."""
    is_used: bool = False
    mended: datetime | None = None
    """When it last got all its cards again."""
    told: frozenset[str] = frozenset()
    """What its lab has heard of it, so that a restart of the hub repeats nothing."""

    def overlaps(self, start: datetime, end: datetime | None) -> bool:
        return start < self.end and (end is None or self.start < end)

    def hours_ahead(self, now: datetime) -> float:
        """The card-hours that are still to come."""
        return self.gpus * max(0, (self.end - max(self.start, now)) / _HOUR)

    def closes(self, grace: timedelta) -> datetime:
        """When the work that runs on it is stopped, so as to be gone by its end."""
        return (self.end - min(grace, (self.end - self.start) / 4)).replace(microsecond=0)
