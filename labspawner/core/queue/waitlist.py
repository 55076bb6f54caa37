"""The waitlist, kept current by deciding again only the waiters that a change can affect.

Each waiter is decided by the one admission check, behind the reservations of those ahead of it:

1. A change wakes the heads of the classes that sleep on it, and those that keep room there.
2. Those that are awake are decided in the waitlist's order.
3. One that fits, finds something to keep or leaves its class wakes the next of that class.
4. A reservation that is made, moved or given up is itself a change, for those behind it.
"""

import heapq
from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import islice, product
from typing import TypeVar

from labspawner.core.admission.admit import decide_allowing_for_hooks
from labspawner.core.admission.decision import Decision
from labspawner.core.base.refusals import Kind
from labspawner.core.base.resources import NOTHING
from labspawner.core.base.text import _
from labspawner.core.ledger.journal import Journal
from labspawner.core.ledger.lines import Lines, Spot
from labspawner.core.ledger.node_fit import suits
from labspawner.core.ledger.node_usage import NodeUsage
from labspawner.core.ledger.reservations import Rank, Reservation, Reservations
from labspawner.core.ledger.snapshot import Snapshot
from labspawner.core.model.hardware import Assignment
from labspawner.core.model.holdings import Workload
from labspawner.core.model.labs import Lab
from labspawner.core.model.request import Key, Request
from labspawner.core.queue.classes import HARDWARE, ROOM, Classes, Topic, WaitClass, classes_of
from labspawner.core.queue.order import Deferral, Turn, Waiter, rank_of
from labspawner.core.queue.places import place_of, spots_of
from labspawner.core.queue.reserving import Claim, claim_for, could_matter
from labspawner.core.queue.summaries import ABOUT_TO_START

Member = TypeVar("Member")

_STARTING = Deferral(
    _("It is about to start, or its last run is being cleared away."), summary=ABOUT_TO_START
)


@dataclass(eq=False)
class _Entry:
    waiter: Waiter
    rank: Rank
    turn: Turn | None = None
    classes: set[WaitClass] = field(default_factory=set)
    keeps: list[Topic] = field(default_factory=list)
    """Where its reservation is."""
    spots: frozenset[Spot] = frozenset()


