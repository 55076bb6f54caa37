"""Finding a lab for someone who must have a role in it."""

from labspawner.core.labs import Lab, Person, Role
from labspawner.core.refusals import Code, refuse
from labspawner.core.snapshot import Snapshot
from labspawner.core.text import _, quoted


def lab_for(snapshot: Snapshot, name: str, person: Person, role: Role = Role.VIEWER) -> Lab:
    """To an outsider, a lab that exists looks like one that does not."""
    lab = snapshot.labs.get(name)
    if lab is None or not lab.permits(person, Role.VIEWER):
        raise refuse(Code.NOT_FOUND, _("You have no lab named {lab}.", lab=quoted(name)))
    require(lab, person, role)
    return lab


def require(lab: Lab, person: Person, role: Role) -> None:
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
