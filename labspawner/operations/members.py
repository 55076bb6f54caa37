"""Giving users and groups a role in a lab, and taking it away."""

from dataclasses import replace
from typing import Annotated, Literal

from pydantic import Field

from labspawner.cluster.lab_objects import member_list
from labspawner.core.events import Action
from labspawner.core.fields import Fields, ShortText, read
from labspawner.core.labs import Lab, Person, Role
from labspawner.core.refusals import Code, refuse
from labspawner.core.text import _, quoted
from labspawner.operations.access import require
from labspawner.operations.context import Context

MemberKind = Literal["user", "group"]
MOST_MEMBERS = 2000


class _Membership(Fields):
    role: Annotated[Role, Field(strict=False)]


class _Group(Fields):
    group: ShortText


class Members(Context):
    """Only the `Lab` object is written here. The warden stops the work of those who lose out."""

    async def set(
        self, caller: Person, lab_name: str, kind: MemberKind, name: str, body: object
    ) -> Lab:
        async with self.store.editing(lab_name):
            lab = self.lab(caller, lab_name, Role.OWNER)
            role = read(_Membership, body).role
            name = self._normalized(kind, name)
            changed = await self._write(lab, kind, name, role)
        if changed:
            self.events.publish(
                Action.MEMBER_SET, caller.name, lab.name, role=role.value, **{kind: name}
            )
        return self.inventory.snapshot().labs.get(lab.name, lab)

    async def remove(self, caller: Person, lab_name: str, kind: MemberKind, name: str) -> None:
        async with self.store.editing(lab_name):
            lab = self.lab(caller, lab_name)
            # An entry written with kubectl may be in a spelling that nobody can sign in under.
            if name not in _roles(lab, kind):
                name = self._normalized(kind, name)
            if (kind, name) != ("user", caller.name):
                require(lab, caller, Role.OWNER)
            if not await self._write(lab, kind, name, None):
                text = _(
                    "{name} is not listed in lab {lab}. Someone who is there through a group "
                    "leaves it by leaving that group.",
                    name=quoted(name),
                    lab=lab.name,
                )
                raise refuse(Code.NOT_FOUND, text)
        self.events.publish(Action.MEMBER_REMOVED, caller.name, lab.name, **{kind: name})

    def has_owner(self, lab: Lab) -> bool:
        groups = (group for group, role in lab.groups.items() if role is Role.OWNER)
        return bool(lab.owners) or any(map(self.people.in_group, groups))

    def _normalized(self, kind: MemberKind, name: str) -> str:
        if kind == "user":
            return self.people.normalize_name(name, "user")
        return read(_Group, {"group": name}).group

    async def _write(self, lab: Lab, kind: MemberKind, name: str, role: Role | None) -> bool:
        """Whether anything changed."""
        roles = _roles(lab, kind)
        if roles.pop(name, None) is role:
            return False
        if role is not None:
            roles[name] = role
        after = replace(lab, users=roles) if kind == "user" else replace(lab, groups=roles)
        if self.has_owner(lab) and not self.has_owner(after):
            text = _(
                "That would leave lab {lab} with no owner. Make someone else an owner first, "
                "or delete the lab.",
                lab=lab.name,
            )
            raise refuse(Code.NOT_ALLOWED, text)
        members = member_list(after.users, after.groups)
        if len(members) > MOST_MEMBERS:
            text = _("A lab can list {most} members. Add a group instead.", most=MOST_MEMBERS)
            raise refuse(Code.OVER_LIMIT, text)
        await self.store.change(lab.name, {"spec": {"members": members}})
        return True


def _roles(lab: Lab, kind: MemberKind) -> dict[str, Role]:
    return dict(lab.users if kind == "user" else lab.groups)