class Waitlist:
    """`on_change` is called whenever there may be something for `step` to do."""

    def __init__(self, snapshot: Snapshot, on_change: Callable[[], None] = lambda: None) -> None:
        self.version = 0
        """Changes with the waiters and with the ledger."""
        self.decisions = 0
        """Changes whenever what is kept or waited for may."""
        self.due: dict[Key, None] = {}
        """Those found ready or hopeless, until whoever acts on them takes them out of this."""
        self._ledger = snapshot.ledger
        self._reserved = Reservations(snapshot.ledger)
        self._lines = Lines()
        self._view = replace(snapshot, reserved=self._reserved, lines=self._lines)
        self._quiet_view = replace(self._view, tells_holders=False)
        self._on_change = on_change
        self._entries: dict[Key, _Entry] = {}
        self._order: list[Rank] = []
        self._groups: defaultdict[Topic, set[Key]] = defaultdict(set)
        """The waiters of each lab and of each person."""
        self._classes = Classes()
        self._keepers: defaultdict[Topic, set[Rank]] = defaultdict(set)
        self._awake: dict[Rank, set[str] | None] = {}
        """For one that only changes of room have woken, the nodes on which they were."""
        self._agenda: list[Rank] = []
        self._gpu_hours: Mapping[str, float] = {}
        self._to_rank_again: set[str] = set()
        """The users whose GPU-hours or spare jobs have changed since their waiters were ranked."""
        self._promised: Mapping[Key, Assignment | None] = {}
        self._card_kinds = set(snapshot.card_kinds)

    def __len__(self) -> int:
        return len(self._entries)

    @property
    def is_settled(self) -> bool:
        journal = self._ledger.journal
        return not (self._awake or self._to_rank_again) and (journal is None or journal.is_empty)

    def waiter(self, key: Key) -> Waiter | None:
        return self._entries[key].waiter if key in self._entries else None

    def has_waiters_in(self, lab: str) -> bool:
        return ("lab", lab) in self._groups

    def place(self, key: Key) -> int:
        """Its place in the whole waitlist."""
        return bisect_left(self._order, self._entries[key].rank) + 1

    def place_in_line(self, key: Key, explained: Decision) -> int:
        """Its place among those who wait for the same, given what `explain` says of it."""
        return place_of(self._view, self._lines, self._entries[key].rank, explained)

    def page(self, offset: int, limit: int) -> list[Waiter]:
        return [self._entries[rank[-1]].waiter for rank in self._order[offset : offset + limit]]

    def at_the_back(self, waiter: Waiter, now: datetime) -> Waiter:
        """The waiter as it would stand behind all of its priority who wait for room now."""
        others = (each.waiter for each in self._entries.values() if not each.waiter.deferral)
        users = {each.request.user for each in others}
        most = max((int(self._gpu_hours.get(each, 0)) for each in users), default=0)
        return replace(waiter, since=now, least_hours=most)

    def put(self, waiter: Waiter) -> None:
        """Add a waiter, or replace the one with its key."""
        request = waiter.request
        self.remove(request.key)
        if not self._entries:
            self._ledger.journal = Journal(self._on_change)
        entry = _Entry(waiter, rank_of(self._view, waiter, self._gpu_hours))
        self._entries[request.key] = entry
        insort(self._order, entry.rank)
        for group in _groups_of(request):
            self._groups[group].add(request.key)
        self._wake([entry.rank])
        self._changed()

    def remove(self, key: Key) -> None:
        if (entry := self._entries.pop(key, None)) is None:
            return
        del self._order[bisect_left(self._order, entry.rank)]
        for group in _groups_of(entry.waiter.request):
            _discard(self._groups, group, key)
        self._classes.leave(entry.rank, entry.classes)
        self._stand(entry, frozenset())
        self._keep(entry, None)
        # Its class may have been woken, or have had only its reservation.
        for each in entry.classes:
            self._wake(self._classes.next_in(each, entry.rank))
        self._awake.pop(entry.rank, None)
        self.due.pop(key, None)
        if not self._entries:
            self._ledger.journal = None
        self._changed()

    def lab_was_edited(self, name: str, earlier: Lab | None = None) -> None:
        """Wake those to whom it matters that a lab is no longer as `earlier`, or has gone."""
        lab, keys = self._view.labs.get(name), self._groups.get(("lab", name), set())
        if lab is None or earlier is None or _terms(lab) != _terms(earlier):
            self._put_again(keys)
            # What runs there may no longer count under the same tenant, or for its users.
            for tenant in self._view.policy.tenants:
                self._wake_topic(("tenant", tenant))
            if lab is None:
                for group in self._groups:
                    if group[0] == "person":
                        self._wake_topic(group)
        else:
            entries = [self._entries[key] for key in keys]
            for entry in entries:
                person = entry.waiter.request.person
                if lab.role_of(person) != earlier.role_of(person):
                    self.put(entry.waiter)
            if lab.budget != earlier.budget:
                self._wake_topic(("lab", name))
                self._wake(self._resized_by(lab, entries))
        if self._entries:
            self._changed()

    def _resized_by(self, lab: Lab, entries: list[_Entry]) -> Iterator[Rank]:
        """Those for whom a new budget changes what they ask for, or whether it can ever fit."""
        fresh: dict[Hashable, object] = {}
        for entry in entries:
            request, turn = entry.waiter.request, entry.turn
            if turn is None or turn.is_hopeless or turn.decision.plan is None:
                yield entry.rank
                continue
            alike = _asked(request), bool(lab.limit_for(request.person)), turn.decision.plan.demand
            if alike not in fresh:
                self._reserved.look_from(entry.rank)
                fresh[alike] = _sizes(decide_allowing_for_hooks(self._quiet_view, request))
            if fresh[alike] != _sizes(turn.decision):
                yield entry.rank

    def set_gpu_hours(self, gpu_hours: Mapping[str, float]) -> None:
        """Everyone's may change at once, so `step` moves one person's waiters at a time."""
        earlier, self._gpu_hours = self._gpu_hours, gpu_hours
        if gpu_hours is earlier:
            return
        for user in earlier.keys() | gpu_hours.keys():
            has_changed = int(earlier.get(user, 0)) != int(gpu_hours.get(user, 0))
            if has_changed and ("person", user) in self._groups:
                self._to_rank_again.add(user)
                self._changed()

    def set_promises(self, promised: Mapping[Key, Assignment | None]) -> None:
        """The room on which forecasts count is the room that their waiters keep."""
        earlier, self._promised = self._promised, promised
        for key in earlier.keys() | promised.keys():
            if key in self._entries and earlier.get(key) != promised.get(key):
                self._wake([self._entries[key].rank])

    def step(self, up_to: Rank | None = None) -> bool:
        """Decide the first waiter that is awake. False if there is none, as far as `up_to`."""
        self._read_journal()
        if self._rank_one_person_again():
            return True
        while self._agenda and (up_to is None or self._agenda[0] <= up_to):
            rank = heapq.heappop(self._agenda)
            if rank not in self._awake:
                continue
            entry, nodes = self._entries[rank[-1]], self._awake.pop(rank)
            self._reserved.look_from(rank)
            if nodes is None or self._could_matter(entry, nodes):
                self._decide(entry)
                return True
            if ROOM in entry.keeps:
                # It is content with what it keeps, but the next of its class may want that room.
                for each, node in product(entry.classes, nodes):
                    if each.topic == ROOM:
                        self._wake(self._classes.next_in(each, rank), node)
        return False

    def settle(self, up_to: Rank | None = None) -> None:
        while self.step(up_to):
            pass

    def turn(self, key: Key) -> Turn | None:
        """Whether it is ready is current. If it is not, its reasons may be older."""
        if key not in self._entries:
            return None
        entry = self._in_its_place(key)
        self.settle(entry.rank)
        return entry.turn

    def turns(self) -> list[Turn]:
        """The latest turn of each, in the present order."""
        return [turn for rank in self._order if (turn := self._entries[rank[-1]].turn)]

    def ready(self) -> list[Turn]:
        turns = (self._entries[rank[-1]].turn for rank in sorted(self._keepers.get(ROOM, ())))
        return [turn for turn in turns if turn and turn.is_ready]

    def explain(self, key: Key) -> Decision:
        """A waiter's decision as of now, with who holds what it lacks."""
        entry = self._in_its_place(key)
        return decide_allowing_for_hooks(self._view_from(entry.rank), entry.waiter.request)

    def situation(self, key: Key) -> Hashable:
        """A value that is equal for waiters for which `explain` would say the same."""
        entry = self._entries[key]
        request = entry.waiter.request
        return request.person, _asked(request), self._reserved.number_ahead_of(entry.rank)

    def kept_ahead_of(self, rank: Rank | None) -> NodeUsage:
        """The nodes with what is kept there, as last decided. With None, for anyone at all."""
        self._reserved.look_from(rank)
        return self._reserved.node_usage

    def behind_everyone(self) -> Snapshot:
        """The cluster with all that is kept, as last decided, until the waitlist is next asked."""
        self._reserved.look_from(None)
        return self._view

    def rank_for(self, request: Request) -> Rank | None:
        """Its place, which is only for what it waits with. None if it is behind everyone."""
        turn = self.turn(request.key)
        is_as_it_waits = turn and (turn.waiter.request.options, turn.waiter.request.is_spare) == (
            request.options,
            request.is_spare,
        )
        return turn.rank if turn and is_as_it_waits and not turn.deferral else None

    def view_for(self, request: Request) -> Snapshot:
        """The cluster behind those ahead of a request, until the waitlist is next asked."""
        if rank := self.rank_for(request):
            return self._view_from(rank)
        turn = self.turn(request.key)
        if turn is None or turn.reservation is None:
            return self._view_from(None)
        # It is not behind itself. What it gives up here is decided again at the next step.
        self.settle()
        self._keep(self._entries[request.key], None)
        self._wake([turn.rank])
        self._on_change()
        self._reserved.look_from(None)
        return self._view

    @contextmanager
    def supposing_freed(
        self, workloads: Collection[Workload], asker: Key, most: int | None = None
    ) -> Iterator[None]:
        """Within `view_for`, let those ahead keep what they could start on if these were gone.

        Their own reservations may be elsewhere, but they would be the first to take this room.
        With `most`, only so many of them are decided.
        """
        reserved, viewpoint = self._reserved, self._reserved.viewpoint
        earlier: dict[Rank, Reservation | None] = {}
        try:
            with self._ledger.without(each.id for each in workloads):
                for rank in islice(self._interested_in(workloads), most):
                    if rank[-1] != asker and (taken := self._would_start_on(rank)):
                        earlier[rank] = reserved.get(rank)
                        reserved.remove(rank)
                        reserved.add(rank, taken)
            reserved.look_from(viewpoint)
            yield
        finally:
            for rank, reservation in earlier.items():
                reserved.remove(rank)
                if reservation:
                    reserved.add(rank, reservation)

    def _interested_in(self, freed: Collection[Workload]) -> Iterator[Rank]:
        """In order, the waiters that what these held could help."""
        nodes = {each.assignment.node for each in freed if each.assignment}
        at_a_limit, for_room = set[Rank](), set[Rank]()
        for topic in {topic for each in freed for topic in self._topics_of(each)}:
            ranks = for_room if topic == ROOM else at_a_limit
            ranks.update(self._classes.heads(topic, None), self._keepers.get(topic, ()))
        for rank in sorted(at_a_limit | for_room):
            if rank in at_a_limit or self._could_use(rank, nodes):
                yield rank

    def _could_use(self, rank: Rank, nodes: set[str]) -> bool:
        turn, fleet = self._entries[rank[-1]].turn, self._ledger.fleet
        tried = (turn.decision.tried or [turn.decision]) if turn else []
        return any(
            suits(node, each.plan.workload.needs)
            for node in filter(None, map(fleet.named, nodes))
            for each in tried
            if each.plan
        )

    def _would_start_on(self, rank: Rank) -> Reservation | None:
        """What a waiter that is not ready would take, if it fits the ledger as that is now."""
        turn = self._entries[rank[-1]].turn
        if turn is None or turn.deferral or turn.is_ready or turn.waiter.request.is_spare:
            return None
        view, request = self._quiet_view, turn.waiter.request
        self._reserved.look_from(rank)
        decision = decide_allowing_for_hooks(view, request)
        if decision.reasons:
            return None
        return claim_for(view, decision, request.person, None).reservation

    def _in_its_place(self, key: Key) -> _Entry:
        self._read_journal()
        while self._rank_one_person_again():
            pass
        return self._entries[key]

    def _rank_one_person_again(self) -> bool:
        if not self._to_rank_again:
            return False
        keys = self._groups.get(("person", self._to_rank_again.pop()), ())
        sleepers: set[WaitClass] = set()
        for entry in [self._entries[key] for key in keys]:
            if (rank := rank_of(self._view, entry.waiter, self._gpu_hours)) == entry.rank:
                continue
            is_asleep = entry.rank not in self._awake and not (entry.keeps or entry.spots)
            if entry.waiter.request.is_spare and is_asleep and entry.classes:
                self._move(entry, rank)
                sleepers |= entry.classes
            else:
                self.put(entry.waiter)
        for each in sleepers:
            self._wake(self._classes.next_in(each, None))
        return True

    def _move(self, entry: _Entry, rank: Rank) -> None:
        """A user's spare jobs all move whenever one starts or ends, which decides none of them."""
        assert entry.turn is not None
        del self._order[bisect_left(self._order, entry.rank)]
        self._classes.leave(entry.rank, entry.classes)
        entry.rank, entry.turn = rank, replace(entry.turn, rank=rank)
        insort(self._order, rank)
        self._classes.join(rank, entry.classes)
        self._changed()

    def _view_from(self, rank: Rank | None) -> Snapshot:
        self.settle(rank)
        self._reserved.look_from(rank)
        return self._view

    def _could_matter(self, entry: _Entry, nodes: set[str]) -> bool:
        if entry.turn is None:
            return True
        is_promised = self._promise(entry.waiter.request.key) is not None
        return could_matter(self._view, entry.turn, nodes, is_promised=is_promised)

    def _decide(self, entry: _Entry) -> None:
        view, rank, request = self._quiet_view, entry.rank, entry.waiter.request
        decision = decide_allowing_for_hooks(view, request)
        deferral = _STARTING if self._has_a_pod(request) else entry.waiter.deferral
        claim, classes = Claim(), set[WaitClass]()
        if not deferral:
            claim = claim_for(view, decision, request.person, self._promise(request.key))
            classes = classes_of(view, request, decision, is_unaffordable=claim.is_unaffordable)
        elif decision.reasons:
            classes = {WaitClass(HARDWARE, request.key)}

        for each in entry.classes:
            if claim.takes_something or (each.is_stopped and each not in classes):
                self._wake(self._classes.next_in(each, rank))
        self._classes.leave(rank, entry.classes - classes)
        self._classes.join(rank, classes - entry.classes)
        entry.classes = classes
        self._stand(entry, frozenset() if deferral else spots_of(view, decision))

        # A head keeps room even when none is free, so that newcomers hear who comes first.
        is_head = any(
            each.is_stopped and each.topic[0] != "volumes" and self._classes.is_head(rank, each)
            for each in classes
        )
        reservation = claim.reservation if claim.takes_something or is_head else None
        self._keep(entry, reservation)
        entry.turn = Turn(
            entry.waiter, rank, decision, deferral, reservation, claim.is_unaffordable
        )
        if entry.turn.is_ready or entry.turn.is_hopeless:
            self.due[request.key] = None
            self._on_change()

    def _stand(self, entry: _Entry, spots: frozenset[Spot]) -> None:
        if spots != entry.spots:
            self._lines.leave(entry.rank, entry.spots - spots)
            self._lines.join(entry.rank, spots - entry.spots)
            entry.spots = spots
            self.decisions += 1

    def _promise(self, key: Key) -> Assignment | None:
        promised = self._promised.get(key)
        return promised if promised and self._ledger.fleet.named(promised.node) else None

    def _has_a_pod(self, request: Request) -> bool:
        others = self._ledger.workloads_of(request.user)
        lab = self._view.labs.get(request.options.lab or "")
        itself = request.kind, lab and lab.namespace, request.name
        return any((each.kind, each.namespace, each.name) == itself for each in others)

    def _keep(self, entry: _Entry, reservation: Reservation | None) -> None:
        """Replace its reservation, and wake those behind it to whom that matters."""
        rank, earlier = entry.rank, self._reserved.get(entry.rank)
        if reservation == earlier:
            return
        self.decisions += 1
        self._reserved.remove(rank)
        for topic in entry.keeps:
            _discard(self._keepers, topic, rank)
            self._wake_topic(topic, rank, _node_of(earlier.workload) if earlier else None)
        entry.keeps = []
        if reservation:
            self._reserved.add(rank, reservation)
            entry.keeps = self._topics_of(reservation.workload)
            for topic in entry.keeps:
                self._wake_keepers(topic, rank, _node_of(reservation.workload))
                self._keepers[topic].add(rank)

    def _read_journal(self) -> None:
        journal = self._ledger.journal
        if journal is None or journal.is_empty:
            return
        self._ledger.journal = Journal(self._on_change)
        self.version += 1
        topics: set[Topic] = set()
        for before, after in journal.workloads.values():
            topics.update(self._topics_of_change(before, after))
            if (either := before or after) and either.is_spare and either.user:
                self._to_rank_again.add(either.user)
        for name in journal.bookings:
            self._put_again(self._groups.get(("lab", name), ()))
        for lab in filter(None, map(self._view.labs.at, journal.volumes)):
            topics.update([("volumes", lab.name), ("tenant", lab.tenant)])
        if journal.has_node_changes:
            topics.update([ROOM, HARDWARE])
            earlier, self._card_kinds = self._card_kinds, set(self._view.card_kinds)
            if self._card_kinds != earlier:
                self._wake(self._order)
        for topic in topics:
            self._wake_topic(topic)

    def _topics_of_change(self, before: Workload | None, after: Workload | None) -> list[Topic]:
        """The limits that a change touches. Those who wait for its node are woken here."""
        if before and after and _holding(before) == _holding(after):
            return []
        if before and before.assignment:
            self._wake_topic(ROOM, node=before.assignment.node)
        if after and after.assignment:
            # Room that is taken helps nobody, but may be what another was counting on.
            self._wake_keepers(ROOM, node=after.assignment.node)
            if after.assignment.cards and self._view.promises:
                # Unless it is a promised card, beside which less is then kept.
                self._wake_topic(ROOM, node=after.assignment.node)
        topics = []
        for workload in filter(None, (before, after)):
            topics += self._topics_of(workload)
            if lab := self._view.labs.at(workload.namespace):
                owner = workload.user if workload.kind is Kind.NOTEBOOK else lab.name
                if itself := self._entries.get((workload.kind, owner or "", workload.name)):
                    self._wake([itself.rank])
        return [topic for topic in topics if topic != ROOM]

    def _topics_of(self, workload: Workload) -> list[Topic]:
        """The limits that a workload draws on."""
        topics = [ROOM] if workload.assignment else []
        if workload.user:
            topics.append(("person", workload.user))
        lost = (lab for lab in self._view.lost_labs.values() if lab.namespace == workload.namespace)
        if lab := self._view.labs.at(workload.namespace) or next(lost, None):
            topics.append(("lab", lab.name))
            if self._view.policy.tenant(lab.tenant).limit:
                topics.append(("tenant", lab.tenant))
        return topics

    def _wake_topic(
        self, topic: Topic, behind: Rank | None = None, node: str | None = None
    ) -> None:
        self._wake(self._classes.heads(topic, behind), node if topic == ROOM else None)
        self._wake_keepers(topic, behind, node)

    def _wake_keepers(
        self, topic: Topic, behind: Rank | None = None, node: str | None = None
    ) -> None:
        keepers = (rank for rank in self._keepers.get(topic, ()) if behind is None or rank > behind)
        self._wake(keepers, node if topic == ROOM else None)

    def _wake(self, ranks: Iterable[Rank], node: str | None = None) -> None:
        """With a `node`, all that has changed for them is the room there."""
        for rank in ranks:
            if rank not in self._awake:
                self._awake[rank] = set()
                heapq.heappush(self._agenda, rank)
            if node is None:
                self._awake[rank] = None
            elif (nodes := self._awake[rank]) is not None:
                nodes.add(node)

    def _put_again(self, keys: Collection[Key]) -> None:
        for key in list(keys):
            self.put(self._entries[key].waiter)

    def _changed(self) -> None:
        self.version += 1
        self._on_change()


