"""What must hold for guarantees and bookings, judged from Kubernetes' own record."""

from collections import defaultdict

from tests.chaos.observer import (
    IN_FLIGHT_SECONDS,
    booked_until,
    bookings_of,
    cards_of,
    clock,
    held_by,
    is_leaving,
    is_spare,
    lab_of,
)
from tests.chaos.trash_checker import OBEYED_SECONDS

CARDS = 6
GUARANTEE = 1
"""The cards that are kept for each tenant."""
UNUSED_SECONDS = 15
"""After these, a booking that nothing has used is given back."""


def wrongs_to_promises(history, journal, tenants):
    yield from _lost_bookings(history, journal)
    record = _Record(journal, tenants)
    for change in history:
        if change.kind == "lab":
            yield from record.see_lab(change)
        elif change.kind == "pod":
            yield from record.see_pod(change)


def _lost_bookings(history, journal):
    stored, ever = defaultdict(set), set()
    for change in (each for each in history if each.kind == "lab"):
        lab, now = change.item["metadata"]["name"], change.time
        earlier, stored[lab] = stored[lab], set() if change.is_gone else bookings_of(change.item)
        left = {each.id for each in stored[lab]}
        ever |= left
        for booking in (each for each in earlier if each.id not in left):
            is_unused = not booking.is_used and now >= booking.start + UNUSED_SECONDS
            reasons = {
                "ended": now >= booking.end,
                "cancelled": journal.has(("booking", booking.id), 0, now),
                "with its lab": journal.has(("lab", lab), now - OBEYED_SECONDS, now),
                "given back": is_unused,
            }
            if reason := next(filter(reasons.get, reasons), None):
                journal.count("Bookings", reason)
            else:
                yield f"The booking {booking.id} of {lab} was lost at {clock(change)}"
    for lab, id in journal.booked:
        if id not in ever:
            yield f"The booking {id} of {lab} was lost: it was accepted, and never stored"


class _Record:
    """The labs, bookings and pods of a moment."""

    def __init__(self, journal, tenants):
        self._journal, self._tenants = journal, tenants
        self._tenant_of, self._bookings, self._stored_at = {}, {}, {}
        self._born, self._placed = {}, {}

    def see_lab(self, change):
        lab = change.item["metadata"]["name"]
        self._tenant_of[lab] = change.item["spec"]["tenant"]
        self._bookings[lab] = set() if change.is_gone else bookings_of(change.item)
        for booking in self._bookings[lab]:
            if booking.id not in self._stored_at:
                self._stored_at[booking.id] = change.time
                self._journal.count("Checked", "bookings")
                for text in self._promised_twice(booking, change.time):
                    yield f"A card was promised twice at {clock(change)}: {text}"

    def see_pod(self, change):
        pod, uid = change.item, change.item["metadata"]["uid"]
        name = f"{pod['metadata']['name']} of {lab_of(pod)}"
        if uid not in self._born:
            self._born[uid] = change.time
            if booked_until(pod) and not self._has_its_booking(pod, change.time):
                yield f"{name} ran beyond the budget at {clock(change)}, on no open booking"
        if change.is_gone or is_leaving(pod) or is_spare(pod) or not held_by(pod):
            self._placed.pop(uid, None)
        elif uid not in self._placed and cards_of(pod):
            self._journal.count("Checked", "cards against promises")
            # What was admitted while a node was away was held to smaller promises.
            if not self._journal.has("node", self._born[uid] - IN_FLIGHT_SECONDS, change.time):
                for text in (*self._takes_guaranteed(pod), *self._takes_booked(pod, change.time)):
                    yield f"{name} took {text} at {clock(change)}"
            self._placed[uid] = pod

    def _all_bookings(self):
        return [(lab, each) for lab, theirs in self._bookings.items() for each in theirs]

    def _is_where_it_was_put(self, booking, now):
        """The hub moves a booking off a lost node, and stores that only once it is whole."""
        return not self._journal.has("node", self._stored_at.get(booking.id, now), now)

    def _promised_twice(self, new, now):
        beside = [
            each
            for _lab, each in self._all_bookings()
            if max(each.start, new.start, now) < min(each.end, new.end)
        ]
        for time in {max(each.start, new.start) for each in beside}:
            booked = sum(each.gpus for each in beside if each.start <= time < each.end)
            if booked + GUARANTEE * len(self._tenants) > CARDS:
                yield f"with {new.id}, {booked} of {CARDS} are booked beside the guarantees"
        for each in beside:
            if (
                each.id != new.id
                and each.cards & new.cards
                and self._is_where_it_was_put(each, now)
            ):
                yield f"{new.id} and {each.id} share {sorted(each.cards & new.cards)}"

    def _has_its_booking(self, pod, now):
        self._journal.count("Checked", "pods on a booking")
        closes = booked_until(pod)
        return now < closes + IN_FLIGHT_SECONDS and any(
            each.start <= now and closes <= each.end for each in self._bookings[lab_of(pod)]
        )

    def _cards_of(self, is_wanted):
        return set().union(*(cards_of(pod) for pod in self._placed.values() if is_wanted(pod)))

    def _takes_guaranteed(self, pod):
        """Only a card that had none of the others' work on it can be one too many."""
        tenant, cards = self._tenant_of[lab_of(pod)], cards_of(pod)
        its_tenants = self._cards_of(lambda each: self._tenant_of[lab_of(each)] == tenant)
        if booked_until(pod) or len(its_tenants | cards) <= GUARANTEE:
            return
        for other in set(self._tenants) - {tenant}:
            taken = self._cards_of(lambda each, other=other: self._tenant_of[lab_of(each)] != other)
            if not cards <= taken and CARDS - len(taken | cards) < GUARANTEE:
                yield f"a card that is guaranteed to {other}"

    def _takes_booked(self, pod, now):
        lab, cards, born = lab_of(pod), cards_of(pod), self._born[pod["metadata"]["uid"]]
        for whose, each in self._all_bookings():
            is_open = each.start <= born and now < each.end
            is_in_place = self._is_where_it_was_put(each, now)
            if whose != lab and is_open and is_in_place and cards & each.cards:
                yield f"a card that {whose} has booked"
        if booked_until(pod):
            cards |= self._cards_of(lambda it: lab_of(it) == lab and now < (booked_until(it) or 0))
            most = sum(each.gpus for each in self._bookings[lab] if each.start <= now)
            if now < booked_until(pod) and len(cards) > most:
                yield f"its lab to {len(cards)} cards on bookings of {most}"
