"""Bookings, and what can be booked, as JSON."""

from datetime import datetime

from typing_extensions import TypedDict

from labspawner.core.base.text import written
from labspawner.core.ledger.calendar import Booked
from labspawner.core.model.bookings import BookingState
from labspawner.operations.labs.bookings import Timeline


class BookingModel(TypedDict):
    """A booking. Its cards are on so many `nodes`, and a broken one is `missing` some."""

    id: str
    lab: str
    user: str | None
    gpus: int
    gpu_model: str
    start: str
    end: str
    state: BookingState
    nodes: int
    missing: int
    used: bool


class BookingsModel(TypedDict):
    """A lab's bookings, with the card-hours that it has booked ahead, and the most that it may."""

    items: list[BookingModel]
    hours: float
    most_hours: float


class PeriodModel(TypedDict):
    """A time in each hour of which `free` cards can be booked."""

    start: str
    end: str
    free: int


class TimelineModel(TypedDict):
    gpu_model: str
    short_name: str
    cards: int
    guaranteed: int
    periods: list[PeriodModel]


def booking_model(booked: Booked, now: datetime) -> BookingModel:
    booking = booked.booking
    return {
        "id": booking.id,
        "lab": booked.lab,
        "user": booking.user,
        "gpus": booking.gpus,
        "gpu_model": booking.model,
        "start": written(booking.start),
        "end": written(booking.end),
        "state": booked.state(now),
        "nodes": booked.nodes,
        "missing": booked.missing,
        "used": booking.is_used,
    }


def timeline_model(timeline: Timeline) -> TimelineModel:
    return {
        "gpu_model": timeline.model,
        "short_name": timeline.short_name,
        "cards": timeline.cards,
        "guaranteed": timeline.guaranteed,
        "periods": [
            {"start": written(each.start), "end": written(each.end), "free": each.free}
            for each in timeline.periods
        ],
    }
