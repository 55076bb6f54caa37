"""The methods of the hub that are wrapped, since it has no hook in their place."""

import inspect
from collections.abc import Awaitable, Callable
from typing import Any

from jupyterhub.apihandlers.users import SpawnProgressAPIHandler, UserServerAPIHandler
from jupyterhub.app import JupyterHub
from jupyterhub.handlers import BaseHandler
from jupyterhub.handlers.pages import SpawnPendingHandler
from jupyterhub.user import User
from jupyterhub.utils import maybe_future
from tornado.web import HTTPError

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


def before_each_server_deletion(step: Callable[[str | None], None]) -> None:
    """Call `step` with who asks, in the task of each request that may delete a server."""
    delete = UserServerAPIHandler.delete

    async def after_our_step(handler: BaseHandler, *in_path: Any, **named: Any) -> None:
        step(getattr(handler.current_user, "name", None))
        await maybe_future(delete(handler, *in_path, **named))

    UserServerAPIHandler.delete = after_our_step


def before_user_deletion(app: JupyterHub, step: Callable[[str], Awaitable[None]]) -> None:
    """Await `step` with a user's name before their deletion.

    The authenticator's method is all that the hub calls before it gives up on a busy user.
    """
    delete_user = app.authenticator.delete_user

    async def after_our_step(user: User) -> None:
        await step(user.name)
        await maybe_future(delete_user(user))

    app.authenticator.delete_user = after_our_step


def with_each_progress_event(step: Callable[[HubHandler, dict[str, Any]], dict[str, Any]]) -> None:
    """Send what `step` makes of each event of a start. Only here is its reader known."""
    send_event = SpawnProgressAPIHandler.send_event

    async def after_our_step(handler: BaseHandler, event: dict[str, Any]) -> None:
        await send_event(handler, step(handler, event))

    SpawnProgressAPIHandler.send_event = after_our_step


def for_missing_progress_page(step: Callable[[Any, str, str], Awaitable[str | None]]) -> None:
    """Serve the page that `step` returns, if any, where the hub's progress page is a 404.

    It is given the handler, the user's name and the server's. The hub forgets a named server's
    spawner when that stops, and then says that there is no such server.
    """
    get = SpawnPendingHandler.get

    async def or_our_page(handler: BaseHandler, user_name: str, server_name: str = "") -> None:
        try:
            await maybe_future(get(handler, user_name, server_name))
        except HTTPError as error:
            page = await step(handler, user_name, server_name) if error.status_code == 404 else None
            if page is None:
                raise
            handler.finish(page)

    SpawnPendingHandler.get = or_our_page
