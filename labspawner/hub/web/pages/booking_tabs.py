"""What the Bookings tabs show: a lab's, with its timelines, and the administrator's."""

from collections.abc import Sequence
from datetime import UTC, timedelta
from typing import Any

from labspawner.core.admission.booking_requests import hours_booked
from labspawner.core.ledger.calendar import Booked
from labspawner.core.model.bookings import BookingState
from labspawner.core.model.cards import model_key
from labspawner.core.model.labs import Lab, Role
from labspawner.hub.web import tables, timeline
from labspawner.hub.web.pages.base import LivePage
from labspawner.operations.labs.bookings import Bookings

_STATES = [BookingState.BROKEN, BookingState.ACTIVE, BookingState.UPCOMING]


async def lab_tab(page: LivePage, lab: Lab) -> dict[str, Any]:
    policy, now = page.runtime.cache.policy, page.runtime.events.clock()
    bookings = page.use(Bookings).of_lab(page.caller, lab.name)
    may_book = policy.booking_hours and lab.permits(page.caller, Role.OWNER) and not lab.suspension
    return {
        "view": _table(page, bookings),
        "hours_left": round(max(0, policy.booking_hours - hours_booked(lab, now)), 1),
        "most_hours": policy.booking_hours,
        "unused": policy.booking_unused,
        **(await _timelines(page, lab) if may_book else {}),
    }


def admin_tab(page: LivePage) -> dict[str, Any]:
    return {"view": _table(page, page.use(Bookings).everywhere(page.caller))}


def _table(page: LivePage, bookings: Sequence[Booked]) -> tables.Table[Booked]:
    now = page.runtime.events.clock()
    return tables.table(
        bookings,
        page.query,
        sorts={
            "cards": lambda each: (each.booking.model, each.booking.gpus),
            "lab": lambda each: each.lab,
            "user": lambda each: each.booking.user or "",
            "state": lambda each: _STATES.index(each.state(now)),
            "start": lambda each: each.booking.start,
            "end": lambda each: each.booking.end,
        },
        words=lambda each: (each.lab, each.booking.user or "", each.booking.model),
        kind=lambda each: each.state(now),
        kinds=_STATES,
    )


async def _timelines(page: LivePage, lab: Lab) -> dict[str, Any]:
    """The `week` of the address. The first begins today, and the last reaches the horizon."""
    now, zone = page.runtime.events.clock(), page.language.zone or UTC
    today = now.astimezone(zone).date()
    last_day = (now + page.runtime.cache.policy.booking_horizon).astimezone(zone).date()
    weeks = 1 + (last_day - today).days // timeline.DAYS
    number = min(weeks, tables.page_number({"page": page.query.get("week", "")}))
    first = today + timedelta(days=timeline.DAYS * (number - 1))
    # A day more, since the reader's week need not be 168 of UTC's hours.
    found = await page.use(Bookings).timelines(
        page.caller, lab.name, timeline.midnight(first, zone), timeline.DAYS + 1
    )
    timelines = []
    for each in found:
        own = [one for one in lab.bookings if model_key(one.model) == model_key(each.model)]
        timelines.append((each, timeline.week(each.periods, own, first, zone, now)))
    return {
        "timelines": timelines,
        "month": page.language.month,
        "earlier": tables.link(page.query, week=number - 1) if number > 1 else None,
        "later": tables.link(page.query, week=number + 1) if number < weeks else None,
    }
