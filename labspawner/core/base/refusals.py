"""A refusal as data. `wording` makes sentences of it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Any

from labspawner.core.base.resources import Resource
from labspawner.core.base.text import Text, _, from_stored, to_stored


class Code(StrEnum):
    # It can never pass as asked.
    NOT_ALLOWED = "not_allowed"
    NOT_FOUND = "not_found"
    INVALID_OPTION = "invalid_option"
    STORAGE_CLASS_NOT_ALLOWED = "storage_class_not_allowed"
    NAME_TAKEN = "name_taken"
    ALREADY_RUNNING = "already_running"
    BELOW_USAGE = "below_usage"
    OVER_LIMIT = "over_limit"
    LAB_TOO_SMALL = "lab_too_small"
    TENANT_TOO_SMALL = "tenant_too_small"
    NO_SUCH_HARDWARE = "no_such_hardware"
    UNCONFIRMED = "unconfirmed"
    STALE = "stale"
    VOLUME_FULL = "volume_full"
    # It may pass later.
    LAB_FULL = "lab_full"
    TENANT_FULL = "tenant_full"
    CLUSTER_FULL = "cluster_full"
    BOOKING_AHEAD = "booking_ahead"
    VOLUME_BUSY = "volume_busy"
    LAB_NOT_READY = "lab_not_ready"
    HUB_BUSY = "hub_busy"
    CLUSTER_UNREACHABLE = "cluster_unreachable"

    @property
    def rank(self) -> int:
        """Its place among a refusal's reasons. Lasting codes come before retryable ones."""
        return _RANKS[self]

    @property
    def retryable(self) -> bool:
        return self.rank >= Code.LAB_FULL.rank

    @property
    def status(self) -> int:
        return _STATUSES.get(self, 409)


_RANKS = {code: rank for rank, code in enumerate(Code)}
_STATUSES = {
    Code.INVALID_OPTION: 400,
    Code.STORAGE_CLASS_NOT_ALLOWED: 400,
    Code.NOT_ALLOWED: 403,
    Code.NOT_FOUND: 404,
    Code.HUB_BUSY: 429,
    Code.CLUSTER_UNREACHABLE: 503,
}


class Kind(StrEnum):
    """What can hold part of a limit."""

    NOTEBOOK = "notebook"
    JOB = "job"
    WAITER = "waiter"
    POD = "pod"
    COPY = "copy"
    WORKSPACE = "workspace"
    DATA = "data"
    LAB = "lab"
    OTHERS = "others"


@dataclass(frozen=True)
class Holder:
    kind: Kind
    amount: int
    name: str | None = None
    user: str | None = None
    owners: tuple[str, ...] = ()


@dataclass(frozen=True)
class Shortage:
    """A limit that an amount does not fit under. `of` names the lab or tenant that has it."""

    code: Code
    resource: Resource
    asked: int
    free: int
    limit: int
    of: str = ""
    holders: tuple[Holder, ...] = ()
    cards: int = 0
    """The number of cards on one node that the amounts are each for, or 0 if not per card."""
    note: Text | None = None
    passes: bool = False
    is_outage: bool = False
    """Whether no node is in service for it, so that the note says all and the amounts nothing."""

    @property
    def retryable(self) -> bool:
        return self.passes or self.code.retryable


@dataclass(frozen=True)
class Promised(Shortage):
    """A shortage of room that is free, but is guaranteed or booked."""

    free_until: datetime | None = None
    """If it is booked only from later on, the time by which work there has to end."""
    spare_fits: bool = False
    """Whether the same would start now as a spare job."""


@dataclass(frozen=True)
class Objection:
    """A reason that has no amounts. `field` names the input at fault, if one is."""

    code: Code
    text: Text
    field: str | None = None
    holders: tuple[Holder, ...] = ()
    passes: bool = False
    """Whether waiting can end it although its code is not retryable, as at a personal limit."""

    @property
    def retryable(self) -> bool:
        return self.passes or self.code.retryable


Reason = Shortage | Objection


class FixKind(StrEnum):
    SMALLER = "smaller"
    LARGER = "larger"
    NO_GPU = "no_gpu"
    NO_VOLUME = "no_volume"
    OTHER_MODEL = "other_model"
    OTHER_LAB = "other_lab"
    OTHER_PARTITION = "other_partition"
    STOP = "stop"
    GROW_LAB = "grow_lab"
    GROW_WORKSPACE = "grow_workspace"
    OTHER_SIZE = "other_size"
    ANYWAY = "anyway"
    OTHER_COLUMN = "other_column"
    OTHER_NAME = "other_name"
    OVERWRITE = "overwrite"
    SPARE = "spare"
    SHORTER = "shorter"
    LATER = "later"


@dataclass(frozen=True)
class Fix:
    """A whole request that passed the check. `advice` is its label as part of a sentence."""

    label: Text
    advice: Text
    options: Mapping[str, Any]
    kind: FixKind


@dataclass(frozen=True)
class Problem:
    """Why something failed after it was accepted. `details` is Kubernetes' own text."""

    code: str
    text: Text
    details: str = ""

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Problem:
        return cls(stored["code"], from_stored(stored["text"]), stored["details"])

    def to_json(self) -> dict[str, Any]:
        return {"code": str(self.code), "text": to_stored(self.text), "details": self.details}


# The codes of the problems that come with a fix.
OUT_OF_MEMORY = "out_of_memory"
DISK_FULL = "disk_full"

HOOK_REFUSED = "hook_refused"


class Refusal(Exception):
    """Every reason why something cannot be done. `subject` is the kind of thing asked for."""

    def __init__(
        self,
        reasons: Iterable[Reason],
        fixes: Iterable[Fix] = (),
        *,
        subject: Kind = Kind.NOTEBOOK,
        asker: str | None = None,
    ) -> None:
        self.reasons = tuple(sorted(reasons, key=lambda reason: reason.code.rank))
        self.fixes = tuple(fixes)
        self.subject = subject
        self.asker = asker
        super().__init__(", ".join(reason.code for reason in self.reasons))

    @property
    def code(self) -> Code:
        return self.reasons[0].code

    @property
    def retryable(self) -> bool:
        return all(reason.retryable for reason in self.reasons)


class Failure(Exception):
    """An admitted launch that did not start."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem.code)
        self.problem = problem


def refuse(code: Code, text: Text) -> Refusal:
    return Refusal([Objection(code, text)])


FIELD_PROBLEM = _("{field}: {problem}")


def bad_field(field: str, text: Text) -> Objection:
    words = Text(FIELD_PROBLEM.message, {"field": field, "problem": text})
    return Objection(Code.INVALID_OPTION, words, field)


def invalid(field: str, text: Text) -> Refusal:
    return Refusal([bad_field(field, text)])


def unreachable() -> Refusal:
    return refuse(
        Code.CLUSTER_UNREACHABLE,
        _(
            "The hub cannot see the cluster right now, so it does not know what is free. "
            "Running notebooks are not affected. Try again in a moment."
        ),
    )
