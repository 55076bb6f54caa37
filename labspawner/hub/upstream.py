"""Every private name of JupyterHub and KubeSpawner that labspawner relies on.

Keeping them in one place makes a new upstream release a matter of reading this file.
"""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

from jinja2.runtime import Context
from jupyterhub.handlers import BaseHandler
from jupyterhub.utils import maybe_future
from kubespawner import KubeSpawner
from kubespawner.utils import get_k8s_model
from tornado.httputil import HTTPServerRequest

from labspawner.cluster.api import Json


@dataclass(frozen=True)
class SharedReflector:
    """As much of KubeSpawner's pod reflector as it uses, fed by our own watch."""

    pods: Mapping[str, Json]


class HookedKubeSpawner(KubeSpawner):  # type: ignore[misc]
    """KubeSpawner with two hooks that it lacks."""

    async def admit(self) -> None:
        """Runs before the operator's `pre_spawn_hook`, and may refuse."""

    def shared_reflector(self) -> SharedReflector | None:
        """With None, KubeSpawner starts a reflector of its own."""
        return None

    async def _run_apply_user_options(self, user_options: Any) -> None:
        # The hub awaits this in line, where a public hook would cost a turn of the loop. After
        # that turn the hub's REST route has answered 202, and a refusal can no longer reach it.
        await self.admit()
        if self.apply_user_options:
            await super()._run_apply_user_options(user_options)

    @property
    def pod_reflector(self) -> Any:
        return self.shared_reflector() or super().pod_reflector

    async def _start_watching_pods(self, replace: bool = False) -> Any:
        return self.shared_reflector() or await super()._start_watching_pods(replace)


class HandlerWithPolls(BaseHandler):  # type: ignore[misc]
    """A page that keeps itself current is no sign that its reader is there.

    Noting it would also have the hub wait for its disk, for each open page twice a minute.
    """

    @property
    def is_a_poll(self) -> bool:
        return False

    def _record_activity(self, obj: Any, timestamp: Any = None) -> bool:
        return not self.is_a_poll and bool(super()._record_activity(obj, timestamp))


async def profiles_of(spawner: Any) -> list[Json]:
    """A copy of the profile list, with slugs and defaults filled in."""
    profiles = spawner._sorted_dict_values(spawner.profile_list)
    if callable(profiles):
        profiles = profiles(spawner)
        profiles = await (profiles if inspect.isawaitable(profiles) else maybe_future(profiles))
    return list(spawner._get_initialized_profile_list(profiles) or ())


def as_manifests(spawner: Any, model: type, given: Any) -> list[Json]:
    """Traits hold lists or dicts, of models or of dicts in either spelling."""
    if not given:
        return []
    models = [get_k8s_model(model, each) for each in spawner._sorted_dict_values(given) or ()]
    manifests: list[Json] = spawner.api.api_client.sanitize_for_serialization(models)
    return manifests


def expand(spawner: Any, template: str) -> str:
    return str(spawner._expand_user_properties(template)) if "{" in template else template


def pod_url(spawner: Any, pod: Json) -> str:
    return str(spawner._get_pod_url(pod))


def default_namespace() -> str:
    return str(KubeSpawner._namespace_default(None))


def draft_spawner(user: Any, name: str) -> Any:
    """A spawner that the hub does not keep, and whose making adds no server."""
    return user._new_spawner(name if name in user.orm_spawners else "")


async def run_hooks_before_a_start(draft: Any) -> None:
    """Those that the hub runs for a server, from which a job too gets its uid and mounts."""
    await maybe_future(draft.authenticator.pre_spawn_start(draft.user, draft))
    if draft.apply_user_options:
        await KubeSpawner._run_apply_user_options(draft, draft.user_options)
    await maybe_future(draft.run_pre_spawn_hook())


def create_server(user: Any, name: str) -> None:
    if hasattr(user, "get_or_create_spawner"):
        user.get_or_create_spawner(name, name, replace_failed=True)
    else:  # JupyterHub 5
        user.get_spawner(name, replace_failed=True)


def start_in_progress(spawner: Any) -> "asyncio.Future[None] | None":
    """The hub's whole start, which stays unfinished while it cleans up after a failure."""
    start = spawner._spawn_future
    return start if start and not start.done() else None


def stop_in_progress(spawner: Any) -> "asyncio.Future[None] | None":
    stop: asyncio.Future[None] | None = getattr(spawner, "_stop_future", None)
    return stop


def handler_rendering(context: Context) -> Any:
    """The hub gives its templates no request, but this method is bound to the handler."""
    return getattr(context.get("static_url"), "__self__", None)


async def handler_without_a_request(app: Any) -> Any:
    """Routing and throttling live in the hub's handlers, so work in the background needs one.

    Returns once the hub serves.
    """
    await asyncio.shield(app._start_future)
    connection: Any = SimpleNamespace(set_close_callback=lambda callback: None)
    request = HTTPServerRequest("POST", app.hub.base_url, connection=connection)
    handler = BaseHandler(app.tornado_application, request)
    handler._jupyterhub_user = SimpleNamespace(kind="service", name=None)
    return handler


def before_each_stop(step: Callable[[Any, str | None], None]) -> None:
    """Tells `step` the spawner and who asks, which the hub tells no spawner and no hook."""
    stop_single_user = BaseHandler.stop_single_user

    async def after_our_step(handler: Any, user: Any, server_name: str = "") -> Any:
        if spawner := user.spawners.get(server_name):
            step(spawner, getattr(handler.current_user, "name", None))
        return await stop_single_user(handler, user, server_name)

    BaseHandler.stop_single_user = after_our_step


def before_user_deletion(app: Any, step: Callable[[str], Awaitable[None]]) -> None:
    """The authenticator's method is all that the hub calls before it gives up on a busy user."""
    delete_user = app.authenticator.delete_user

    async def after_our_step(user: Any) -> None:
        await step(user.name)
        await maybe_future(delete_user(user))

    app.authenticator.delete_user = after_our_step
