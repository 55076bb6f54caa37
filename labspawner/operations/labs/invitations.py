"""Links by which people join a lab."""

import secrets
from dataclasses import dataclass
from datetime import timedelta
from hashlib import sha256
from typing import Literal

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.client.locks import KeyedLocks
from labspawner.cluster.objects.labs import invitation_list
from labspawner.cluster.stores.labs import LabStore
from labspawner.cluster.stores.writes import redone_if_outdated
from labspawner.core.base.fields import End, Fields, ShortText, read
from labspawner.core.base.refusals import Code, refuse
from labspawner.core.base.text import _, written
from labspawner.core.model.events import Action, Events
from labspawner.core.model.labs import Invitation, Lab, Member, Person, Role
from labspawner.operations.access import LabAccess
from labspawner.operations.labs.members import Members
from labspawner.operations.labs.settings import refuse_if_past

_MOST_OPEN = 20
_USUAL = timedelta(days=7)


class _Asked(Fields):
    role: Literal["viewer", "launcher", "editor"] = "launcher"
    expires: End | None = None


class _Code(Fields):
    code: ShortText


@dataclass(frozen=True)
class Invitations:
    cache: ClusterCache
    access: LabAccess
    locks: KeyedLocks
    lab_store: LabStore
    events: Events
    members: Members

    def open(self, caller: Person, name: str) -> list[Invitation]:
        return self._open(self.access.lab(caller, name, Role.OWNER))

    @redone_if_outdated
    async def create(self, caller: Person, name: str, body: object) -> tuple[Invitation, str]:
        """With its code, which cannot be read again."""
        async with self.locks.held(name):
            lab = self.access.lab(caller, name, Role.OWNER)
            others, now = self._open(lab), self.events.clock()
            asked, code = read(_Asked, body), secrets.token_urlsafe(18)
            expires = asked.expires or (now + _USUAL).replace(microsecond=0)
            refuse_if_past("expires", expires, now)
            if len(others) >= _MOST_OPEN:
                raise refuse(
                    Code.OVER_LIMIT,
                    _("A lab can have {most} open invitations. Revoke one first.", most=_MOST_OPEN),
                )
            invitation = Invitation(secrets.token_hex(4), _digest(code), Role(asked.role), expires)
            await self.lab_store.replace(
                lab, {"invitations": invitation_list([*others, invitation])}
            )
        self.events.publish(
            Action.INVITATION_CREATED,
            caller.name,
            name,
            id=invitation.id,
            role=asked.role,
            ends=written(expires),
        )
        return invitation, code

    @redone_if_outdated
    async def revoke(self, caller: Person, name: str, id: str) -> None:
        async with self.locks.held(name):
            lab = self.access.lab(caller, name, Role.OWNER)
            invitations = self._open(lab)
            if len(others := [each for each in invitations if each.id != id]) == len(invitations):
                raise refuse(Code.NOT_FOUND, _("It no longer exists."))
            await self.lab_store.replace(lab, {"invitations": invitation_list(others) or None})
        role = next(each.role for each in invitations if each.id == id)
        self.events.publish(Action.INVITATION_REVOKED, caller.name, name, id=id, role=role.value)

    @redone_if_outdated
    async def accept(self, caller: Person, name: str, body: object) -> tuple[Lab, Role]:
        """The lab, and the role that the link is for.

        Someone who is listed already keeps their entry, so a link undoes no demotion or end.
        """
        digest = _digest(read(_Code, body).code)
        async with self.locks.held(name):
            lab = self.cache.snapshot().labs.get(name)
            found = [
                each
                for each in (self._open(lab) if lab else ())
                if secrets.compare_digest(each.digest.encode(), digest.encode())
            ]
            if not (lab and found and caller.name):
                raise refuse(
                    Code.NOT_FOUND,
                    _("This invitation has expired or was revoked. Ask for a new one."),
                )
            if caller.name not in lab.users:
                await self.members.write(
                    lab, [*lab.members, Member("user", caller.name, found[0].role)]
                )
                self.events.publish(
                    Action.MEMBER_JOINED,
                    caller.name,
                    name,
                    id=found[0].id,
                    role=found[0].role.value,
                )
        return self.access.lab(caller, name), found[0].role

    def _open(self, lab: Lab) -> list[Invitation]:
        return [each for each in lab.invitations if self.events.clock() < each.expires]


def _digest(code: str) -> str:
    return sha256(code.encode()).hexdigest()
