"""Seeing users come, go, and change their name or groups.

The hub has no hook for these, so its database session is listened to. A user who is merely
absent is not taken for deleted: the database may have been lost.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

from jupyterhub import orm
from sqlalchemy import event, inspect
from sqlalchemy.orm import Session, object_session

from labspawner.operations.admin.accounts import AccountChange, PendingChanges

# The hub can delete users as it starts, before anything else of ours exists.
pending_changes = PendingChanges()
person_listeners: list[Callable[[str | None], None]] = []
"""Callbacks for the name of someone who is new or whose groups changed. None means anyone."""

_UNCOMMITTED = "labspawner"


@cache
def listen() -> None:
    event.listen(orm.User, "after_insert", lambda _mapper, _connection, user: _regrouped(user))
    event.listen(orm.User, "after_update", _updated)
    event.listen(orm.User, "after_delete", _deleted)
    for change in ("append", "remove"):
        event.listen(orm.User.groups, change, lambda user, _group, _initiator: _regrouped(user))
    event.listen(orm.Group, "after_delete", _group_deleted)
    event.listen(Session, "after_commit", _committed)
    event.listen(Session, "after_rollback", lambda session: session.info.pop(_UNCOMMITTED, None))


def _updated(_mapper: Any, _connection: Any, user: Any) -> None:
    for earlier in inspect(user).attrs.name.history.deleted:
        _once_committed(user, partial(pending_changes.add, AccountChange(earlier, user.name)))


def _deleted(_mapper: Any, _connection: Any, user: Any) -> None:
    _once_committed(user, partial(pending_changes.add, AccountChange(user.name, None)))


def _regrouped(user: Any) -> None:
    for listener in person_listeners:
        _once_committed(user, partial(listener, user.name))


def _group_deleted(_mapper: Any, _connection: Any, group: Any) -> None:
    for listener in person_listeners:
        _once_committed(group, partial(listener, None))


def _once_committed(row: Any, step: Callable[[], None]) -> None:
    if session := object_session(row):
        session.info.setdefault(_UNCOMMITTED, []).append(step)


def _committed(session: Session) -> None:
    for step in session.info.pop(_UNCOMMITTED, ()):
        step()
