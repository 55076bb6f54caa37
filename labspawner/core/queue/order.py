"""The waitlist's order, and what each entry keeps from those behind it."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from labspawner.core.admission.admit import decide_allowing_for_hooks
from labspawner.core.admission.decision import Decision
from labspawner.core.base.refusals import Code, Kind, Shortage
from labspawner.core.base.resources import NOTHING, Resource, Resources
from labspawner.core.base.text import Text, _
from labspawner.core.ledger.node_fit import NodeFree
from labspawner.core.ledger.scoring import Candidate, closest, large_enough
from labspawner.core.ledger.snapshot import Snapshot
from labspawner.core.model.hardware import Assignment, Needs
from labspawner.core.model.holdings import Workload
from labspawner.core.model.hours import Hours
from labspawner.core.model.request import Key, Request


@dataclass(frozen=True)
class Waiter:
    request: Request
    since: datetime
    hours: Hours | None = None
    deferred: Text | None = None
    """What else it waits for than room."""
    time_limit: timedelta | None = None
    expires: datetime | None = None

    def would_start_at(self, time: datetime) -> bool:
        return (self.hours is None or self.hours.include(time)) and time <= (self.expires or time)


@dataclass(frozen=True)
class Reservation:
    workload: Workload
    lab_only: bool = False


@dataclass(frozen=True)
class Turn:
    """A `deferred` entry keeps its place, but holds nothing and is passed."""

    waiter: Waiter
    place: int
    decision: Decision
    deferred: Text | None
    hold: Reservation | None

    @property
    def is_ready(self) -> bool:
        return not (self.deferred or self.decision.reasons)

    @property
    def is_hopeless(self) -> bool:
        return not all(reason.retryable for reason in self.decision.reasons)


def in_order(
    snapshot: Snapshot, waiters: Iterable[Waiter], gpu_hours: Mapping[str, float]
) -> list[Waiter]:
    def rank(waiter: Waiter) -> tuple[int, int, datetime]:
        priority = snapshot.policy.partition(waiter.request.options.partition).priority
        lab = snapshot.labs.get(waiter.request.options.lab or "")
        priority += lab.boost.priority if lab and lab.boost else 0
        # Whole hours, so that places do not swap with every minute of someone's running notebook.
        return -priority, int(gpu_hours.get(waiter.request.user, 0)), waiter.since

    return sorted(waiters, key=rank)


def line_up(
    snapshot: Snapshot,
    waiters: Iterable[Waiter],
    now: datetime,
    promised: Mapping[Key, Assignment | None],
) -> list[Turn]:
    """Each is decided by the one admission check, as if those ahead had what they wait for.

    `promised` has the assignments on which forecasts count.
    """
    turns = []
    with ExitStack() as ahead:
        for place, waiter in enumerate(waiters, 1):
            decision = decide_allowing_for_hooks(snapshot, waiter.request)
            deferred = _deferral(snapshot, waiter, now)
            hold = None if deferred else _hold(snapshot, decision, promised.get(waiter.request.key))
            turns.append(Turn(waiter, place, decision, deferred, hold))
            if hold:
                snapshot = ahead.enter_context(holding(snapshot, [hold]))
    return turns


@contextmanager
def holding(snapshot: Snapshot, holds: Iterable[Reservation]) -> Iterator[Snapshot]:
    holds = list(holds)
    in_labs = tuple(hold.workload for hold in holds if hold.lab_only)
    with snapshot.ledger.supposing([hold.workload for hold in holds if not hold.lab_only]):
        yield replace(snapshot, ahead=snapshot.ahead + in_labs) if in_labs else snapshot


def _deferral(snapshot: Snapshot, waiter: Waiter, now: datetime) -> Text | None:
    request = waiter.request
    lab = snapshot.labs.get(request.options.lab or "")
    for other in snapshot.ledger.workloads_of(request.user):
        if lab and (other.kind, other.namespace, other.name) == (
            request.kind,
            lab.namespace,
            request.name,
        ):
            return _("It is about to start, or its last run is being cleared away.")
    if waiter.hours and not waiter.hours.include(now):
        return waiter.deferred or waiter.hours.text
    return waiter.deferred


def _hold(
    snapshot: Snapshot, decision: Decision, promised: Assignment | None
) -> Reservation | None:
    """It holds back only as far out as it is stuck: its lab, its tenant, or one node."""
    if decision.plan is None:
        return None
    # Waiting for a volume, for disk or for a personal limit is no reason to keep others waiting.
    for reason in decision.reasons:
        if (
            not (isinstance(reason, Shortage) and reason.code.retryable)
            or reason.resource is Resource.DISK
        ):
            return None
    workload, codes = decision.plan.workload, {reason.code for reason in decision.reasons}
    workload = replace(workload, id=f"waiting-{workload.id}", claims=())
    if not codes:
        return Reservation(workload)
    # Only what it is short of, so that a wait for a GPU keeps no CPU from anyone.
    code = min(codes, key=lambda each: each.rank)
    lacking = {
        each.resource
        for each in decision.reasons
        if isinstance(each, Shortage) and each.code is code
    }
    short = Resources(*(workload.demand[each] * (each in lacking) for each in Resource))
    workload, needs = replace(workload, kind=Kind.WAITER), workload.needs
    if code is not Code.CLUSTER_FULL:
        return Reservation(
            replace(workload, demand=short, assignment=None), lab_only=code is Code.LAB_FULL
        )
    assignment = promised or _nearest_assignment(snapshot, needs)
    return Reservation(
        replace(
            workload,
            demand=NOTHING,
            needs=replace(needs, cpu=short.cpu, memory=short.memory),
            assignment=assignment,
        )
    )


def _nearest_assignment(snapshot: Snapshot, needs: Needs) -> Assignment | None:
    """The room that lacks least. Kept from later launches, it can only come nearer."""
    large = large_enough(snapshot.ledger.node_usage.candidates(needs), needs)
    if not (
        candidates := [each for each in large if each.node.available and _is_whole(each, needs)]
    ):
        return None
    room, ask = closest(candidates, needs), needs.gpu
    if ask is None:
        return Assignment(room.node.name)
    empty = NodeFree(room.node)
    cards = [
        card
        for card in room.node.cards
        if ask.accepts(card.kind) and empty.vram(card) >= ask.takes_of(card)
    ]
    freest = sorted(cards, key=lambda card: -room.vram(card))[: ask.count]
    return Assignment(room.node.name, tuple((card.id, ask.takes_of(card)) for card in freest))


def _is_whole(candidate: Candidate, needs: Needs) -> bool:
    """Whether the cards that make it large enough are healthy."""
    node = candidate.node
    return (
        all(card.healthy for card in node.cards) or NodeFree(node).assignment_for(needs) is not None
    )
