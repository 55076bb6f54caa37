"""The check itself: membership, the options, the lab, the tenant, then a real node and card."""

from dataclasses import dataclass, replace

from labspawner.core.admission.lab_terms import over_member_limit
from labspawner.core.admission.limits import cluster_fit, lab_shortages, tenant_shortages
from labspawner.core.admission.mounts import no_room_beside, within_reach_of
from labspawner.core.admission.personal_limits import over_limits
from labspawner.core.admission.planning import make_plans
from labspawner.core.base.refusals import Code, Objection, Reason, Refusal, Shortage, refuse
from labspawner.core.base.resources import Resource
from labspawner.core.base.text import _, quoted
from labspawner.core.ledger.snapshot import Snapshot
from labspawner.core.model.hardware import Assignment
from labspawner.core.model.labs import Lab, LabState, Person, Role
from labspawner.core.model.request import Plan, Request


@dataclass(frozen=True)
class Decision:
    """With no reasons it fits. `plan` is None when the request failed before it was sized."""

    plan: Plan | None
    reasons: tuple[Reason, ...] = ()


def decide(snapshot: Snapshot, request: Request) -> Decision:
    try:
        lab = lab_to_launch_in(snapshot, request.options.lab or "", request.person)
        _keep_to_its_lab(snapshot, lab, request)
        plans = make_plans(snapshot, lab, request)
    except Refusal as refusal:
        return Decision(None, refusal.reasons)

    decisions: list[Decision] = []
    for plan in plans:
        decisions.append(decision := _judge(snapshot, plan, request))
        # After a part of a large card, a whole small one is still worth a look.
        if not decision.reasons and (plan.whole_cards or not request.options.vram):
            break
    fitting = [each for each in decisions if not each.reasons]
    return min(fitting, key=_card_size) if fitting else min(decisions, key=_distance)


def _card_size(fitting: Decision) -> int:
    assert fitting.plan is not None
    return sum(kind.vram for kind in fitting.plan.cards)


def _judge(snapshot: Snapshot, plan: Plan, request: Request) -> Decision:
    lab = plan.lab
    shortages = [
        *lab_shortages(snapshot, lab, plan.demand),
        *tenant_shortages(snapshot, lab.tenant, plan.demand, request.person),
    ]
    reasons: list[Reason] = [_with_rounding_told(shortage, plan) for shortage in shortages]
    reasons += over_member_limit(snapshot, lab, request.person, plan.demand)
    reasons += over_limits(snapshot, request, plan.workload)
    fit = _fit(snapshot, plan, request)
    if isinstance(fit, Assignment):
        node, taken = snapshot.ledger.fleet.named(fit.node), dict(fit.cards)
        assert node is not None
        plan = replace(
            plan,
            workload=replace(plan.workload, assignment=fit),
            cards=tuple(card.kind for card in node.cards if card.id in taken),
            needs_new_node=node.future,
        )
    else:
        reasons += fit
    if lab.state is not LabState.READY:
        reasons.append(not_ready(lab))
    return Decision(plan, tuple(reasons))


def _distance(refused: Decision) -> tuple[bool, int, int]:
    """Of the sizes of card that were tried, the refusal tells of the one that came closest."""
    assert refused.plan is not None
    is_never = not all(reason.retryable for reason in refused.reasons)
    return is_never, len(refused.reasons), refused.plan.whole_cards * refused.plan.demand.vram


def _with_rounding_told(shortage: Shortage, plan: Plan) -> Shortage:
    if shortage.resource is not Resource.VRAM or not (plan.gpu and plan.whole_cards):
        return shortage
    size = Resource.VRAM.in_words(plan.gpu.vram)
    return replace(shortage, note=_("These GPUs cannot be divided: each is {size}.", size=size))


def _fit(snapshot: Snapshot, plan: Plan, request: Request) -> Assignment | list[Reason]:
    """A limit is put down to a volume only if the request would fit without it."""
    needs = plan.workload.needs
    fit = cluster_fit(snapshot, needs, request.person)
    for volume in plan.volumes:
        if isinstance(fit, Assignment) and (
            reach := snapshot.ledger.reach.get(volume.backing or "")
        ):
            affinities = (*needs.constraints.affinities, reach)
            needs = replace(needs, constraints=replace(needs.constraints, affinities=affinities))
            fit = cluster_fit(snapshot, needs, request.person)
            if not isinstance(fit, Assignment):
                return [within_reach_of(volume, reason) for reason in fit]
    if plan.tie is None or not isinstance(fit, Assignment):
        return fit
    tied = replace(needs, constraints=needs.constraints.only_on(plan.tie.node))
    there = cluster_fit(snapshot, tied, request.person)
    return (
        there if isinstance(there, Assignment) else list(no_room_beside(plan.tie, request).reasons)
    )


def lab_to_launch_in(snapshot: Snapshot, name: str, person: Person) -> Lab:
    lab = snapshot.labs.get(name)
    # The same words whether or not the lab exists, so that they tell an outsider nothing.
    if lab is None or lab.role_of(person) is None:
        raise refuse(
            Code.NOT_ALLOWED,
            _(
                "{user} is not a member of a lab named {lab}. It may have been deleted. "
                "Choose another lab, or ask one of its owners for access.",
                user=person.name or "",
                lab=quoted(name),
            ),
        )
    if not lab.grants(person, Role.LAUNCHER):
        raise refuse(
            Code.NOT_ALLOWED,
            _(
                "{user} can view lab {lab} but not launch in it. Ask one of its owners.",
                user=person.name or "",
                lab=lab.name,
            ),
        )
    refuse_unless_usable(lab)
    return lab


def refuse_unless_usable(lab: Lab) -> None:
    if lab.suspension:
        raise refuse(Code.NOT_ALLOWED, lab.suspension.text)
    if lab.id is None or lab.state in (LabState.FAILED, LabState.DELETING):
        raise Refusal([not_ready(lab)])


def refuse_if_invalid(lab: Lab) -> None:
    """Writing back what was read of it would lose the rest."""
    if lab.problem and lab.problem.code == "invalid_lab":
        raise Refusal([not_ready(lab)])


def not_ready(lab: Lab) -> Objection:
    if lab.state is LabState.DELETING:
        text = _("Lab {lab} is being deleted.", lab=lab.name)
    elif lab.problem is not None:
        text = _("Lab {lab} is not ready. {problem}", lab=lab.name, problem=lab.problem.text)
    else:
        text = _("Lab {lab} is still being prepared. Try again in a few seconds.", lab=lab.name)
    return Objection(Code.LAB_NOT_READY, text)


def _keep_to_its_lab(snapshot: Snapshot, lab: Lab, request: Request) -> None:
    # The default server has to be able to move: on some hubs it is the only one.
    if not request.name or request.belongs_to in (None, lab.id):
        return
    for other in snapshot.labs.of_member(request.person):
        if other.id == request.belongs_to and other.grants(request.person, Role.LAUNCHER):
            text = _(
                "You already have a notebook named {name}, in lab {lab}. Choose another name.",
                name=request.name,
                lab=other.name,
            )
            raise Refusal([Objection(Code.NAME_TAKEN, text, "name")])
