"""The decision itself: who asks, the plans that the options allow, then every check on each."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from labspawner.core.admission.checks import (
    booking,
    cluster,
    lab,
    member,
    membership,
    partition,
    person,
    promises,
    spare,
    tenant,
)
from labspawner.core.admission.on_bookings import booked_plans, is_open, is_preferred
from labspawner.core.admission.planning import make_plans
from labspawner.core.base.refusals import Code, Objection, Reason, Refusal
from labspawner.core.base.text import _
from labspawner.core.ledger.snapshot import Snapshot
from labspawner.core.model.labs import Lab, Role
from labspawner.core.model.request import Plan, Request

Check = Callable[[Snapshot, Plan, Request], Iterable[Reason]]

CHECKS: tuple[Check, ...] = (
    lab.check,
    tenant.check,
    member.check,
    partition.check,
    person.check,
    spare.check,
    booking.check,
    cluster.check,
    promises.check,
    membership.check,
)
"""The limits on a launch. All run, so that a refusal lists every one that fails."""


@dataclass(frozen=True)
class Decision:
    """The outcome of the checks. With no `reasons` it fits. With no `plan` it was never sized."""

    plan: Plan | None
    reasons: tuple[Reason, ...] = ()
    tried: tuple["Decision", ...] = ()
    """If several sizes of card were tried and all were refused, the decision on each."""


def decide(snapshot: Snapshot, request: Request) -> Decision:
    """Check a plan for each size of card: the smallest that fits, or else the closest refusal.

    A lab that has booked cards has a plan for each booking as well.
    """
    try:
        chosen = membership.lab_to_launch_in(snapshot, request.options.lab or "", request.person)
        _keep_to_its_lab(snapshot, chosen, request)
        plans = make_plans(snapshot, chosen, request)
    except Refusal as refusal:
        return Decision(None, refusal.reasons)

    booked = booked_plans(snapshot, plans[0], request)
    preferred = [each for each in booked if is_preferred(snapshot, each, plans[0])]
    for plan in (*preferred, *plans, *booked):
        # A smaller card may be free now only because it is kept for a waiter.
        is_as_admitted = plan.gpu and plan.gpu == request.admitted_gpu
        is_first_choice = plan in preferred and request.admitted_gpu is None
        if is_as_admitted or is_first_choice:
            decision = _run_checks(snapshot, plan, request)
            if not decision.reasons:
                return decision
    decisions: list[Decision] = []
    for plan in plans:
        decisions.append(decision := _run_checks(snapshot, plan, request))
        # After a part of a large card, a whole small one is still worth a look.
        if not decision.reasons and (plan.whole_cards or not request.options.vram):
            break
    fitting = [each for each in decisions if not each.reasons]
    if fitting:
        return min(fitting, key=_card_size)
    can_wait = any(all(reason.retryable for reason in each.reasons) for each in decisions)
    for plan in booked:
        if is_open(snapshot, plan) or not can_wait:
            decisions.append(decision := _run_checks(snapshot, plan, request))
            if not decision.reasons:
                return decision
    nearest = min(decisions, key=_distance)
    return replace(nearest, tried=tuple(decisions)) if len(decisions) > 1 else nearest


def _card_size(fitting: Decision) -> int:
    assert fitting.plan is not None
    return sum(kind.vram for kind in fitting.plan.cards)


def _run_checks(snapshot: Snapshot, plan: Plan, request: Request) -> Decision:
    reasons = tuple(reason for check in CHECKS for reason in check(snapshot, plan, request))
    return Decision(cluster.placed(snapshot, plan, request), reasons)


def _distance(refused: Decision) -> tuple[bool, int, int]:
    """How far a refused plan is from fitting. The refusal reports the closest that was tried."""
    assert refused.plan is not None
    can_never_fit = not all(reason.retryable for reason in refused.reasons)
    vram = refused.plan.demand.vram if refused.plan.whole_cards else 0
    return can_never_fit, len(refused.reasons), vram


def _keep_to_its_lab(snapshot: Snapshot, chosen: Lab, request: Request) -> None:
    # The default server has to be able to move: on some hubs it is the only one.
    if not request.name or request.belongs_to in (None, chosen.id):
        return
    for other in snapshot.labs.of_member(request.person):
        if other.id == request.belongs_to and other.grants(request.person, Role.LAUNCHER):
            text = _(
                "You already have a notebook named {name}, in lab {lab}. Choose another name.",
                name=request.name,
                lab=other.name,
            )
            raise Refusal([Objection(Code.NAME_TAKEN, text, "name")])
