"""Who may read and write a volume's files without a notebook: whoever could with one."""

from labspawner.core.admission.lab_defaults import is_kept_from_writing
from labspawner.core.admission.storage import is_own
from labspawner.core.base.refusals import Kind
from labspawner.core.base.text import Text, _
from labspawner.core.model.holdings import Volume
from labspawner.core.model.labs import Lab, LabState, Person, Role


def why_not_read(lab: Lab, person: Person, volume: Volume) -> Text | None:
    """Reading goes on when a lab has ended or is suspended, so that its files can be taken out."""
    if lab.state is LabState.DELETING:
        return _("Lab {lab} is being deleted.", lab=lab.name)
    if volume.kind is Kind.WORKSPACE:
        return None if is_own(volume, person) else _("Only its own person can open a workspace.")
    if person.name is None:
        return _("Files are opened as a user. Send a user's token.")
    if not lab.permits(person, Role.LAUNCHER):
        return _("A viewer cannot open the lab's files. Ask one of its owners.")
    return None


def why_not_write(lab: Lab, person: Person, volume: Volume) -> Text | None:
    if why := why_not_read(lab, person, volume):
        return why
    if lab.suspension:
        return lab.suspension.text
    if not lab.permits(person, Role.LAUNCHER):
        return _("You can download these files, but no longer change them.")
    if volume.locked:
        return _("{volume} is locked read-only. An owner can unlock it.", volume=volume.label)
    if is_kept_from_writing(lab, person, volume) and not person.admin:
        return _("Only editors and owners can write to {volume}.", volume=volume.label)
    return None
