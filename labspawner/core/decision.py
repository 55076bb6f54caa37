"""The check itself: membership, the options, the lab, the tenant, then a real node and card."""

from dataclasses import dataclass, replace

from labspawner.core.hardware import Spot
from labspawner.core.labs import Lab, LabState, Person, Role
from labspawner.core.limits import cluster_fit, lab_shortages, tenant_shortages
from labspawner.core.mounts import no_room_beside
from labspawner.core.planning import make_plan
from labspawner.core.refusals import Code, Objection, Reason, Refusal, refuse
from labspawner.core.request import Plan, Request
from labspawner.core.snapshot import Snapshot
from labspawner.core.text import _, quoted


@dataclass(frozen=True)
class Decision:
    """With no reasons it fits. `plan` is None when the request failed before it was sized."""

    plan: Plan | None
    reasons: tuple[Reason, ...] = ()


def decide(snapshot: Snapshot, request: Request) -> Decision:
    try:
        lab = lab_to_launch_in(snapshot, request.options.lab or "", request.person)
        _keep_to_its_lab(snapshot, lab, request)
        plan = make_plan(snapshot, lab, request)
    except Refusal as refusal:
        return Decision(None, refusal.reasons)
    reasons: list[Reason] = [
        *lab_shortages(snapshot, lab, plan.demand),
        *tenant_shortages(snapshot, lab.tenant, plan.demand, request.person),
    ]
    fit = _fit(snapshot, plan, request)
    if isinstance(fit, Spot):
        taken, cards = dict(fit.cards), snapshot.ledger.nodes[fit.node].cards
        provider = next((card.provider for card in cards if card.id in taken), None)
        plan = replace(plan, workload=replace(plan.workload, spot=fit), provider=provider)
    else:
        reasons += fit
    if lab.state is not LabState.READY:
        reasons.append(not_ready(lab))
    return Decision(plan, tuple(reasons))


def _fit(snapshot: Snapshot, plan: Plan, request: Request) -> Spot | list[Reason]:
    needs = plan.workload.needs
    anywhere = cluster_fit(snapshot, needs, request.person)
    if plan.tie is None or not isinstance(anywhere, Spot):
        return anywhere
    tied = replace(needs, constraints=needs.constraints.only_on(plan.tie.node))
    there = cluster_fit(snapshot, tied, request.person)
    return there if isinstance(there, Spot) else list(no_room_beside(plan.tie, request).reasons)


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
    for other in snapshot.labs.values():
        if other.id == request.belongs_to and other.grants(request.person, Role.LAUNCHER):
            text = _(
                "You already have a notebook named {name}, in lab {lab}. Choose another name.",
                name=request.name,
                lab=other.name,
            )
            raise Refusal([Objection(Code.NAME_TAKEN, text, "name")])
