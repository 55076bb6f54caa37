"""Which cards of one model are booked when, and which could still be."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Set
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import cached_property
from itertools import islice

from labspawner.core.ledger.card_use import NEVER, CardUse
from labspawner.core.ledger.node_fit import kept_beside_a_card
from labspawner.core.ledger.node_usage import NodeUsage
from labspawner.core.model.bookings import Booking, BookingState
from labspawner.core.model.hardware import CardKey, Node
from labspawner.core.model.leases import sure_end


@dataclass(frozen=True)
class Booked:
    """A booking with the cards that are kept for it now."""

    booking: Booking
    lab: str
    namespace: str
    cards: frozenset[CardKey]
    is_open: bool = False
    """Whether work can start on it."""
    missing: int = 0
    """How many of its cards it will not get, as things stand."""
    at_work: frozenset[CardKey] = frozenset()
    """Those of its cards that have work which runs on it."""

    def state(self, now: datetime) -> BookingState:
        if self.missing:
            return BookingState.BROKEN
        return BookingState.UPCOMING if now < self.booking.start else BookingState.ACTIVE

    @property
    def nodes(self) -> int:
        """On how many nodes its cards are. One notebook or job can use only those of one."""
        return len({node for node, _id in self.cards})


@dataclass
class Calendar:
    cards: Mapping[CardKey, CardUse]
    guaranteed: Set[CardKey]
    booked: dict[str, Booked]
    """By the booking's id, the earliest first."""
    usage: NodeUsage
    now: datetime
    awaited: Mapping[CardKey, datetime] = field(default_factory=dict)
    """The cards on which waiters were promised a start, with when those will have ended."""

    @cached_property
    def clear_at(self) -> dict[CardKey, datetime]:
        """When each card is sure to have nothing on it but spare jobs."""
        return {
            key: max(use.clear_at(self.now), self.awaited.get(key, self.now))
            for key, use in self.cards.items()
        }

    def free(self, start: datetime, end: datetime) -> list[CardUse]:
        """The cards that can be promised for a period."""
        taken = set(self.guaranteed).union(
            *(each.cards for each in self.booked.values() if each.booking.overlaps(start, end))
        )
        start = max(start, self.now)
        by_node: defaultdict[str, list[CardUse]] = defaultdict(list)
        for key, use in self.cards.items():
            if key not in taken and self.clear_at[key] <= start:
                by_node[use.node.name].append(use)
        # A card with any booking ahead is closed to work without a time limit, so few get one.
        booked = self._all_booked
        # Each promised card has CPU and memory kept beside it, unless it is full by then.
        promised = Counter(
            key[0]
            for key in (booked | self.guaranteed) & self.cards.keys()
            if self.clear_at[key] <= start or not self.cards[key].is_full
        )
        for name, there in by_node.items():
            there.sort(key=lambda use: (use.key not in booked, not use.work))
            more = self._usable(there[0].node, start) - promised[name]
            del there[0 if more < 0 else more + sum(use.key in booked for use in there) :]
        return [use for there in by_node.values() for use in there]

    def choose(
        self, number: int, start: datetime, end: datetime, beside: Collection[CardKey] = ()
    ) -> list[CardKey]:
        """Up to so many free cards, on as few nodes as can be, and first on those of `beside`."""
        by_node: defaultdict[str, list[CardUse]] = defaultdict(list)
        for use in self.free(start, end):
            by_node[use.node.name].append(use)
        near, booked = {node for node, _id in beside}, self._all_booked

        def rank(node: str) -> tuple[bool, int, int, int]:
            best = by_node[node][:number]
            packed = sum(2 * (use.key in booked) + bool(use.work) for use in best)
            return node not in near, -len(best), -packed, len(by_node[node])

        return [use.key for node in sorted(by_node, key=rank) for use in by_node[node]][:number]

    def empty_by_node(self) -> dict[str, list[CardUse]]:
        """The cards that have no work, and no booking at any time."""
        by_node: dict[str, list[CardUse]] = {}
        booked = self._all_booked
        for key, use in self.cards.items():
            if not use.work and key not in booked:
                by_node.setdefault(use.node.name, []).append(use)
        return by_node

    def changes(self) -> list[datetime]:
        """From now on, the times at which the number of free cards can change."""
        times = {self.now, *self.clear_at.values()}
        for node in {use.node.name for use in self.cards.values()}:
            times.update(
                sure_end(each, self.now) or NEVER for each in self.usage.workloads_on(node)
            )
        for each in self.booked.values():
            times.update((each.booking.start, each.booking.end))
        return sorted(time for time in times if self.now <= time < NEVER)

    def hold(self, at_work: Mapping[str, Set[CardKey]]) -> None:
        """Leave each booking those of its cards that are in service, and no earlier booking's.

        `at_work` has the cards that run a booking's work. They are its own wherever they are, or it
        could be used twice. A device plugin's cards are also numbered anew at a restart.
        """
        busy_until = {card: self.booked[id].booking.end for id in at_work for card in at_work[id]}
        for id, each in self.booked.items():
            booking, working = each.booking, frozenset(at_work.get(id, ()))
            others = (
                card
                for card in sorted(each.cards - working)
                if card in self.cards and busy_until.get(card, booking.start) <= booking.start
            )
            cards = working.union(islice(others, booking.gpus - len(working)))
            busy_until.update(dict.fromkeys(cards, booking.end))
            if working or cards != each.cards:
                self.booked[id] = replace(each, cards=cards, at_work=working)

    def mend(self, overrun: timedelta) -> None:
        """Move bookings off cards that have gone or will not be clear, as far as others are free.

        Work that is late by at most `overrun`, for a slow start, does not break a booking.
        """
        for id, each in self.booked.items():
            booking, late = each.booking, dict(self._late(each))
            cards = sorted(each.cards - late.keys())
            if lacking := booking.gpus - len(cards):
                cards += self.choose(lacking, booking.start, booking.end, booking.cards)
                cards = [*cards, *sorted(late, key=late.__getitem__)][: booking.gpus]
                kept = sum(late.get(card, timedelta()) <= overrun for card in cards)
                each = replace(each, cards=frozenset(cards), missing=booking.gpus - kept)
                self.booked[id] = each
            # It can move off these only when their work has ended, but its lab should know now.
            if closed := len(each.at_work - self.cards.keys()):
                missing = max(0, closed - len(self.free(booking.start, booking.end)))
                self.booked[id] = replace(each, missing=each.missing + missing)

    def _late(self, booked: Booked) -> Iterator[tuple[CardKey, timedelta]]:
        """Its cards that will not be clear in time, each with by how much."""
        start = max(booked.booking.start, self.now)
        own = booked.namespace if start == self.now else None
        for card in sorted(booked.cards - booked.at_work):
            if (clear := self.cards[card].clear_at(self.now, but_for=own)) > start:
                yield card, clear - start

    @property
    def _all_booked(self) -> set[CardKey]:
        return {card for each in self.booked.values() for card in each.cards}

    def _usable(self, node: Node, start: datetime) -> int:
        """For how many cards a node is sure to have CPU and memory by then."""
        staying = [
            each.needs
            for each in self.usage.workloads_on(node.name)
            if not each.is_spare and (sure_end(each, self.now) or NEVER) > start
            if each.needs.constraints.priority >= 0
        ]
        cpu, memory = kept_beside_a_card(node)
        cpus = (node.cpu - sum(each.cpu for each in staying)) // (cpu or 1)
        memories = (node.memory - sum(each.memory for each in staying)) // (memory or 1)
        return max(0, min(cpus, memories))
