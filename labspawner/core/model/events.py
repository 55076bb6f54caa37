"""One stream of what happened, for logs, audit and notices."""

import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any

from labspawner.core.base.refusals import Problem, Refusal, Shortage
from labspawner.core.base.resources import Resource, Resources
from labspawner.core.base.text import to_stored
from labspawner.core.model.bookings import Booking
from labspawner.core.model.holdings import Volume
from labspawner.core.model.labs import Lab
from labspawner.core.model.request import Plan
from labspawner.core.model.trash import Deletion
from labspawner.core.model.wording import as_problem

Clock = Callable[[], datetime]


def system_clock() -> datetime:
    return datetime.now(UTC)


class Action(StrEnum):
    """What happened. The values are stored in the history, so none is ever changed or removed."""

    LAB_CREATED = "lab_created"
    LAB_RESIZED = "lab_resized"
    LAB_MOVED = "lab_moved"
    LAB_DELETED = "lab_deleted"
    LAB_RESTORED = "lab_restored"
    LAB_UNDELETED = "lab_undeleted"
    LAB_PURGED = "lab_purged"
    LAB_SUSPENDED = "lab_suspended"
    LAB_RESUMED = "lab_resumed"
    LAB_END_SET = "lab_end_set"
    LAB_ENDED = "lab_ended"
    DEFAULTS_SET = "defaults_set"
    MEMBER_LIMIT_SET = "member_limit_set"
    BOOST_GRANTED = "boost_granted"
    BOOST_ENDED = "boost_ended"
    INVITATION_CREATED = "invitation_created"
    INVITATION_REVOKED = "invitation_revoked"
    MEMBER_JOINED = "member_joined"
    MEMBER_ENDED = "member_ended"
    MEMBER_SET = "member_set"
    MEMBER_REMOVED = "member_removed"
    USER_DELETED = "user_deleted"
    USER_RENAMED = "user_renamed"
    VOLUME_CREATED = "volume_created"
    VOLUME_GROWN = "volume_grown"
    VOLUME_LOCKED = "volume_locked"
    VOLUME_UNLOCKED = "volume_unlocked"
    VOLUME_DELETED = "volume_deleted"
    VOLUME_UNDELETED = "volume_undeleted"
    VOLUME_PURGED = "volume_purged"
    SECRET_SET = "secret_set"
    SECRET_DELETED = "secret_deleted"
    WORKSPACE_MOVED = "workspace_moved"
    WORKSPACE_DOWNLOADED = "workspace_downloaded"
    HOME_COPIED = "home_copied"
    HOME_NOT_COPIED = "home_not_copied"
    MAINTENANCE_BEGAN = "maintenance_began"
    MAINTENANCE_ENDED = "maintenance_ended"
    LAUNCHED = "launched"
    REFUSED = "refused"
    FAILED = "failed"
    STOPPED = "stopped"
    WAIT_BEGAN = "wait_began"
    WAIT_ENDED = "wait_ended"
    WAIT_LEFT = "wait_left"
    JOB_SUBMITTED = "job_submitted"
    JOB_STARTED = "job_started"
    JOB_EXTENDED = "job_extended"
    JOB_SPARE_SET = "job_spare_set"
    JOB_REQUEUED = "job_requeued"
    JOB_SUCCEEDED = "job_succeeded"
    JOB_FAILED = "job_failed"
    JOB_CANCELLED = "job_cancelled"
    BOOKING_MADE = "booking_made"
    BOOKING_CANCELLED = "booking_cancelled"
    BOOKING_RETURNED = "booking_returned"
    BOOKING_BROKEN = "booking_broken"
    NOTEBOOK_EDITED = "notebook_edited"
    NOTEBOOK_REMOVED = "notebook_removed"
    NOTEBOOK_OPENED = "notebook_opened"
    NOTEBOOK_CLOSED = "notebook_closed"


