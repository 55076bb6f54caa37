"""Whether the person may launch in the lab, and whether the lab is in a state to take it."""

from collections.abc import Iterator

from labspawner.core.base.refusals import Code, Objection, Reason, Refusal, refuse
from labspawner.core.base.text import _, quoted
from labspawner.core.ledger.snapshot import Snapshot
from labspawner.core.model.labs import Lab, LabState, Person, Role
from labspawner.core.model.request import Plan, Request


def check(snapshot: Snapshot, plan: Plan, request: Request) -> Iterator[Reason]:
    """Refuse a lab that is still being prepared, which `lab_to_launch_in` lets through."""
    if plan.lab.state is not LabState.READY:
        yield not_ready(plan.lab)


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
    """Refuse to edit a lab whose object has an error: writing back what was read loses the rest."""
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
