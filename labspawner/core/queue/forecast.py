"""The latest start that leases and time limits guarantee each waiter, and who must end for it."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Collection, Iterable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from datetime import datetime

from labspawner.core.admission.admit import decide_allowing_for_hooks
from labspawner.core.base.refusals import Code
from labspawner.core.ledger.snapshot import Snapshot
from labspawner.core.model.hardware import Assignment
from labspawner.core.model.holdings import Workload
from labspawner.core.model.leases import latest_end, longest_run
from labspawner.core.model.request import Key, Plan, Request
from labspawner.core.queue.order import Turn, holding

# Each takes a dozen checks. Those behind get their forecast as they move up.
_MOST_IN_A_LINE = 12
_MOST_FORECASTS = 48


@dataclass(frozen=True)
class Outlook:
    latest_start: datetime
    in_the_way: frozenset[str]
    """The ids of the workloads that have to end."""
    assignment: Assignment | None


def forecast(snapshot: Snapshot, turns: Collection[Turn], now: datetime) -> dict[Key, Outlook]:
    """Plays the waitlist through in its present order. An entry that is absent has no guarantee."""
    policy, ledger = snapshot.policy, snapshot.ledger
    if not (
        policy.lease
        or any(each.time_limit for each in ledger.all_workloads)
        or any(turn.is_ready for turn in turns)
    ):
        return {}
    snapshot = replace(snapshot, tells_holders=False)
    running = (
        each for lab in snapshot.labs.values() if lab.id for each in ledger.workloads(lab.namespace)
    )
    ends = {each.id: (end, each) for each in running if (end := latest_end(policy, each, now))}
    outlooks: dict[Key, Outlook] = {}
    ahead: dict[str, Plan] = {}
    cleared: dict[Workload, datetime] = {}
    with ExitStack() as future:
        for turn in _foremost(turns):
            plan, leaving, loose = turn.decision.plan, list[str](), []
            if not turn.is_ready:
                by_end = [each for _end, each in sorted(ends.values(), key=lambda pair: pair[0])]
                plan, leaving = _make_room(snapshot, turn.waiter.request, by_end) or (None, [])
                # A smaller one ahead may land anywhere, and so in the room that this counts on.
                loose = [id for id, other in ahead.items() if plan and _could_split(other, plan)]
            start = None
            if plan and ends.keys() >= set(loose):
                # It may be using room that was made for one ahead, so it is promised no sooner.
                near = _near(snapshot, plan, [] if turn.is_ready else list(cleared))
                start = max(
                    [
                        now,
                        *map(cleared.__getitem__, near),
                        *(ends[id][0] for id in (*leaving, *loose)),
                    ]
                )
            if not (plan and start and turn.waiter.would_start_at(start)):
                snapshot = future.enter_context(holding(snapshot, filter(None, [turn.hold])))
                continue
            outlooks[turn.waiter.request.key] = Outlook(
                start, frozenset(leaving), plan.workload.assignment
            )
            for id in leaving:
                cleared[ends.pop(id)[1]] = start
                ahead.pop(id, None)
            ahead[plan.workload.id] = plan
            future.enter_context(ledger.without(leaving))
            future.enter_context(ledger.supposing([plan.workload]))
            if lasts := longest_run(policy, plan.workload, turn.waiter.time_limit):
                ends[plan.workload.id] = start + lasts, plan.workload
    return outlooks


def _foremost(turns: Iterable[Turn]) -> list[Turn]:
    """The first few that wait for each thing, so that one long line hides no other."""
    seen, chosen = Counter[object](), []
    for turn in sorted(turns, key=lambda turn: not turn.is_ready):
        if (plan := turn.decision.plan) and not (turn.deferred or turn.is_hopeless):
            is_the_clusters = {each.code for each in turn.decision.reasons} == {Code.CLUSTER_FULL}
            line = (plan.gpu and replace(plan.gpu, count=1)) if is_the_clusters else plan.lab.name
            seen[line] += 1
            chosen += [turn] * (seen[line] <= _MOST_IN_A_LINE)
    return chosen[:_MOST_FORECASTS]


def _near(snapshot: Snapshot, plan: Plan, workloads: list[Workload]) -> list[Workload]:
    """Those that share a limit with it: its node, its lab, its tenant's cap or its person's."""
    is_capped = snapshot.policy.tenant(plan.lab.tenant).limit
    sharing = snapshot.labs.namespaces_of(plan.lab.tenant) if is_capped else {plan.lab.namespace}
    node = plan.workload.assignment and plan.workload.assignment.node
    return [
        each
        for each in workloads
        if each.namespace in sharing
        or each.user == plan.workload.user
        or (each.assignment and each.assignment.node == node)
    ]


def _could_split(other: Plan, plan: Plan) -> bool:
    mine, theirs = plan.gpu, other.gpu
    if mine is None or theirs is None or not any(map(theirs.accepts, plan.cards)):
        return False
    return theirs.count < mine.count or theirs.vram < mine.vram


def _make_room(
    snapshot: Snapshot, request: Request, by_end: list[Workload]
) -> tuple[Plan, list[str]] | None:
    """The soonest room, with nobody ended for it who could stay."""

    def plan_without(workloads: list[Workload]) -> Plan | None:
        with snapshot.ledger.without(each.id for each in workloads):
            decision = decide_allowing_for_hooks(snapshot, request)
        return None if decision.reasons else decision.plan

    count = bisect_left(
        range(len(by_end) + 1), True, key=lambda n: plan_without(by_end[:n]) is not None
    )
    if (plan := plan_without(leaving := by_end[:count])) is None:
        return None
    near = _near(snapshot, plan, leaving)
    leaving = near if plan_without(near) else leaving
    for workload in reversed(leaving):
        if spared := plan_without(others := [each for each in leaving if each is not workload]):
            plan, leaving = spared, others
    return plan_without(leaving) or plan, [each.id for each in leaving]
