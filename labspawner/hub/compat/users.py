"""The private parts of the hub's users, and what differs between its versions."""

from collections.abc import Iterator
from typing import cast

from jupyterhub import orm
from jupyterhub.user import User
from sqlalchemy.orm import Session

from labspawner.hub.compat.protocols import HubHandler, HubSpawner


async def draft_spawner(user: User, name: str, handler: HubHandler | None) -> HubSpawner:
    """A spawner as the hub would prepare it for a start. The hub does not keep it or know of it."""
    spawner = user._new_spawner(name if name in user.orm_spawners else "")
    # It must not take itself for the server that may be running under that name.
    spawner.clear_state()
    spawner.handler = handler
    await spawner.run_auth_state_hook(await user.get_auth_state())
    await spawner.apply_group_overrides()
    return cast(HubSpawner, spawner)


def create_server(user: User, name: str) -> None:
    if hasattr(user, "get_or_create_spawner"):
        user.get_or_create_spawner(name, name, replace_failed=True)
    else:  # JupyterHub 5
        user.get_spawner(name, replace_failed=True)


def servers_with_same_client(db: Session, user: str, name: str) -> Iterator[orm.Spawner]:
    """The rows of other users' servers to which the hub gives the same OAuth client.

    It joins the two names with a hyphen, so li's "wei-train" and li-wei's "train" are one to it.
    """
    parts = (f"{user}-{name}" if name else user).split("-")
    splits = {"-".join(parts[:at]): "-".join(parts[at:]) for at in range(1, len(parts) + 1)}
    del splits[user]
    for other in db.query(orm.User).filter(orm.User.name.in_(splits)) if splits else ():
        if row := other.orm_spawners.get(splits[other.name]):
            yield row