@dataclass(frozen=True)
class Event:
    """One thing that happened. With no `actor`, the hub itself did it. `details` is JSON."""

    time: datetime
    action: Action
    actor: str | None
    lab: str
    lab_id: str | None
    details: Mapping[str, Any] = field(default_factory=dict)
    id: int | None = field(default=None, compare=False)
    """Its row in the history, if it was read from there."""


def problem_details(problem: Problem | None) -> dict[str, Any]:
    """A problem as an event's details, without Kubernetes' own text, which can hold a log."""
    if problem is None:
        return {}
    # The database can search only what has been put into words.
    text = to_stored(problem.text) | {"english": str(problem.text)}
    return {"code": str(problem.code), "problem": text}


def refusal_details(refusal: Refusal) -> dict[str, Any]:
    """Why something was refused or has to wait, and how much it asked for of what it lacks."""
    first = refusal.reasons[0]
    details = problem_details(as_problem(refusal)) | {"resource": None}
    if isinstance(first, Shortage):
        details |= {"resource": str(first.resource), "asked": first.resource.public(first.asked)}
    return details


def plan_details(plan: Plan) -> dict[str, Any]:
    """What a notebook or job takes. `model` is that of its cards, or else the one it asks for."""
    asked = plan.gpu.model if plan.gpu else None
    return {
        **({"spare": True} if plan.workload.is_spare else {}),
        **({"booking": plan.booking.id} if plan.booking else {}),
        **plan.workload.demand.public(),
        "gpus": plan.workload.gpus,
        "model": plan.cards[0].model if plan.cards else asked,
    }


def booking_details(booking: Booking) -> dict[str, Any]:
    period = {"start": booking.start.isoformat(), "end": booking.end.isoformat()}
    return {"booking": booking.id, "gpus": booking.gpus, "model": booking.model, **period}


def size_details(size: str | None, budget: Resources | None) -> dict[str, Any]:
    """A lab's size, which is None for a custom one, and its amounts."""
    return {"size": size, **(budget.public() if budget else {})}


def volume_details(volume: Volume, size: int) -> dict[str, Any]:
    """A volume as an event's details, at the size that it has or is to get."""
    details: dict[str, Any] = {
        "name": volume.label,
        "user": volume.user,
        "disk": Resource.DISK.public(size),
    }
    if volume.former_user:
        details["former_user"] = volume.former_user
    if size != volume.size:
        details["earlier"] = {"disk": Resource.DISK.public(volume.size)}
    return details


def trash_details(deletion: Deletion | None) -> dict[str, Any]:
    return {"trash_until": deletion.until.isoformat()} if deletion else {}


class Events:
    """Publishes events. Listeners are called synchronously, so they must hand slow work off."""

    def __init__(
        self, clock: Clock, id_of: Callable[[str], str | None], log: logging.Logger
    ) -> None:
        self.clock = clock
        self._id_of = id_of
        self._log = log
        self._listeners: list[Callable[[Event], None]] = []

    def subscribe(self, listener: Callable[[Event], None]) -> None:
        self._listeners.append(listener)

    def publish(self, action: Action, actor: str | None, lab: str, /, **details: Any) -> None:
        self._tell(Event(self.clock(), action, actor, lab, self._id_of(lab), details))

    def publish_for(self, lab: Lab, action: Action, actor: str | None, /, **details: Any) -> None:
        """Publish an event of a lab that may have been deleted, and whose name may be another's."""
        self._tell(Event(self.clock(), action, actor, lab.name, lab.id, details))

    def _tell(self, event: Event) -> None:
        for listener in self._listeners:
            try:
                listener(event)
            except Exception:
                # What the event reports has already happened, and must not look as if it failed.
                self._log.exception("A listener failed on %s in lab %r", event.action, event.lab)

    @contextmanager
    def refusals(
        self, actor: str | None, lab: str, subject: str, **details: Any
    ) -> Iterator[dict[str, Any]]:
        """Publish a refusal that is raised inside. Yields its details, which can be added to."""
        try:
            yield details
        except Refusal as refusal:
            details |= refusal_details(refusal)
            self.publish(Action.REFUSED, actor, lab, subject=str(subject), **details)
            raise
