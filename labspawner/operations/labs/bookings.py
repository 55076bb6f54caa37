"""Booking cards for a lab, cancelling that, and showing what could be booked."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any
from uuid import uuid4

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.client.locks import KeyedLocks
from labspawner.cluster.client.pacing import yielding
from labspawner.cluster.objects.bookings import with_bookings
from labspawner.cluster.pods.submission import ANOTHER_HUB_ACTS, Leadership
from labspawner.cluster.stores.labs import LabStore
from labspawner.cluster.stores.writes import redone_if_outdated
from labspawner.core.admission.booking_requests import EARLIEST, NewBooking, admit_booking
from labspawner.core.base.fields import read
from labspawner.core.base.refusals import Code, refuse
from labspawner.core.base.text import Text, _, moment, some_of
from labspawner.core.ledger.calendar import Booked
from labspawner.core.model.bookings import Booking, BookingState
from labspawner.core.model.card_names import short_names
from labspawner.core.model.cards import model_key
from labspawner.core.model.events import Action, Events, booking_details
from labspawner.core.model.holdings import DEFAULT_NOTEBOOK
from labspawner.core.model.labs import Person, Role
from labspawner.operations.access import LabAccess, require_admin
from labspawner.operations.queue.manager import QueueManager

_HOUR = timedelta(hours=1)
_MOST_NAMED = 5


@dataclass(frozen=True)
class Period:
    """A time in each hour of which so many cards can be booked."""

    start: datetime
    end: datetime
    free: int


@dataclass(frozen=True)
class Timeline:
    """What can be booked of one model. It names no other lab."""

    model: str
    short_name: str
    cards: int
    guaranteed: int
    periods: list[Period]


@dataclass(frozen=True)
class Bookings:
    cache: ClusterCache
    access: LabAccess
    locks: KeyedLocks
    lease: Leadership
    lab_store: LabStore
    waitlist: QueueManager
    events: Events

    def of_lab(self, caller: Person, lab_name: str) -> list[Booked]:
        """Those that have not ended, the earliest first."""
        return self.cache.promises.of_lab(self.access.lab(caller, lab_name))

    def everywhere(self, caller: Person) -> list[Booked]:
        require_admin(caller)
        return list(self.cache.snapshot().promises.booked.values())

    def find(self, caller: Person, lab_name: str, id: str) -> Booked:
        for booked in self.of_lab(caller, lab_name):
            if booked.booking.id == id:
                return booked
        raise refuse(Code.NOT_FOUND, _("It no longer exists."))

    @redone_if_outdated
    async def book(
        self,
        caller: Person,
        lab_name: str,
        body: Mapping[str, Any],
        ask_first: Callable[[Iterable[Text]], None],
    ) -> Booked:
        async with self.locks.held(lab_name):
            lab = self.access.lab(caller, lab_name, Role.OWNER)
            asked = read(NewBooking, body)
            if self.lease.is_anothers:
                # Each of two hubs would promise the same cards.
                raise refuse(Code.HUB_BUSY, ANOTHER_HUB_ACTS)
            awaited, snapshot = self.waitlist.awaited_cards(), self.cache.snapshot()
            booking = admit_booking(snapshot, lab, asked, awaited)
            ask_first(_surprises(booking, asked, lab.bookings, snapshot.promises.now))
            is_near = booking.start - snapshot.policy.warning <= self.events.clock()
            told = frozenset([BookingState.UPCOMING.value] if is_near else [])
            booking = replace(booking, id=uuid4().hex[:12], user=caller.name, told=told)
            with snapshot.promises.storing(lab, booking):
                await self.lab_store.change(lab, with_bookings([*lab.bookings, booking]))
        self.events.publish(Action.BOOKING_MADE, caller.name, lab.name, **booking_details(booking))
        return self.find(caller, lab_name, booking.id)

    @redone_if_outdated
    async def cancel(self, caller: Person, lab_name: str, id: str) -> None:
        """Not while work runs on it, which would then be beyond both the budget and the hours."""
        async with self.locks.held(lab_name):
            lab = self.access.lab(caller, lab_name, Role.OWNER)
            booking = self.find(caller, lab_name, id).booking
            closes = booking.closes(self.cache.policy.spare_grace)
            if running := sorted(
                f"{each.name or DEFAULT_NOTEBOOK} ({each.user})"
                for each in self.cache.ledger.workloads(lab.namespace)
                if each.booked_until == closes and not each.is_leaving
            ):
                text = _(
                    "Work runs on this booking. Stop it first: {names}.",
                    names=some_of(running, _MOST_NAMED),
                )
                raise refuse(Code.BELOW_USAGE, text)
            rest = [each for each in lab.bookings if each.id != id]
            with self.cache.promises.cancelling(booking):
                await self.lab_store.change(lab, with_bookings(rest))
        details = booking_details(booking)
        self.events.publish(Action.BOOKING_CANCELLED, caller.name, lab.name, **details)

    async def timelines(
        self, caller: Person, lab_name: str, start: datetime | None, days: int
    ) -> list[Timeline]:
        """For each model, the smallest first, hour by hour from `start` or from now."""
        self.access.lab(caller, lab_name)
        snapshot = self.cache.snapshot()
        now, kinds = snapshot.promises.now, list(snapshot.ledger.fleet.cards)
        first = min(max(start or now, now), now + snapshot.policy.booking_horizon)
        # Some zones' hours begin at half past UTC's.
        first -= (first - (start or now.replace(minute=0, second=0, microsecond=0))) % _HOUR
        kinds.sort(key=lambda kind: (kind.vram, kind.model))
        timelines = []
        for key, model in {model_key(kind.model): kind.model for kind in kinds}.items():
            calendar = self.cache.snapshot().promises.calendar(key, snapshot.ledger)
            calendar.awaited = self.waitlist.awaited_cards()
            changed = {(each - first) // _HOUR for each in calendar.changes()}
            periods: list[Period] = []
            async for hour in yielding(range(24 * days)):
                begins, ends = first + hour * _HOUR, first + (hour + 1) * _HOUR
                is_as_before = periods and changed.isdisjoint((hour - 1, hour))
                free = periods[-1].free if is_as_before else len(calendar.free(begins, ends))
                if periods and periods[-1].free == free:
                    begins = periods.pop().start
                periods.append(Period(begins, ends, free))
            cards, name = snapshot.ledger.fleet.number_of(key), short_names(kinds)[key]
            timelines.append(Timeline(model, name, cards, len(calendar.guaranteed), periods))
        return timelines


def _surprises(
    booking: Booking, asked: NewBooking, others: Iterable[Booking], now: datetime
) -> Iterator[Text]:
    if asked.start == EARLIEST and booking.start <= now:
        # With the time in it, the answer would be out of date at the next minute.
        yield _("It begins now.")
    elif asked.start == EARLIEST:
        yield _("The earliest that it can begin is {time}.", time=moment(booking.start))
    if (nodes := len({node for node, _id in booking.cards})) > 1:
        yield _(
            "Its cards are on {count} nodes, and one notebook or job can use only those of one.",
            count=nodes,
        )
    if any(each.overlaps(booking.start, booking.end) for each in others):
        yield _("The lab has another booking for some of that time.")
