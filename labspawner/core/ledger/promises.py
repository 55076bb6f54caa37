"""The cards that are kept for guarantees and bookings, and to whom each is closed.

A promise is held on particular cards, and they change only when they have to. Admission keeps
others off them, so that nothing has to be solved again for a promise to stay kept.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from labspawner.core.ledger.calendar import Booked, Calendar
from labspawner.core.ledger.card_use import NEVER, CardUse, cards_in_service, cards_of
from labspawner.core.ledger.guarantees import Guarantee, in_proportion, keep_cards
from labspawner.core.ledger.ledger import Ledger
from labspawner.core.ledger.node_usage import NodeUsage
from labspawner.core.ledger.trading import trade_for
from labspawner.core.model.bookings import Booking
from labspawner.core.model.cards import model_key
from labspawner.core.model.hardware import CardKey, Needs
from labspawner.core.model.holdings import Workload
from labspawner.core.model.lab_table import LabTable
from labspawner.core.model.labs import Lab, LabState
from labspawner.core.model.policy import Policy

START_MARGIN = timedelta(minutes=1)
"""What work is allowed for starting, if it is to end before a booking."""
# Work that has not started yet ends later with every moment.
_STANDS_FOR = timedelta(seconds=30)
_LONG_AGO = datetime.min.replace(tzinfo=UTC)


class Promises:
    def __init__(self) -> None:
        self.now = _LONG_AGO
        self.guarantees: list[Guarantee] = []
        self.booked: dict[str, Booked] = {}
        """The bookings that have not ended, by id, the earliest first."""
        self.version = 0
        """Changes with the cards that are kept, and as a booking opens or closes."""
        self.lends = True
        """Whether a booked card is open to work that ends first."""
        self._empty: dict[str, dict[str, list[CardUse]]] = {}
        """The cards that can be traded, by the key of their model and by their node."""
        self._being_stored: list[tuple[Lab, Booking]] = []
        self._being_cancelled: set[str] = set()
        self._current_for = -1, _LONG_AGO

    def __bool__(self) -> bool:
        return bool(self.guarantees or self.booked)

    def update(self, policy: Policy, labs: LabTable, ledger: Ledger, now: datetime) -> None:
        """Follow the ledger, the labs and the clock."""
        self.now, (version, until) = now, self._current_for
        if ledger.left_out or (version == ledger.version and now < until):
            return
        before, booked_before = self._kept, self.booked
        self.booked = dict(self._bookings(policy, labs))
        asked = guarantees_by_model(policy)
        earlier = {(each.tenant, each.model): each for each in self.guarantees}
        self.guarantees = [
            earlier.get((each.tenant, each.model), each) for one in asked.values() for each in one
        ]
        self._empty = {}
        for model in {*asked, *(model_key(each.booking.model) for each in self.booked.values())}:
            self._keep_cards_of(model, policy, labs, ledger)
        if self._kept != before:
            self.version += 1
            ledger.version += 1
            self._wake_waiters(ledger, booked_before)
        times = [now + _STANDS_FOR]
        for booking in (each.booking for each in self.booked.values()):
            times += [booking.start, booking.closes(policy.spare_grace), booking.end]
        self._current_for = ledger.version, min(time for time in times if time > now)

    @contextmanager
    def storing(self, lab: Lab, booking: Booking) -> Iterator[None]:
        """Keep a new booking's cards while it is being written."""
        self._being_stored.append((lab, booking))
        self._current_for = -1, _LONG_AGO
        try:
            yield
        finally:
            self._being_stored.remove((lab, booking))
            self._current_for = -1, _LONG_AGO

    @contextmanager
    def cancelling(self, booking: Booking) -> Iterator[None]:
        """Let nothing start on a booking while it is being deleted."""
        self._being_cancelled.add(booking.id)
        self._current_for = -1, _LONG_AGO
        try:
            yield
        finally:
            self._being_cancelled.remove(booking.id)
            self._current_for = -1, _LONG_AGO

    def without_lending(self) -> "Promises":
        """The same with booked cards closed to all work, however short, as for a later start."""
        strict = copy(self)
        strict.lends = False
        return strict

    def cards_for(
        self, lab: Lab | None, time_limit: timedelta | None = None, until: datetime = NEVER
    ) -> tuple[frozenset[CardKey], frozenset[CardKey]]:
        """For work that starts now, the cards that are promised to it, and those that are closed.

        It ends at its time limit, and by `until` in any case.
        """
        own, closed = set[CardKey](), set[CardKey]()
        for guarantee in self.guarantees:
            (own if lab and lab.tenant == guarantee.tenant else closed).update(guarantee.cards)
        end = self.now + time_limit + START_MARGIN if time_limit and self.lends else NEVER
        for each in self.booked.values():
            if each.is_open and lab and each.lab == lab.name:
                own.update(each.cards)
            elif each.booking.start < min(end, until):
                closed.update(each.cards)
        return frozenset(own - closed), frozenset(closed)

    def traded(
        self, needs: Needs, own: frozenset[CardKey], closed: frozenset[CardKey], usage: NodeUsage
    ) -> tuple[frozenset[CardKey], frozenset[CardKey]]:
        """What `cards_for` gave, after a trade if no node has enough cards that are open."""
        if needs.gpu is None or needs.gpu.count == 1 or not self._empty:
            return own, closed
        if usage.assignment_for(replace(needs, scope=needs.scope._replace(closed=closed))) is None:
            for empty in self._empty.values():
                if trade := trade_for(needs, empty, own, closed, usage):
                    return own - trade.given, closed - trade.taken | trade.given
        return own, closed

    def of_lab(self, lab: Lab) -> list[Booked]:
        return [each for each in self.booked.values() if each.lab == lab.name]

    def next_on(self, workload: Workload) -> Booked | None:
        """The first booking that needs a workload's cards, other than its own lab's present one."""
        cards = workload.assignment.card_keys if workload.assignment else frozenset()
        for each in self.booked.values():
            is_its_own = each.namespace == workload.namespace and each.booking.start <= self.now
            if not is_its_own and not cards.isdisjoint(each.cards):
                return each
        return None

    def calendar(self, model: str, ledger: Ledger) -> Calendar:
        """`model` is a model's key."""
        return Calendar(
            cards_in_service(ledger, model),
            {card for each in self._guarantees_of(model) for card in each.cards},
            {id: one for id, one in self.booked.items() if model_key(one.booking.model) == model},
            ledger.node_usage,
            self.now,
        )

    @property
    def _kept(self) -> object:
        guaranteed = [(each.cards, each.clear, each.in_force) for each in self.guarantees]
        return guaranteed, {id: _terms(each) for id, each in self.booked.items()}

    def _guarantees_of(self, model: str) -> list[Guarantee]:
        return [each for each in self.guarantees if model_key(each.model) == model]

    def _bookings(self, policy: Policy, labs: LabTable) -> Iterator[tuple[str, Booked]]:
        stored = [
            (lab, booking)
            for lab in labs.with_bookings()
            if lab.state is not LabState.DELETING
            for booking in lab.bookings
        ]
        for lab, booking in sorted([*self._being_stored, *stored], key=lambda each: each[1].start):
            if self.now < booking.end:
                cards = (
                    self.booked[booking.id].cards if booking.id in self.booked else booking.cards
                )
                is_open = booking.start <= self.now < booking.closes(policy.spare_grace)
                is_open &= booking.id not in self._being_cancelled
                yield booking.id, Booked(booking, lab.name, lab.namespace, cards, is_open)

    def _keep_cards_of(self, model: str, policy: Policy, labs: LabTable, ledger: Ledger) -> None:
        """Bookings keep their cards, and take no guarantee's when they have to move."""
        calendar, guarantees = self.calendar(model, ledger), self._guarantees_of(model)
        calendar.hold(self._at_work(calendar.booked, policy, ledger))
        if guarantees:
            asked = {each.tenant: each.asked for each in guarantees}
            numbers = in_proportion(asked, len(calendar.cards), ledger.fleet.number_of(model))
            booked = {card for each in calendar.booked.values() for card in each.cards}
            chosen = keep_cards(
                [replace(each, in_force=numbers[each.tenant]) for each in guarantees],
                {tenant: labs.namespaces_of(tenant) for tenant in asked},
                [use for key, use in calendar.cards.items() if key not in booked],
                ledger.node_usage,
                self.now,
            )
            by_name = {(each.tenant, each.model): each for each in chosen}
            self.guarantees = [by_name.get((one.tenant, one.model), one) for one in self.guarantees]
            calendar.guaranteed = {card for each in chosen for card in each.cards}
        calendar.mend(policy.slow_start)
        self.booked.update(calendar.booked)
        # A tenant that is short would take the card that was given for another's.
        if guarantees and not any(each.short for each in self._guarantees_of(model)):
            self._empty[model] = calendar.empty_by_node()

    def _at_work(
        self, bookings: Mapping[str, Booked], policy: Policy, ledger: Ledger
    ) -> dict[str, set[CardKey]]:
        """For each booking that has begun, the cards of the work that runs on it."""
        found: dict[str, set[CardKey]] = {}
        for id, each in bookings.items():
            booking = each.booking
            if self.now < booking.start:
                break
            closes, model = booking.closes(policy.spare_grace), model_key(booking.model)
            cards = {
                card
                for workload in ledger.workloads(each.namespace)
                if workload.booked_until == closes
                for card in cards_of(ledger, workload, model)
            }
            found[id] = set(sorted(cards.difference(*found.values()))[: booking.gpus])
        return found

    def _wake_waiters(self, ledger: Ledger, before: Mapping[str, Booked]) -> None:
        if (journal := ledger.journal) is None:
            return
        journal.note_nodes()
        for id, each in {**before, **self.booked}.items():
            if _terms(before.get(id)) != _terms(self.booked.get(id)):
                journal.note_bookings(each.lab)


def guarantees_by_model(policy: Policy) -> dict[str, list[Guarantee]]:
    """The operator's guarantees, by the key of their model, with no cards yet."""
    asked: defaultdict[str, list[Guarantee]] = defaultdict(list)
    for tenant in policy.tenants.values():
        for model, number in tenant.guarantee.items():
            asked[model_key(model)].append(Guarantee(tenant.name, model, number))
    return asked


def _terms(booked: Booked | None) -> object:
    return booked and (booked.cards, booked.is_open, booked.missing)
