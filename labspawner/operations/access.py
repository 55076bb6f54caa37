"""Finding a lab for someone who must have a role in it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.core.base.refusals import Code, Problem, Refusal, invalid, refuse
from labspawner.core.base.text import _, quoted
from labspawner.core.ledger.snapshot import Snapshot
from labspawner.core.model.labs import Lab, Person, Role
from labspawner.operations.servers import People

Ask = Callable[[], None]
"""Refuses a change if its caller wants to be told something first."""


def ask_nothing() -> None:
    """The `Ask` of a caller who goes ahead."""


@dataclass(frozen=True)
class LabAccess:
    cache: ClusterCache
    people: People

    def lab(self, caller: Person, name: str, role: Role = Role.VIEWER) -> Lab:
        return lab_for(self.cache.snapshot(), name, caller, role)

    def launchers_of(self, lab: Lab) -> set[str]:
        """Everyone who may launch in the lab, by name or through a group."""
        names = {user for user, role in lab.users.items() if role is not Role.VIEWER}
        groups = [group for group, role in lab.groups.items() if role is not Role.VIEWER]
        return names.union(*map(self.people.in_group, groups))


def lab_for(snapshot: Snapshot, name: str, person: Person, role: Role = Role.VIEWER) -> Lab:
    """The lab, if the person has this role in it. To an outsider it seems not to exist."""
    lab = snapshot.labs.get(name)
    if lab is None or not lab.permits(person, Role.VIEWER) or person.only_lab not in (None, name):
        raise refuse(Code.NOT_FOUND, _("You have no lab named {lab}.", lab=quoted(name)))
    require(lab, person, role)
    return lab


def require(lab: Lab, person: Person, role: Role) -> None:
    if person.only_lab and role.rank > Role.LAUNCHER.rank:
        raise closed_to_runs()
    if lab.permits(person, role):
        return
    if role is Role.OWNER:
        text = _("Only an owner of lab {lab} can do that.", lab=lab.name)
    else:
        text = _("Your role in lab {lab} does not allow that. Ask one of its owners.", lab=lab.name)
    raise refuse(Code.NOT_ALLOWED, text)


def require_admin(person: Person) -> None:
    if not person.admin:
        raise refuse(Code.NOT_ALLOWED, _("Only an administrator can do that."))


def closed_to_runs() -> Refusal:
    text = _(
        "A notebook's or job's token cannot do that. Use the hub's pages, or a token of your own."
    )
    return refuse(Code.NOT_ALLOWED, text)


def lacks_access_scope() -> Refusal:
    return refuse(Code.NOT_ALLOWED, _("This token needs the access:servers scope for that."))


LAB_WAS_DELETED = Problem("lab_deleted", _("Its lab was deleted."))


def stopped_by(actor: str | None, user: str) -> Problem | None:
    if actor == user:
        return None
    if actor is None:
        return Problem("stopped_by_other", _("An administrator stopped it."))
    return Problem("stopped_by_other", _("{user} stopped it.", user=actor))


def in_lab(lab: Lab, options: Mapping[str, Any]) -> dict[str, Any]:
    if options.get("lab") not in (None, lab.name):
        raise invalid("lab", _("It must be {lab}, as in the address, or left out.", lab=lab.name))
    return {**options, "lab": lab.name}
