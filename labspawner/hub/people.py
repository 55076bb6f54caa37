"""The hub's users and groups, as the use cases see them."""

from jupyterhub import orm

from labspawner.core.base.refusals import invalid
from labspawner.core.base.text import _, quoted
from labspawner.core.model.labs import Person
from labspawner.hub.compat.protocols import HubHandler, HubUser


def person_of(user: HubUser, *, admin: bool = False) -> Person:
    return Person(user.name, frozenset(group.name for group in user.groups), admin)


class HubPeople:
    def __init__(self, handler: HubHandler) -> None:
        self._handler = handler

    def find(self, user: str) -> Person | None:
        row = orm.User.find(self._handler.db, user)
        return person_of(row) if row else None

    def in_group(self, group: str) -> list[str]:
        row = orm.Group.find(self._handler.db, group)
        return [user.name for user in row.users] if row else []

    def normalize_name(self, user: str, field: str) -> str:
        authenticator = self._handler.authenticator
        name: str = authenticator.normalize_username(user)
        if not (authenticator.validate_username(name) and name.isprintable() and len(name) < 256):
            raise invalid(field, _("{given} cannot be a user's name.", given=quoted(user)))
        return name
