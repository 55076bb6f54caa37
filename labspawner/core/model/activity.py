"""An event as one line of a lab's activity."""

from collections.abc import Mapping
from typing import Any

from labspawner.core.base.resources import Resource
from labspawner.core.base.text import Text, Value, _, sentences
from labspawner.core.model.events import Action, Event
from labspawner.core.model.labs import ROLE_NAMES, Role
from labspawner.core.model.particulars import amount_of, notebook_name, particulars, problem_of

_LINES = {
    Action.LAB_CREATED: _("{actor} created the lab at size {size}."),
    Action.LAB_RESIZED: _("{actor} resized the lab to size {size}."),
    Action.LAB_MOVED: _("{actor} moved the lab to tenant {name}."),
    Action.LAB_DELETED: _("{actor} deleted the lab."),
    Action.LAB_RESTORED: _("{actor} rebuilt the lab's record from its namespace."),
    Action.LAB_UNDELETED: _("{actor} restored the lab from the trash."),
    Action.LAB_PURGED: _("{actor} deleted the lab from the trash, for good."),
    Action.LAB_SUSPENDED: _("{actor} suspended the lab."),
    Action.LAB_RESUMED: _("{actor} lifted the lab's suspension."),
    Action.LAB_END_SET: _("{actor} changed when the lab ends."),
    Action.LAB_ENDED: _("{actor} ended the lab, at the time that was set."),
    Action.DEFAULTS_SET: _("{actor} changed the launch defaults."),
    Action.MEMBER_LIMIT_SET: _("{actor} changed the limit for each member."),
    Action.BOOST_GRANTED: _("{actor} granted the lab a boost."),
    Action.BOOST_ENDED: _("{actor} ended the lab's boost."),
    Action.INVITATION_CREATED: _("{actor} made an invitation link for the role {role}."),
    Action.INVITATION_REVOKED: _("{actor} revoked an invitation link."),
    Action.MEMBER_JOINED: _("{actor} joined by a link, with the role {role}."),
    Action.MEMBER_ENDED: _("The membership of {member} has ended."),
    Action.HOME_COPIED: _("{user}'s home was copied into {name}."),
    Action.HOME_NOT_COPIED: _("{user}'s home was not copied whole into {name}."),
    Action.MAINTENANCE_BEGAN: _("{actor} put the node {name} into maintenance."),
    Action.MAINTENANCE_ENDED: _("{actor} ended the maintenance of the node {name}."),
    Action.MEMBER_SET: _("{actor} gave {member} the role {role}."),
    Action.MEMBER_REMOVED: _("{actor} removed {member}."),
    Action.USER_DELETED: _("The user {user} was deleted from the hub."),
    Action.USER_RENAMED: _("The user {user} was renamed to {name}."),
    Action.VOLUME_CREATED: _("{actor} created the volume {name}, of {disk}."),
    Action.VOLUME_GROWN: _("{actor} grew the volume {name} to {disk}."),
    Action.VOLUME_LOCKED: _("{actor} locked the volume {name} read-only."),
    Action.VOLUME_UNLOCKED: _("{actor} unlocked the volume {name}."),
    Action.VOLUME_DELETED: _("{actor} deleted the volume {name}."),
    Action.VOLUME_UNDELETED: _("{actor} restored the volume {name} from the trash."),
    Action.VOLUME_PURGED: _("{actor} deleted the volume {name} from the trash, for good."),
    Action.SECRET_SET: _("{actor} set the shared secret {name}."),
    Action.SECRET_DELETED: _("{actor} deleted the shared secret {name}."),
    Action.WORKSPACE_MOVED: _("{actor} attached {volume} to {user}'s notebook {name}."),
    Action.WORKSPACE_DOWNLOADED: _("{actor} downloaded the workspace {name}."),
    Action.LAUNCHED: _("{actor} launched {notebook}."),
    Action.STOPPED: _("{actor} stopped {notebook}."),
    Action.FAILED: _("{user}'s notebook {name} failed."),
    Action.REFUSED: _("{actor} was refused."),
    Action.WAIT_BEGAN: _("{user} joined the waitlist with {name}."),
    Action.WAIT_ENDED: _("{user}'s turn came for {name}."),
    Action.WAIT_LEFT: _("{user} is no longer waiting with {name}."),
    Action.JOB_SUBMITTED: _("{actor} submitted the job {name}."),
    Action.JOB_STARTED: _("{user}'s job {name} started."),
    Action.JOB_EXTENDED: _("{user}'s job {name} was given {minutes} minutes in all."),
    Action.JOB_SPARE_SET: _("{user}'s job {name} was changed."),
    Action.BOOKING_MADE: _("{actor} made a booking."),
    Action.BOOKING_CANCELLED: _("{actor} cancelled a booking."),
    Action.BOOKING_RETURNED: _("{actor} gave a booking back, since nothing used it."),
    Action.BOOKING_BROKEN: _("{actor} found that a booking had lost some of its cards."),
    Action.JOB_REQUEUED: _("{user}'s job {name} was queued again."),
    Action.JOB_SUCCEEDED: _("{user}'s job {name} succeeded."),
    Action.JOB_FAILED: _("{user}'s job {name} failed."),
    Action.JOB_CANCELLED: _("{actor} cancelled {user}'s job {name}."),
    Action.NOTEBOOK_EDITED: _("{actor} changed the settings of {notebook}."),
    Action.NOTEBOOK_REMOVED: _("{actor} deleted {notebook}."),
    Action.NOTEBOOK_OPENED: _("{actor} opened {notebook} to the lab."),
    Action.NOTEBOOK_CLOSED: _("{actor} closed {notebook} to the lab."),
}


def describe(event: Event) -> Text:
    """All that there is to say of an event, beginning with what earlier releases said."""
    return sentences(filter(None, [headline(event), problem_of(event), *particulars(event)]))


def headline(event: Event) -> Text:
    """Who did what, in one sentence."""
    return Text(_LINES[event.action].message, _values(event.actor, event.details))


def _values(actor: str | None, details: Mapping[str, Any]) -> dict[str, Value]:
    user, group = details.get("user") or actor or "", details.get("group")
    name = notebook_name(details)
    return {
        "actor": actor or _("The hub"),
        "user": user,
        "name": name,
        "notebook": _("the notebook {name}", name=name)
        if user == actor
        else _("{user}'s notebook {name}", user=user, name=name),
        "member": _("the group {group}", group=group) if group else user,
        "role": ROLE_NAMES[Role(details.get("role", Role.VIEWER))],
        "size": details.get("size") or _("Custom"),
        "volume": details.get("volume", ""),
        "minutes": details.get("minutes", 0),
        "disk": Resource.DISK.in_words(amount_of(Resource.DISK, details.get("disk", 0))),
    }
