"""The latest start that leases and time limits guarantee each waiter, and who must end for it.

The waitlist is played through in its order, on a copy of the ledger. Each waiter takes the soonest
room that is sure to come, and then holds it for as long as it could run. A lease counts as an end
only for a waiter that would end it: never for its holder's own, or for one at a personal limit.
Nothing is promised if an entry ahead, which waits for a time, its hours or another job, could ask
for the same room first. An entry that needs the room of its own user's lease is such a rival too:
it keeps nothing in the play, so that those behind it end that lease.

For example, the only card is held by a job whose time limit is at 14:00. Ana waits with a job of
two hours, then Ben. Ana starts by 14:00, and Ben by 16:00. Had Ana's job no time limit, or were it
waiting until 13:00, Ben would be promised nothing.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Generator, Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from enum import Enum, auto
from typing import TypeVar

from labspawner.core.admission.admit import decide_allowing_for_hooks
from labspawner.core.admission.decision import Decision
from labspawner.core.base.refusals import Code, Shortage
from labspawner.core.base.resources import Resource
from labspawner.core.ledger.reservations import Reservations
from labspawner.core.ledger.snapshot import Snapshot
from labspawner.core.model.cards import model_key
from labspawner.core.model.hardware import Assignment
from labspawner.core.model.holdings import Workload
from labspawner.core.model.leases import latest_end, limit_end, longest_run
from labspawner.core.model.policy import Limit
from labspawner.core.model.request import Key, Plan, Request
from labspawner.core.queue.order import Turn
from labspawner.core.queue.waitlist import Waitlist

# Each takes a dozen checks. Those behind get their forecast as they move up.
_MOST_IN_A_LINE = 12
# Tries that promise nothing count against their user alone, so that they hide nobody else.
_MOST_MISSES_IN_A_LINE = 2
_MOST_MISSES_EACH = 6

Result = TypeVar("Result")
Steps = Generator[None, None, Result]
"""Work that yields after each check, so that it never holds up the hub for longer than one."""


@dataclass(frozen=True)
class Outlook:
    latest_start: datetime | None
    """None if an entry ahead could still take the room."""
    in_the_way: frozenset[str]
    """The ids of the workloads whose leases have to end."""
    assignment: Assignment | None
    counts_on: frozenset[str] = frozenset()
    """The ids of all the workloads that have to end for its start, running or ahead of it."""


@dataclass(frozen=True)
class _Running:
    workload: Workload
    end: datetime
    """By its lease or its time limit, whichever is first."""
    limit_end: datetime | None


class _Prospect(Enum):
    """What came of looking for one waiter's room."""

    FORESEEN = auto()
    NO_ROOM = auto()
    BEHIND_A_LEASE = auto()
    """It needs the room of a lease that only another waiter can end."""
    UNTRIED = auto()


def forecast(snapshot: Snapshot, waitlist: Waitlist, now: datetime) -> dict[Key, Outlook]:
    """The whole forecast at once. An entry that is absent has no guarantee."""
    waitlist.settle()
    play = Forecast(snapshot, waitlist, now)
    while play.step():
        pass
    return play.outlooks


