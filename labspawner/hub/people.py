"""The hub's users and groups, as the use cases see them."""

from collections.abc import Collection
from weakref import WeakValueDictionary

from jupyterhub import orm
from sqlalchemy import func
from sqlalchemy.orm import Session

from labspawner.core.base.refusals import invalid
from labspawner.core.base.text import _, quoted
from labspawner.core.model.labs import Person
from labspawner.hub.compat.protocols import HubHandler, HubUser


def person_of(user: HubUser, *, admin: bool = False) -> Person:
    return Person(user.name, frozenset(group.name for group in user.groups), admin)


class UserIndex:
    """Users' rows by name. A query for one loads its roles and servers too, and takes 3 ms."""

    def __init__(self) -> None:
        self._rows: WeakValueDictionary[str, orm.User] = WeakValueDictionary()

    def find(self, db: Session, name: str) -> orm.User | None:
        row = self._rows.get(name)
        # One that was deleted has left the session.
        if (row is None or row not in db or row.name != name) and (row := orm.User.find(db, name)):
            self._rows[name] = row
        return row


class HubPeople:
    def __init__(self, handler: HubHandler, users: UserIndex) -> None:
        self._handler = handler
        self._users = users

    def find(self, user: str) -> Person | None:
        row = self._users.find(self._handler.db, user)
        return person_of(row) if row else None

    def existing(self, users: Collection[str]) -> set[str]:
        query = self._handler.db.query(orm.User.name).filter(orm.User.name.in_(users))
        return {name for (name,) in query}

    def group_named(self, name: str) -> str | None:
        is_alike = func.lower(orm.Group.name) == func.lower(name)
        found = [each for (each,) in self._handler.db.query(orm.Group.name).filter(is_alike)]
        return name if name in found else next(iter(found), None)

    def in_group(self, group: str) -> list[str]:
        row = orm.Group.find(self._handler.db, group)
        return [user.name for user in row.users] if row else []

    def normalize_name(self, user: str, field: str) -> str:
        authenticator = self._handler.authenticator
        name: str = authenticator.normalize_username(user)
        if not (authenticator.validate_username(name) and name.isprintable() and len(name) < 256):
            raise invalid(field, _("{given} cannot be a user's name.", given=quoted(user)))
        return name
