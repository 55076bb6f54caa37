"""Giving users and groups a role in a lab, and taking it away."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.client.locks import KeyedLocks
from labspawner.cluster.objects.labs import member_list
from labspawner.cluster.stores.labs import LabStore
from labspawner.cluster.stores.writes import redone_if_outdated
from labspawner.core.admission.checks.membership import refuse_if_invalid
from labspawner.core.base.fields import End, Fields, ShortText, read
from labspawner.core.base.refusals import Code, invalid, refuse
from labspawner.core.base.text import _, quoted
from labspawner.core.model.events import Action, Events
from labspawner.core.model.labs import Lab, Member, MemberKind, Person, Role
from labspawner.operations.access import LabAccess, require
from labspawner.operations.labs.settings import refuse_if_past
from labspawner.operations.servers import People

MOST_MEMBERS = 2000
# The list is mirrored in the namespace's annotations, which hold 256 KiB in all.
_MOST_BYTES = 200 * 1024


class _Membership(Fields):
    role: Annotated[Role, Field(strict=False)]
    ends: End | None = None


class _Group(Fields):
    group: ShortText


@dataclass(frozen=True)
class Members:
    """A lab's members. The membership controller then stops the work of those who lose access."""

    cache: ClusterCache
    access: LabAccess
    locks: KeyedLocks
    lab_store: LabStore
    events: Events
    people: People

    @redone_if_outdated
    async def set(
        self, caller: Person, lab_name: str, kind: MemberKind, name: str, body: object
    ) -> Lab:
        async with self.locks.held(lab_name):
            lab = self.access.lab(caller, lab_name, Role.OWNER)
            asked = read(_Membership, body)
            member = Member(kind, self.normalized(kind, name), asked.role, asked.ends)
            if member not in lab.members:
                if member.ends:
                    refuse_if_past("ends", member.ends, self.events.clock())
                await self.write(lab, [*_without(lab, kind, member.name), member])
                earlier = {(each.kind, each.name): each for each in lab.members}
                details = member_details(member, earlier.get((kind, member.name)))
                self.events.publish(Action.MEMBER_SET, caller.name, lab.name, **details)
        return self.cache.snapshot().labs.get(lab.name, lab)

    @redone_if_outdated
    async def remove(self, caller: Person, lab_name: str, kind: MemberKind, name: str) -> None:
        async with self.locks.held(lab_name):
            lab = self.access.lab(caller, lab_name)
            # An entry written with kubectl may be in a spelling that nobody can sign in under.
            if name not in (lab.users if kind == "user" else lab.groups):
                name = self.normalized(kind, name)
            if (kind, name) != ("user", caller.name):
                require(lab, caller, Role.OWNER)
            if len(others := _without(lab, kind, name)) == len(lab.members):
                text = _(
                    "{name} is not listed in lab {lab}. Someone who is there through a group "
                    "leaves it by leaving that group.",
                    name=quoted(name),
                    lab=lab.name,
                )
                raise refuse(Code.NOT_FOUND, text)
            await self.write(lab, others)
        self.events.publish(Action.MEMBER_REMOVED, caller.name, lab.name, **{kind: name})

    def has_owner(self, lab: Lab) -> bool:
        groups = (group for group, role in lab.groups.items() if role is Role.OWNER)
        return bool(lab.owners) or any(map(self.people.in_group, groups))

    def normalized(self, kind: MemberKind, name: str) -> str:
        if kind == "user":
            return self.people.normalize_name(name, "user")
        return read(_Group, {"group": name}).group

    def validate(self, lab: Lab, members: Sequence[Member]) -> None:
        refuse_if_invalid(lab)
        if any(each.role is Role.OWNER and each.ends for each in {*members} - {*lab.members}):
            raise invalid(
                "ends", _("An owner's membership cannot end. Give the lab an end instead.")
            )
        if self.has_owner(lab) and not self.has_owner(
            lab.with_members(members, self.events.clock())
        ):
            text = _(
                "That would leave lab {lab} with no owner. Make someone else an owner first, "
                "or delete the lab.",
                lab=lab.name,
            )
            raise refuse(Code.NOT_ALLOWED, text)
        if len(members) > MOST_MEMBERS or len(json.dumps(member_list(members))) > _MOST_BYTES:
            text = _(
                "A lab can list {most} members, or fewer with long names. Add a group instead.",
                most=MOST_MEMBERS,
            )
            raise refuse(Code.OVER_LIMIT, text)

    async def write(self, lab: Lab, members: Sequence[Member]) -> None:
        self.validate(lab, members)
        await self.lab_store.change(lab, {"spec": {"members": member_list(members)}})


def member_details(member: Member, earlier: Member | None) -> dict[str, Any]:
    """A membership as an event's details, with the role that it had, if it is not new."""
    (details,) = member_list([member])
    return details | {"earlier": {"role": earlier.role.value}} if earlier else details


def _without(lab: Lab, kind: MemberKind, name: str) -> list[Member]:
    return [each for each in lab.members if (each.kind, each.name) != (kind, name)]
