"""Following bookings: reminding their labs, clearing their cards, and giving unused ones back."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.client.api import Json
from labspawner.cluster.client.locks import KeyedLocks
from labspawner.cluster.objects.bookings import with_bookings
from labspawner.cluster.stores.labs import LabStore
from labspawner.cluster.stores.writes import redone_if_outdated
from labspawner.controllers.evictions import EvictionController
from labspawner.controllers.runner import Controller
from labspawner.core.base.refusals import Kind
from labspawner.core.base.text import Text, _, moment, ngettext, sentences
from labspawner.core.ledger.calendar import Booked
from labspawner.core.ledger.card_use import cards_of
from labspawner.core.model.bookings import Booking, BookingState
from labspawner.core.model.cards import model_key
from labspawner.core.model.causes import Cause, CauseKind
from labspawner.core.model.events import Action, Clock, Events, booking_details
from labspawner.core.model.jobs import BOOKING_ENDED, CARD_BOOKED
from labspawner.core.model.labs import Lab
from labspawner.core.model.leases import sure_end
from labspawner.operations.access import LabAccess
from labspawner.operations.activity.notifier import Notifier

# Work that is not this hub's can take a booked card without a word to this controller.
_POLL = timedelta(seconds=30)
_WHILE_EVICTING = timedelta(seconds=1)


@dataclass(frozen=True)
class _News:
    booking: Booking
    text: Text
    cause: Cause
    action: Action | None = None


class BookingController(Controller[str]):
    """Keyed by lab. A notebook on a booking is stopped by `time_limits`."""

    name = "bookings"

    def __init__(
        self,
        cache: ClusterCache,
        store: LabStore,
        locks: KeyedLocks,
        access: LabAccess,
        evictions: EvictionController,
        events: Events,
        notifier: Notifier,
        clock: Clock,
    ) -> None:
        super().__init__(clock)
        self._cache = cache
        self._store = store
        self._locks = locks
        self._access = access
        self._evictions = evictions
        self._events = events
        self._notifier = notifier
        self._acting_since: datetime | None = None
        labs = cache.labs.by_name
        cache.changes.follow("lab", self.queue.add)
        cache.changes.follow(
            "node", lambda _name: self.queue.add_all(lab.name for lab in labs.with_bookings())
        )
        cache.pod_listeners.append(self._see)
        self.queue.add_all(labs)

    @redone_if_outdated
    async def reconcile(self, name: str) -> timedelta | None:
        self._acting_since = self._acting_since or self.clock()
        if (lab := self._cache.labs.by_name.get(name)) is None:
            return None
        if lab.bookings and lab.id:
            await self._follow_bookings(name)
        times = [*self._end_its_jobs(lab), *self._times_ahead(lab)]
        return min(times, default=None)

    def _see(self, pod: Json) -> None:
        lab = self._cache.labs.by_name.at(pod["metadata"]["namespace"])
        if lab and lab.bookings:
            self.queue.add(lab.name)

    async def _follow_bookings(self, name: str) -> None:
        async with self._locks.held(name):
            snapshot = self._cache.snapshot()
            if (lab := snapshot.labs.get(name)) is None:
                return
            kept, news = [], []
            for booked in snapshot.promises.of_lab(lab):
                booking, told = self._as_it_stands(booked)
                kept += [booking] if booking else []
                news += [told] if told else []
            if set(kept) != set(lab.bookings):
                await self._store.change(lab, with_bookings(kept))
        for each in news:
            if each.action:
                self._events.publish(each.action, None, name, **booking_details(each.booking))
            for user in self._access.launchers_of(lab):
                self._notifier.send(user, each.text, name, each.cause)

    def _as_it_stands(self, booked: Booked) -> tuple[Booking | None, _News | None]:
        """The booking as it is to be stored, or None if it is given back, and what to tell."""
        booking, now = booked.booking, self.clock()
        state, was_broken = booked.state(now), BookingState.BROKEN in booking.told
        if not booked.missing:
            booking = replace(booking, cards=booked.cards)
        if was_broken and not booked.missing:
            booking = replace(booking, mended=now)
        if now >= booking.start and not booking.is_used and self._is_in_use(booked):
            booking = replace(booking, is_used=True)
        due = self._given_back_at(booking)
        if due and now >= due and state is BookingState.ACTIVE:
            text = sentences([_which(booking), _("Nothing used it, so it was given back.")])
            cause = Cause(CauseKind.BOOKING_RETURNED, booking.id)
            return None, _News(booking, text, cause, Action.BOOKING_RETURNED)
        is_far = state is BookingState.UPCOMING and now < booking.start - self._cache.policy.warning
        if booking.told == {state} or (is_far and not was_broken):
            return booking, None
        text = sentences([_which(booking), self._what_of_it(booked, was_broken=was_broken)])
        action = Action.BOOKING_BROKEN if booked.missing else None
        news = _News(booking, text, Cause(CauseKind.BOOKING, booking.id, terms=state.value), action)
        # One that is mended long before its start is still to be reminded of.
        return replace(booking, told=frozenset(() if is_far else [state.value])), news

    def _what_of_it(self, booked: Booked, *, was_broken: bool) -> Text:
        if booked.missing:
            return ngettext(
                "{count} of its cards is out of service or taken, and no other is free. The hub "
                "keeps looking.",
                "{count} of its cards are out of service or taken, and no others are free. The hub "
                "keeps looking.",
                booked.missing,
            )
        if was_broken:
            return _("It has all its cards again.")
        if self.clock() < booked.booking.start:
            return _("It begins soon.")
        if due := self._given_back_at(booked.booking):
            return _(
                "It has begun. Unless it is used by {time}, it is given back.", time=moment(due)
            )
        return _("It has begun.")

    def _given_back_at(self, booking: Booking) -> datetime | None:
        """Nobody could have used it while the hub was down, or while it was broken."""
        patience = self._cache.policy.booking_unused
        if booking.is_used or patience is None:
            return None
        return max(filter(None, (booking.start, booking.mended, self._acting_since))) + patience

    def _is_in_use(self, booked: Booked) -> bool:
        """Work that went to another card of its model counts, since the hub chose that card."""
        ledger, model = self._cache.ledger, model_key(booked.booking.model)
        for each in ledger.workloads(booked.namespace):
            cards = set() if each.is_spare else cards_of(ledger, each, model)
            is_new = each.started is None or each.started >= booked.booking.start
            if cards and (is_new or cards & booked.cards):
                return True
        return False

    def _end_its_jobs(self, lab: Lab) -> Iterator[timedelta]:
        """Queue again the jobs whose booking has closed, and those that are late for its own."""
        ledger, now = self._cache.ledger, self.clock()
        for each in ledger.workloads(lab.namespace):
            if each.kind is Kind.JOB and each.booked_until and not each.is_leaving:
                if each.booked_until <= now and each.pod:
                    self._evictions.evict(each, BOOKING_ENDED, requeue=True)
                yield max(each.booked_until - now, _WHILE_EVICTING)
        for booked in self._cache.promises.of_lab(lab) if lab.bookings else ():
            latest = booked.booking.start + self._cache.policy.slow_start
            for node in {node for node, _id in booked.cards} if booked.is_open else ():
                for each in ledger.workloads_on(node):
                    is_lent = each.kind is Kind.JOB and each.pod and each.is_budgeted
                    is_there = each.assignment and each.assignment.card_keys & booked.cards
                    is_others = each.namespace != lab.namespace and self._is_in_a_lab(
                        each.namespace
                    )
                    end = sure_end(each, now)
                    if is_lent and is_there and is_others and end and now < end <= latest:
                        self._evictions.evict(each, CARD_BOOKED, requeue=True)
                        yield _WHILE_EVICTING

    def _is_in_a_lab(self, namespace: str) -> bool:
        return self._cache.labs.by_name.at(namespace) is not None

    def _times_ahead(self, lab: Lab) -> Iterator[timedelta]:
        now, policy = self.clock(), self._cache.policy
        for booking in lab.bookings:
            times = [booking.start - policy.warning, booking.start, booking.end]
            times += [booking.closes(policy.spare_grace), self._given_back_at(booking) or now]
            yield from (time - now for time in times if time > now)
            yield _POLL


def _which(booking: Booking) -> Text:
    return ngettext(
        "Your lab has booked {count} {model} from {time}.",
        "Your lab has booked {count} {model} cards from {time}.",
        booking.gpus,
        model=booking.model,
        time=moment(booking.start),
    )