def _groups_of(request: Request) -> list[Topic]:
    return [("lab", request.options.lab or ""), ("person", request.user)]


def _asked(request: Request) -> Hashable:
    terms = request.is_spare, request.time_limit
    return request.options.model_dump_json(), request.template, request.kind, request.home, terms


def _sizes(decision: Decision) -> object:
    """What was tried for a request, and whether each could ever fit."""
    return [
        (
            each.plan and (each.plan.demand, each.plan.workload.needs),
            all(reason.retryable for reason in each.reasons),
        )
        for each in decision.tried or [decision]
    ]


def _terms(lab: Lab) -> object:
    """The part of a lab whose change matters to all who wait there."""
    rest = replace(lab, size=None, budget=NOTHING, boost=None, ends=None, end_is_fixed=False)
    priority = lab.boost.priority if lab.boost else 0
    return replace(rest, members=(), users={}, groups={}, invitations=()), priority


def _node_of(workload: Workload) -> str | None:
    return workload.assignment.node if workload.assignment else None


def _holding(workload: Workload) -> object:
    """The part of a workload that decisions depend on."""
    return workload.demand, workload.needs, workload.assignment, workload.scheduled, workload.user


def _discard(index: dict[Topic, set[Member]], topic: Topic, member: Member) -> None:
    index[topic].remove(member)
    if not index[topic]:
        del index[topic]
