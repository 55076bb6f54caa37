"""The three methods of the hub that are wrapped, since it has no hook in their place."""

import inspect
from collections.abc import Awaitable, Callable
from typing import Any

from jupyterhub.app import JupyterHub
from jupyterhub.handlers import BaseHandler
from jupyterhub.user import User
from jupyterhub.utils import maybe_future

from labspawner.hub.compat.protocols import HubHandler, HubSpawner, HubUser


def before_each_start(step: Callable[[HubHandler, HubUser, str, Any], None]) -> None:
    """Call `step` with the handler, user, server's name and options before each start.

    The spawner itself is first asked when the server's token and OAuth client have been written.
    """
    spawn_single_user = BaseHandler.spawn_single_user
    signature = inspect.signature(spawn_single_user)

    async def after_our_step(handler: BaseHandler, user: User, *others: Any, **named: Any) -> Any:
        given = signature.bind(handler, user, *others, **named).arguments
        step(handler, user, given.get("server_name", ""), given.get("options"))
        return await spawn_single_user(handler, user, *others, **named)

    BaseHandler.spawn_single_user = after_our_step


def before_each_stop(step: Callable[[HubSpawner, str | None], None]) -> None:
    """Call `step` with the spawner and who asks before each stop. The hub tells no hook who."""
    stop_single_user = BaseHandler.stop_single_user

    async def after_our_step(handler: BaseHandler, user: User, server_name: str = "") -> Any:
        if spawner := user.spawners.get(server_name):
            step(spawner, getattr(handler.current_user, "name", None))
        return await stop_single_user(handler, user, server_name)

    BaseHandler.stop_single_user = after_our_step


def before_user_deletion(app: JupyterHub, step: Callable[[str], Awaitable[None]]) -> None:
    """Await `step` with a user's name before their deletion.

    The authenticator's method is all that the hub calls before it gives up on a busy user.
    """
    delete_user = app.authenticator.delete_user

    async def after_our_step(user: User) -> None:
        await step(user.name)
        await maybe_future(delete_user(user))

    app.authenticator.delete_user = after_our_step
