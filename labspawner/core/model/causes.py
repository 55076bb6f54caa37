"""What a notice belongs to, so that it can be withdrawn when that is gone."""

from dataclasses import asdict, dataclass
from enum import StrEnum
from typing import Any

from labspawner.core.model.hardware import Maintenance
from labspawner.core.model.holdings import Workload
from labspawner.core.model.labs import Member


class CauseKind(StrEnum):
    """Why someone was told. The values are stored, so none is ever changed or removed."""

    QUESTION = "question"
    RELEASED = "released"
    DECLINED = "declined"
    TURN = "turn"
    LEFT_WAITLIST = "left_waitlist"
    STOPPED = "stopped"
    SHUT_OUT = "shut_out"
    """Work has ended because its user can no longer launch in its lab."""
    JOB_SUCCEEDED = "job_succeeded"
    JOB_UNFINISHED = "job_unfinished"
    NODE = "node"
    LEASE = "lease"
    TIME_LIMIT = "time_limit"
    IDLE = "idle"
    HOME_COPY = "home_copy"
    ENDS_SOON = "ends_soon"
    ENDED = "ended"
    BOOST_LAPSED = "boost_lapsed"
    SUSPENDED = "suspended"
    RESUMED = "resumed"
    REMOVED = "removed"
    MADE_VIEWER = "made_viewer"
    LAB_DELETED = "lab_deleted"
    BOOKING = "booking"
    """A booking is in the state that was announced."""
    BOOKING_RETURNED = "booking_returned"


@dataclass(frozen=True)
class Wait:
    """What someone who asks for a release wants to start."""

    lab: str | None = None
    name: str = ""
    """With none, it is any of their notebooks."""
    is_queued: bool = False
    """Whether it was in the waitlist when they asked."""

    def is_for(self, lab: str, name: str) -> bool:
        return self.lab in (None, lab) and self.name in ("", name)


@dataclass(frozen=True)
class Cause:
    kind: CauseKind
    name: str = ""
    """The notebook, job, claim, member or booking that it is about."""
    run: str | None = None
    """Which run of that notebook or job, as `run_id` has it."""
    holder: str | None = None
    """Whose run it is, if not the recipient's."""
    terms: str = ""
    """What was announced, such as an end. Once that changes, the notice is no longer true."""
    wait: Wait | None = None

    def to_stored(self) -> dict[str, Any]:
        return {key: value for key, value in asdict(self).items() if value}

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> "Cause":
        return cls(
            CauseKind(stored["kind"]),
            name=stored.get("name", ""),
            run=stored.get("run"),
            holder=stored.get("holder"),
            terms=stored.get("terms", ""),
            wait=Wait(**stored["wait"]) if "wait" in stored else None,
        )


def run_id(workload: Workload) -> str:
    """What tells a run from a later one. It is the same for a reservation and for its pods."""
    return workload.launch or workload.id


def member_name(member: Member) -> str:
    return f"{member.kind}/{member.name}"


def node_terms(maintenance: Maintenance | None) -> str:
    """What those on a closed node were told. With no maintenance, it is only cordoned."""
    return f"{maintenance.deadline.timestamp()} {maintenance.reason}" if maintenance else ""