class Forecast:
    """One play of a settled waitlist as it is now, in steps between which the hub can go on."""

    def __init__(self, snapshot: Snapshot, waitlist: Waitlist, now: datetime) -> None:
        self.outlooks: dict[Key, Outlook] = {}
        self._now = now
        self._running = {
            each.id: _Running(each, end, limit_end(each))
            for each in snapshot.ledger.all_workloads
            if (end := latest_end(snapshot.policy, each, now)) and snapshot.labs.at(each.namespace)
            if not each.is_spare
        }
        ready = [turn for turn in waitlist.ready() if not turn.waiter.request.is_spare]
        self._steps: Iterator[None] = iter(())
        self._to_make_room = timedelta()
        """What each start is promised later by, since a spare job may be using its room."""
        if self._running or any(self._longest_run(snapshot, turn) for turn in ready):
            ledger = snapshot.ledger.copy()
            self._reserved = Reservations(ledger)
            self._future = replace(
                snapshot,
                ledger=ledger,
                reserved=self._reserved,
                tells_holders=False,
                promises=snapshot.promises.without_lending(),
            )
            turns = waitlist.turns()
            others = [turn for turn in turns if not turn.waiter.request.is_spare]
            if len(others) < len(turns) or ledger.node_usage.spare_jobs:
                self._to_make_room = snapshot.policy.spare_grace
            self._steps = self._play(ready, others)
        self._ahead: dict[str, Plan] = {}
        self._cleared: dict[str, tuple[Workload, datetime]] = {}
        self._rivals: dict[Hashable, tuple[Plan, datetime]] = {}
        """Entries ahead whose start is not known, each with the earliest that it could be."""
        self._unended: list[tuple[Plan, list[Workload]]] = []
        """Entries ahead, each with the leases that it waits behind and cannot end."""
        self._foreseen = Counter[Hashable]()
        """How many in each line have their room."""
        self._misses: defaultdict[str, dict[tuple[Hashable, Hashable], _Prospect]] = defaultdict(
            dict
        )
        """Each user's tries that came to nothing, by line and by what was asked."""

    def step(self) -> bool:
        """Make one more check. False when the forecast is complete."""
        return next(self._steps, False) is None

    def _play(self, ready: list[Turn], turns: Iterable[Turn]) -> Iterator[None]:
        for turn in ready:
            assert turn.decision.plan is not None
            self._promise(turn, turn.decision.plan, [], self._now, is_sure=True)
            yield
        for number, turn in enumerate(turns, 1):
            if number % 200 == 0:
                yield
            plan = turn.decision.plan
            if plan is None or turn.is_hopeless or turn.waiter.request.key in self.outlooks:
                continue
            if turn.deferral:
                if turn.deferral.earliest_end:
                    self._add_rival(plan, turn.deferral.earliest_end)
                continue
            prospect = yield from self._try(turn, plan)
            if prospect is _Prospect.BEHIND_A_LEASE:
                self._add_rival(plan, self._now)
            elif prospect is not _Prospect.FORESEEN and turn.reservation:
                self._reserved.add(turn.rank, turn.reservation)

    def _try(self, turn: Turn, plan: Plan) -> Steps[_Prospect]:
        """Look for its room, unless the answer is known or it is too far back."""
        waiter, workload, codes = turn.waiter, plan.workload, _codes(turn.decision)
        line: Hashable = plan.lab.name
        if codes == {Code.CLUSTER_FULL}:
            line = plan.gpu and replace(plan.gpu, count=1)
        elif Code.OVER_LIMIT in codes:
            line = "person", workload.user
        if self._foreseen[line] >= _MOST_IN_A_LINE:
            if codes == {Code.CLUSTER_FULL}:
                self._add_rival(plan, self._now)
            return _Prospect.UNTRIED
        misses = self._misses[waiter.request.user]
        when = str(waiter.hours), waiter.expires
        asked = plan.lab.name, workload.demand, workload.needs, workload.claims, when
        if (line, asked) in misses:
            return misses[line, asked]
        in_line = sum(each == line for each, _asked in misses)
        if in_line >= _MOST_MISSES_IN_A_LINE or len(misses) >= _MOST_MISSES_EACH:
            if Code.OVER_LIMIT in codes:
                return _Prospect.UNTRIED
            self._add_rival(plan, self._now)
            holds_a_lease = any(map(self._cannot_end(turn), self._running.values()))
            return _Prospect.BEHIND_A_LEASE if holds_a_lease else _Prospect.UNTRIED
        prospect = yield from self._foresee(turn)
        if prospect is _Prospect.FORESEEN:
            self._foreseen[line] += 1
        else:
            misses[line, asked] = prospect
        return prospect

    def _foresee(self, turn: Turn) -> Steps[_Prospect]:
        """Whether room is sure to come for it."""
        ends = self._ends_for(turn)
        room = yield from self._room_for(turn, ends)
        if room is None:
            return (yield from self._look_behind_leases(turn))
        plan, leaving = room
        loose = self._splitting(plan)
        if not ends.keys() >= set(loose):
            return (yield from self._look_behind_leases(turn))
        # It may be using room that was made for one ahead, so it is promised no sooner.
        is_near = _nearness(self._future, plan)
        made = [time for workload, time in self._cleared.values() if is_near(workload)]
        start = max([self._now, *made, *(ends[id] for id in (*leaving, *loose))])
        if not turn.waiter.would_start_at(start):
            return (yield from self._look_behind_leases(turn))
        is_sure = not any(
            earliest <= start and _competes(self._future, rival, plan, turn.decision)
            for rival, earliest in self._rivals.values()
        ) and not _depends_on_a_promise(self._future, plan, start)
        if self._note_leases_ahead(turn, plan, leaving):
            # Their time limits give it a start, but others need not wait for those.
            self._tell(turn, plan, leaving, start if is_sure else None)
            return _Prospect.BEHIND_A_LEASE
        self._promise(turn, plan, leaving, start, is_sure=is_sure)
        return _Prospect.FORESEEN

    def _look_behind_leases(self, turn: Turn) -> Steps[_Prospect]:
        """Whether a waiter with no sure start would have room if its user's leases ended too."""
        if turn.reservation and any(map(self._cannot_end(turn), self._running.values())):
            ends = {id: each.end for id, each in self._running.items()}
            room = yield from self._room_for(turn, ends)
            if room and self._note_leases_ahead(turn, *room):
                return _Prospect.BEHIND_A_LEASE
        return _Prospect.NO_ROOM

    def _note_leases_ahead(self, turn: Turn, plan: Plan, leaving: list[str]) -> bool:
        """Remember the leases in its way that it cannot end. False if there are none."""
        running = filter(self._cannot_end(turn), map(self._running.__getitem__, leaving))
        if leases := [each.workload for each in running]:
            self._unended.append((plan, leases))
        return bool(leases)

    @staticmethod
    def _cannot_end(turn: Turn) -> Callable[[_Running], bool]:
        """A test for what has a lease that does not end for this waiter."""
        return lambda each: each.end != each.limit_end and not _ends_lease(turn, each.workload)

    def _room_for(
        self, turn: Turn, ends: dict[str, datetime]
    ) -> Steps[tuple[Plan, list[str]] | None]:
        by_end = [self._running[id].workload for id in sorted(ends, key=ends.__getitem__)]
        return _make_room(self._future, turn.waiter.request, by_end)

    def _ends_for(self, turn: Turn) -> dict[str, datetime]:
        """When each workload is sure to be over, if this waiter wants its room."""
        ends = {}
        for id, running in self._running.items():
            if end := running.end if _ends_lease(turn, running.workload) else running.limit_end:
                ends[id] = end
        return ends

    def _tell(self, turn: Turn, plan: Plan, leaving: list[str], start: datetime | None) -> None:
        in_the_way = [self._running[id].workload for id in leaving]
        if not leaving:
            # The room is there, but kept for one ahead until the leases in that one's way end.
            for rival, leases in self._unended:
                if _competes(self._future, rival, plan, turn.decision):
                    in_the_way += leases
        self.outlooks[turn.waiter.request.key] = Outlook(
            start and start + self._to_make_room,
            frozenset(each.id for each in in_the_way if _ends_lease(turn, each)),
            plan.workload.assignment,
            frozenset([*leaving, *self._splitting(plan)]),
        )

    def _splitting(self, plan: Plan) -> list[str]:
        """The smaller ones ahead, which may land anywhere, and so in the room that it counts on."""
        return [id for id, other in self._ahead.items() if _could_split(other, plan)]

    def _promise(
        self, turn: Turn, plan: Plan, leaving: list[str], start: datetime, *, is_sure: bool
    ) -> None:
        self._tell(turn, plan, leaving, start if is_sure else None)
        gone = [self._running.pop(id).workload for id in leaving]
        for workload in gone:
            self._cleared[workload.id] = workload, start
            self._ahead.pop(workload.id, None)
            self._future.ledger.drop_workload(workload.id)
        self._ahead[plan.workload.id] = plan
        self._future.ledger.put_workload(plan.workload)
        if lasts := self._longest_run(self._future, turn, plan):
            limit = turn.waiter.time_limit
            self._running[plan.workload.id] = _Running(
                plan.workload,
                start + self._to_make_room + lasts,
                start + self._to_make_room + limit if limit else None,
            )
        if not is_sure:
            self._add_rival(plan, self._now)

    @staticmethod
    def _longest_run(snapshot: Snapshot, turn: Turn, plan: Plan | None = None) -> timedelta | None:
        plan = plan or turn.decision.plan
        assert plan is not None
        return longest_run(snapshot.policy, plan.workload, turn.waiter.time_limit)

    def _add_rival(self, plan: Plan, earliest: datetime) -> None:
        alike = plan.lab.name, plan.workload.user, plan.gpu
        if alike not in self._rivals or earliest < self._rivals[alike][1]:
            self._rivals[alike] = plan, earliest


