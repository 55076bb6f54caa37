"""Routes for a lab's bookings."""

from typing import Annotated

from pydantic import AfterValidator, Field

from labspawner.core.admission.booking_requests import NewBooking, hours_booked
from labspawner.core.base.fields import Fields, parse_time, read
from labspawner.core.base.text import ngettext
from labspawner.core.ledger.calendar import Booked
from labspawner.core.model.icalendar import as_icalendar
from labspawner.hub.web.api.base import LabsAPIHandler
from labspawner.hub.web.api.operation import SEEN, Query, operation
from labspawner.hub.web.api.responses.bookings import (
    BookingModel,
    BookingsModel,
    TimelineModel,
    booking_model,
    timeline_model,
)
from labspawner.hub.web.api.responses.common import Items
from labspawner.operations.labs.bookings import Bookings

_WINDOW = (
    Query("start", "A time. By default, now."),
    Query("days", "From 1 to 31. By default 7.", "integer"),
)


class _Window(Fields):
    start: Annotated[str, AfterValidator(lambda given: parse_time(given).isoformat())] | None = None
    days: Annotated[int, Field(ge=1, le=31)] = 7


class _BookingRoute(LabsAPIHandler):
    def model(self, booked: Booked) -> BookingModel:
        return booking_model(booked, self.runtime.events.clock())


class BookingListHandler(_BookingRoute):
    @operation("A lab's bookings that have not ended, the earliest first", for_runs=True)
    def get(self, lab: str) -> BookingsModel:
        return {
            "items": list(map(self.model, self.use(Bookings).of_lab(self.caller, lab))),
            "hours": round(
                hours_booked(self.lab(self.caller, lab), self.runtime.events.clock()), 2
            ),
            "most_hours": self.runtime.cache.policy.booking_hours,
        }

    @operation("Book cards", query=[SEEN], body=NewBooking, status=201)
    async def post(self, lab: str) -> BookingModel:
        body = self.json_body()
        return self.model(await self.use(Bookings).book(self.caller, lab, body, self.ask_first))


class BookingHandler(_BookingRoute):
    @operation("A booking", for_runs=True)
    def get(self, lab: str, id: str) -> BookingModel:
        return self.model(self.use(Bookings).find(self.caller, lab, id))

    @operation("Cancel a booking", status=204)
    async def delete(self, lab: str, id: str) -> None:
        await self.use(Bookings).cancel(self.caller, lab, id)


class CalendarHandler(_BookingRoute):
    @operation("A lab's bookings, for a calendar", media="text/calendar", for_runs=True)
    def get(self, lab: str) -> None:
        events = []
        for booking in (each.booking for each in self.use(Bookings).of_lab(self.caller, lab)):
            title = ngettext(
                "{count} {model} for lab {lab}",
                "{count} {model} cards for lab {lab}",
                booking.gpus,
                model=booking.model,
                lab=lab,
            )
            events.append((booking, self.language.say(title)))
        self.set_header("Content-Disposition", f'attachment; filename="{lab}-bookings.ics"')
        self.answer_text(as_icalendar(events, self.runtime.events.clock()), "text/calendar")


class TimelineHandler(_BookingRoute):
    @operation("How many cards of each model can be booked when", query=_WINDOW, for_runs=True)
    async def get(self, lab: str) -> Items[TimelineModel]:
        self.lab(self.caller, lab)
        given = {each.name: self.get_query_argument(each.name, None) for each in _WINDOW}
        window = read(_Window, {key: given[key] for key in given if given[key]}, strict=False)
        start = parse_time(window.start) if window.start else None
        timelines = await self.use(Bookings).timelines(self.caller, lab, start, window.days)
        return {"items": list(map(timeline_model, timelines))}


class AdminHandler(_BookingRoute):
    @operation("All labs' bookings that have not ended, the earliest first")
    def get(self) -> Items[BookingModel]:
        return {"items": list(map(self.model, self.use(Bookings).everywhere(self.caller)))}
