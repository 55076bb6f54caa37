"""A waiter's place among those who wait for the same: the lines that it is in, and who is ahead."""

from collections.abc import Iterator

from labspawner.core.admission.decision import Decision
from labspawner.core.admission.personal_limits import LimitReached
from labspawner.core.base.refusals import Code, Reason, Shortage
from labspawner.core.base.resources import Resource
from labspawner.core.ledger.lines import CARDS, STOPPED, Line, Lines, Spot, units
from labspawner.core.ledger.reservations import Rank
from labspawner.core.ledger.snapshot import Snapshot
from labspawner.core.model.cards import GpuAsk, model_key
from labspawner.core.model.policy import Limit
from labspawner.core.model.request import Plan

_MORE_THAN_ANY_CARD = 2**40
_NO_LIMIT = Limit()


def spots_of(snapshot: Snapshot, decision: Decision) -> frozenset[Spot]:
    """Where a waiter with this decision stands. Nowhere if it fits, never can, or is spare."""
    if (plan := decision.plan) is None or plan.workload.is_spare or not _can_wait(decision):
        return frozenset()
    lab, user = plan.lab, plan.workload.user or ""
    # It sleeps on the innermost limit, so it would not hear that another has room again.
    innermost = min(reason.code.rank for reason in decision.reasons)
    stopping = (reason for reason in decision.reasons if reason.code.rank == innermost)
    stopped = {line for reason in stopping for line in _lines_of(plan, reason)}
    limits: list[Line] = [("lab", lab.name)]
    if snapshot.policy.person_limit != _NO_LIMIT:
        limits.append(("person", user))
    if lab.member_limit:
        limits.append(("member", lab.name, user))
    if snapshot.policy.tenant(lab.tenant).limit:
        limits.append(("tenant", lab.tenant))
    if plan.workload.needs.gpu is None:
        limits.append(("nodes",))
    spots, demand = {Spot(line, STOPPED) for line in stopped - {CARDS}}, plan.demand
    for resource in Resource:
        if asked := units(resource, demand[resource]):
            lines = ((*limit, resource) for limit in limits)
            spots.update(Spot(line, asked) for line in lines if line not in stopped)
    if models := models_for(snapshot, decision):
        least = min(each.vram for each in _cards_asked(decision))
        spots.add(Spot(CARDS, STOPPED if CARDS in stopped else units(Resource.VRAM, least), models))
    return frozenset(spots)


def place_of(snapshot: Snapshot, lines: Lines, rank: Rank, decision: Decision) -> int:
    """Its place at the limit that stops it, or if several do, at the one with the most ahead."""
    if (plan := decision.plan) is None:
        return 1
    ahead = [0]
    for reason in decision.reasons:
        for line in _lines_of(plan, reason):
            free = units(reason.resource, reason.free) if isinstance(reason, Shortage) else 0
            if line != CARDS:
                ahead.append(lines.ahead_of(rank, line, free))
            elif models := models_for(snapshot, decision):
                lacks_vram = isinstance(reason, Shortage) and reason.resource is Resource.VRAM
                # Short of CPU or memory beside a free card, it competes with those stopped there.
                free = free if lacks_vram else _MORE_THAN_ANY_CARD
                ahead.append(lines.ahead_of(rank, line, free, models))
    return 1 + max(ahead)


def models_for(snapshot: Snapshot, decision: Decision) -> tuple[str, ...]:
    """The keys of the models on which it could run, the smallest first."""
    serving: set[tuple[int, str]] = set()
    for each in filter(_can_wait, decision.tried or [decision]):
        if each.plan is None or (ask := each.plan.workload.needs.gpu) is None:
            continue
        for node in snapshot.ledger.fleet.samples(each.plan.workload.needs.constraints):
            kinds = [kind for kind in node.kinds if kind.vram >= ask.vram and ask.accepts(kind)]
            if sum(node.kinds[kind] for kind in kinds) >= ask.count:
                serving.update((kind.vram, model_key(kind.model)) for kind in kinds)
    return tuple(dict.fromkeys(model for _vram, model in sorted(serving)))


def _cards_asked(decision: Decision) -> Iterator[GpuAsk]:
    for each in decision.tried or [decision]:
        if each.plan and each.plan.workload.needs.gpu:
            yield each.plan.workload.needs.gpu


def _can_wait(decision: Decision) -> bool:
    return bool(decision.reasons) and all(reason.retryable for reason in decision.reasons)


def _lines_of(plan: Plan, reason: Reason) -> list[Line]:
    """The line of the limit that a reason is about, if there is one."""
    lab, user = plan.lab, plan.workload.user or ""
    if isinstance(reason, LimitReached):
        of = ("member", lab.name) if reason.is_the_labs else ("person",)
        return [(*of, user, reason.resource)]
    if reason.code is Code.VOLUME_BUSY:
        return [("volumes", lab.name, *sorted(each.name for each in plan.volumes if each.uid))]
    if not isinstance(reason, Shortage):
        return []
    match reason.code:
        case Code.OVER_LIMIT:
            return [("member", lab.name, user, reason.resource)]
        case Code.LAB_FULL:
            return [("lab", lab.name, reason.resource)]
        case Code.TENANT_FULL:
            return [("tenant", lab.tenant, reason.resource)]
        case Code.CLUSTER_FULL:
            return [CARDS if plan.workload.needs.gpu else ("nodes", reason.resource)]
    return []
