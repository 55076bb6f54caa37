"""Server names that JupyterHub would confuse with those of another user."""

from typing import Any

from sqlalchemy.orm import Session

from labspawner.core.base.names import free_name
from labspawner.core.base.refusals import Code, Objection, Refusal
from labspawner.core.base.text import _
from labspawner.hub.compat.protocols import HubHandler, HubUser
from labspawner.hub.compat.users import servers_with_same_client
from labspawner.hub.errors import SpawnError, language_of
from labspawner.hub.spawner.launch_request import wants_a_lab
from labspawner.hub.spawner.saved_state import SavedState


def refuse_if_ambiguous(db: Session, user: HubUser, name: str) -> None:
    """Refuse a new name that clashes with another user's server, or an old one while that runs."""
    is_new = bool(name) and name not in user.orm_spawners
    if any(is_new or row.server for row in servers_with_same_client(db, user.name, name)):
        raise _refusal(db, user, name)


def refuse_ambiguous_start(handler: HubHandler, user: HubUser, name: str, options: Any) -> None:
    """Refuse a clashing start on the hub's own routes, if either server is in a lab."""
    row = user.orm_spawners.get(name)
    is_for_a_lab = wants_a_lab(row.user_options if row and options is None else options)
    for other in servers_with_same_client(handler.db, user.name, name):
        if other.server and (is_for_a_lab or SavedState.read(other.state).placement):
            raise SpawnError(_refusal(handler.db, user, name), language_of(handler))


def _refusal(db: Session, user: HubUser, name: str) -> Refusal:
    def is_taken(each: str) -> bool:
        return each in user.orm_spawners or any(servers_with_same_client(db, user.name, each))

    text = _(
        "JupyterHub cannot tell this notebook from another user's, because of their names. "
        "Name it {free}.",
        free=free_name(name or "notebook", is_taken),
    )
    return Refusal([Objection(Code.NAME_TAKEN, text, "name")])