def _codes(decision: Decision) -> set[Code]:
    return {reason.code for reason in decision.reasons}


def _ends_lease(turn: Turn, workload: Workload) -> bool:
    if workload.user == turn.waiter.request.user:
        return False
    return not any(reason.code is Code.OVER_LIMIT for reason in turn.decision.reasons)


def _shares_a_limit(snapshot: Snapshot, plan: Plan) -> Callable[[Workload], bool]:
    """A test for the workloads that draw on its lab, its tenant's cap or its user's."""
    is_capped = snapshot.policy.tenant(plan.lab.tenant).limit
    sharing = snapshot.labs.namespaces_of(plan.lab.tenant) if is_capped else {plan.lab.namespace}
    user = plan.workload.user if snapshot.policy.person_limit != Limit() else None
    return lambda each: each.namespace in sharing or (user is not None and each.user == user)


def _nearness(snapshot: Snapshot, plan: Plan) -> Callable[[Workload], bool]:
    """A test for the workloads that share a limit or a node with it."""
    shares_a_limit = _shares_a_limit(snapshot, plan)
    node = plan.workload.assignment and plan.workload.assignment.node
    return lambda each: (
        shares_a_limit(each) or (each.assignment is not None and each.assignment.node == node)
    )


def _competes(snapshot: Snapshot, rival: Plan, plan: Plan, decision: Decision) -> bool:
    """Whether a rival could take some of the room that a plan counts on."""
    if rival.gpu and any(map(rival.gpu.accepts, plan.cards)):
        return True
    if _shares_a_limit(snapshot, plan)(rival.workload):
        return True
    return any(
        isinstance(each, Shortage)
        and each.code is Code.CLUSTER_FULL
        and each.resource is not Resource.VRAM
        for each in decision.reasons
    )


