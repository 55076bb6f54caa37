"""Labs, and who may do what in them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import StrEnum
from typing import Any, Literal

from labspawner.core.base.refusals import Problem
from labspawner.core.base.resources import NOTHING, Resources
from labspawner.core.base.text import _, moment
from labspawner.core.model.bookings import Booking
from labspawner.core.model.trash import Deletion
from labspawner.core.model.variables import Secret


class Role(StrEnum):
    """A member's role. Each can do all that the ones before it can."""

    VIEWER = "viewer"
    LAUNCHER = "launcher"
    EDITOR = "editor"
    OWNER = "owner"

    @property
    def rank(self) -> int:
        return _RANKS[self]


_RANKS = {role: rank for rank, role in enumerate(Role)}
ROLE_NAMES = {
    Role.VIEWER: _("viewer"),
    Role.LAUNCHER: _("launcher"),
    Role.EDITOR: _("editor"),
    Role.OWNER: _("owner"),
}


class LabState(StrEnum):
    PENDING = "pending"
    PREPARING = "preparing"
    READY = "ready"
    FAILED = "failed"
    DELETING = "deleting"


@dataclass(frozen=True)
class Person:
    """Whoever asks. A hub service has no name."""

    name: str | None
    groups: frozenset[str] = frozenset()
    admin: bool = False
    only_lab: str | None = None
    """With a run's token, the one lab in which they act, and there at most as a launcher."""


MemberKind = Literal["user", "group"]


@dataclass(frozen=True)
class Member:
    kind: MemberKind
    name: str
    role: Role
    ends: datetime | None = None

    def role_at(self, now: datetime) -> Role:
        """The role in force. A membership that has ended counts as a viewer's."""
        return Role.VIEWER if self.ends and now >= self.ends else self.role


@dataclass(frozen=True)
class Invitation:
    """A link by which to join a lab. Only a hash of its code is kept."""

    id: str
    digest: str
    role: Role
    expires: datetime


@dataclass(frozen=True)
class Boost:
    """A larger budget or an added priority that an administrator has granted for a while."""

    until: datetime
    budget: Resources
    priority: int
    beneath: Resources = NOTHING
    """The lab's own budget, which it goes back to."""


@dataclass(frozen=True)
class Lab:
    """A lab as it is now: `budget`, `users` and `groups` reflect any boost or ended membership."""

    name: str
    tenant: str
    size: str | None
    budget: Resources
    namespace: str
    users: Mapping[str, Role] = field(default_factory=dict)
    groups: Mapping[str, Role] = field(default_factory=dict)
    state: LabState = LabState.PENDING
    problem: Problem | None = None
    id: str | None = None
    """Tells this lab from an earlier one of its name. None until it has a namespace of its own."""

    suspended: bool = False
    suspension_reason: str = ""
    members: tuple[Member, ...] = ()
    defaults: Mapping[str, Any] = field(default_factory=dict)
    """The launch options that fill in what a launch leaves open."""
    member_limit: Mapping[str, int] = field(default_factory=dict)
    """The limit for each member but owners, by resource and `running`."""
    invitations: tuple[Invitation, ...] = ()
    secrets: tuple[Secret, ...] = ()
    bookings: tuple[Booking, ...] = ()
    ends: datetime | None = None
    end_is_fixed: bool = False
    """Whether an administrator set `ends`, so that owners cannot put it off."""
    has_ended: bool = False
    boost: Boost | None = None
    deletion: Deletion | None = None
    """Set while it is in the trash, or on its way there."""
    version: str = field(default="", compare=False)
    """The resourceVersion of the object that it was read from."""

    @property
    def suspension(self) -> Problem | None:
        if self.ends and self.has_ended and not self.suspended:
            return Problem(
                "ended",
                _(
                    "Lab {lab} ended at {time}. Its files are kept.",
                    lab=self.name,
                    time=moment(self.ends),
                ),
            )
        if not self.suspended:
            return None
        if not self.suspension_reason:
            return Problem(
                "suspended", _("An administrator has suspended lab {lab}.", lab=self.name)
            )
        text = _(
            "An administrator has suspended lab {lab}: {reason}",
            lab=self.name,
            reason=self.suspension_reason,
        )
        return Problem("suspended", text)

    @property
    def owners(self) -> tuple[str, ...]:
        return tuple(sorted(user for user, role in self.users.items() if role is Role.OWNER))

    @property
    def own_budget(self) -> Resources:
        """The budget without any boost."""
        return self.boost.beneath if self.boost else self.budget

    def boosted(self, own_budget: Resources) -> Resources:
        """The budget that would be in force if the lab had this one of its own."""
        return own_budget.at_least(self.boost.budget) if self.boost else own_budget

    def with_members(self, members: Iterable[Member], now: datetime) -> "Lab":
        """The lab with these members. Of two entries for one name, the higher role counts."""
        members = tuple(members)
        ranked = sorted(members, key=lambda each: (each.name, each.role_at(now).rank))
        users, groups = (
            {each.name: each.role_at(now) for each in ranked if each.kind == kind}
            for kind in ("user", "group")
        )
        return replace(self, members=members, users=users, groups=groups)

    def secret(self, name: str, user: str | None) -> Secret | None:
        """A user's own secret, or with None a shared one."""
        return next((one for one in self.secrets if (one.name, one.user) == (name, user)), None)

    def secrets_for(self, user: str | None) -> list[Secret]:
        """A user's own secrets and the shared ones, by name."""
        theirs = (each for each in self.secrets if each.user in (user, None))
        return sorted(theirs, key=lambda each: (each.name, each.user is None))

    def limit_for(self, person: Person) -> Mapping[str, int]:
        return {} if self.grants(person, Role.OWNER) else self.member_limit

    def role_of(self, person: Person) -> Role | None:
        highest = self.users.get(person.name or "")
        for group in person.groups:
            if (role := self.groups.get(group)) and (highest is None or role.rank > highest.rank):
                highest = role
        return highest

    def grants(self, person: Person, role: Role) -> bool:
        """Whether membership gives at least this role. Being an admin does not."""
        held = self.role_of(person)
        return held is not None and held.rank >= role.rank

    def permits(self, person: Person, role: Role) -> bool:
        """Whether the person has at least this role, or is an admin."""
        return person.admin or self.grants(person, role)
