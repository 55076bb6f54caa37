"""Labs, and who may do what in them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from labspawner.core.refusals import Problem
from labspawner.core.resources import Resources
from labspawner.core.text import _


class Role(StrEnum):
    """Each role can do all that the ones before it can."""

    VIEWER = "viewer"
    LAUNCHER = "launcher"
    EDITOR = "editor"
    OWNER = "owner"

    @property
    def rank(self) -> int:
        return list(Role).index(self)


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


@dataclass(frozen=True)
class Lab:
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

    @property
    def suspension(self) -> Problem | None:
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

    def role_of(self, person: Person) -> Role | None:
        roles = [role for group, role in self.groups.items() if group in person.groups]
        if person.name is not None and person.name in self.users:
            roles.append(self.users[person.name])
        return max(roles, key=lambda role: role.rank, default=None)

    def grants(self, person: Person, role: Role) -> bool:
        """Whether membership gives this much. Being an admin does not."""
        held = self.role_of(person)
        return held is not None and held.rank >= role.rank

    def permits(self, person: Person, role: Role) -> bool:
        return person.admin or self.grants(person, role)