def _depends_on_a_promise(snapshot: Snapshot, plan: Plan, start: datetime) -> bool:
    """Whether its booking may have closed by then, or a tenant that is short may get its card."""
    if closes := plan.workload.booked_until:
        return start >= closes
    models = {model_key(kind.model) for kind in plan.cards}
    return any(
        each.short and each.tenant != plan.lab.tenant and model_key(each.model) in models
        for each in snapshot.promises.guarantees
    )


def _could_split(other: Plan, plan: Plan) -> bool:
    mine, theirs = plan.gpu, other.gpu
    if mine is None or theirs is None or not any(map(theirs.accepts, plan.cards)):
        return False
    return theirs.count < mine.count or theirs.vram < mine.vram


def _make_room(
    snapshot: Snapshot, request: Request, by_end: list[Workload]
) -> Steps[tuple[Plan, list[str]] | None]:
    """The soonest room, with nobody ended for it who could stay."""

    def decide_without(workloads: list[Workload]) -> Steps[Decision]:
        with snapshot.ledger.without(each.id for each in workloads):
            decision = decide_allowing_for_hooks(snapshot, request)
        yield
        return decision

    def fits_without(workloads: list[Workload]) -> Steps[bool]:
        decision = yield from decide_without(workloads)
        return not decision.reasons

    def passes_its_limits(workloads: list[Workload]) -> Steps[bool]:
        decision = yield from decide_without(workloads)
        return any(_codes(each) <= {Code.CLUSTER_FULL} for each in decision.tried or [decision])

    # Its own limits first, which few workloads share, and then room on a node.
    asked = (yield from decide_without([])).plan
    sharing = list(filter(_shares_a_limit(snapshot, asked), by_end)) if asked else []
    own = yield from _fewest(sharing, passes_its_limits)
    if own is None:
        return None
    more = yield from _fewest(by_end, lambda first: fits_without(own + first))
    if more is None:
        return None
    ids = {each.id for each in own + more}
    leaving = [each for each in by_end if each.id in ids]
    if plan := (yield from decide_without(leaving)).plan:
        near = list(filter(_nearness(snapshot, plan), leaving))
        if len(near) < len(leaving) and (yield from fits_without(near)):
            leaving = near
    for workload in reversed(leaving):
        others = [each for each in leaving if each is not workload]
        if (yield from fits_without(others)):
            leaving = others
    final = yield from decide_without(leaving)
    return (final.plan, [each.id for each in leaving]) if final.plan and not final.reasons else None


def _fewest(
    workloads: list[Workload], is_enough: Callable[[list[Workload]], Steps[bool]]
) -> Steps[list[Workload] | None]:
    """The shortest start of a list that is enough. It is usually short, so that is tried first."""
    least, most = 0, 0
    while not (yield from is_enough(workloads[:most])):
        if most >= len(workloads):
            return None
        least, most = most + 1, min(4 * most + 1, len(workloads))
    while least < most:
        middle = (least + most) // 2
        if (yield from is_enough(workloads[:middle])):
            most = middle
        else:
            least = middle + 1
    return workloads[:most]
