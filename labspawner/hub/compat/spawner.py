"""KubeSpawner's private methods: those that are overridden, and those that are called."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from dataclasses import dataclass
from typing import Any

from jupyterhub.utils import maybe_future
from kubernetes_asyncio.client import ApiClient
from kubespawner import KubeSpawner
from kubespawner.utils import get_k8s_model

from labspawner.cluster.client.api import Json
from labspawner.hub.compat.eager import eagerly

# Not initialised, since that opens a session, which turning models into JSON does not need.
to_json: Callable[[Any], Any] = object.__new__(ApiClient).sanitize_for_serialization


class StartBypassed(Exception):
    """A subclass went round the start that a lab's pod has to take."""


@dataclass(frozen=True)
class SharedReflector:
    """As much of KubeSpawner's pod reflector as it uses, fed by our own watch."""

    pods: Mapping[str, Json]


class HookedKubeSpawner(KubeSpawner):  # type: ignore[misc]
    """KubeSpawner with the hooks that it lacks."""

    start_in_lab: Callable[[], Coroutine[Any, Any, str]] | None = None
    """What runs in place of KubeSpawner's own start, below whatever a subclass adds to that."""

    async def admit(self) -> None:
        """Runs before the operator's `pre_spawn_hook`, and may refuse."""

    def check_finished_pod(self, pod: Json) -> None:
        """Runs after every hook, just before KubeSpawner creates a pod, and may refuse."""

    def shared_reflector(self) -> SharedReflector | None:
        """The reflector to use in place of KubeSpawner's own, or None to let it start one."""
        return None

    def start(self) -> Awaitable[str]:
        if self.start_in_lab is None:
            return super().start()  # type: ignore[no-any-return]
        # Eagerly, so that a refusal by the final check still reaches the hub's REST caller.
        self._start_future = eagerly(self._start())
        return self._start_future

    async def _start(self) -> str:
        return await (self.start_in_lab or super()._start)()

    async def _make_create_pod_request(self, pod: Any, *others: Any, **named: Any) -> Any:
        if self.start_in_lab is not None:
            raise StartBypassed
        self.check_finished_pod(to_json(pod))
        return await super()._make_create_pod_request(pod, *others, **named)

    async def _run_apply_user_options(self, user_options: Any) -> None:
        # The hub awaits this in line, where a public hook would cost a turn of the loop. After
        # that turn the hub's REST route has answered 202, and a refusal can no longer reach it.
        await self.admit()
        await self.run_apply_user_options()

    async def run_apply_user_options(self) -> None:
        if self.apply_user_options:
            await super()._run_apply_user_options(self.user_options)

    @property
    def pod_reflector(self) -> Any:
        return self.shared_reflector() or super().pod_reflector

    async def _start_watching_pods(self, replace: bool = False) -> Any:
        return self.shared_reflector() or await super()._start_watching_pods(replace)


async def profiles_of(spawner: KubeSpawner) -> list[Json]:
    """A copy of the profile list, with slugs and defaults filled in."""
    profiles = spawner._sorted_dict_values(spawner.profile_list)
    if callable(profiles):
        profiles = await resolved(profiles(spawner))
    return list(spawner._get_initialized_profile_list(profiles) or ())


async def resolved(result: Any) -> Any:
    """What a hook returned, in any of the hub's styles. A coroutine runs in the caller's turn."""
    return await (result if inspect.isawaitable(result) else maybe_future(result))


def is_stock_form(spawner: KubeSpawner, form: Any) -> bool:
    """Whether an `options_form` is the one that KubeSpawner sets for a callable profile list."""
    return bool(form == spawner._render_options_form_dynamically)


def as_manifests(model: type, given: Any) -> list[Json]:
    """A trait's value as JSON. Traits hold lists or dicts, of models or of dicts."""
    entries = KubeSpawner._sorted_dict_values(None, given) or ()
    manifests: list[Json] = to_json([get_k8s_model(model, each) for each in entries])
    return manifests


def expand(spawner: KubeSpawner, template: str) -> str:
    return str(spawner._expand_user_properties(template)) if "{" in template else template


def pod_url(spawner: KubeSpawner, pod: Json) -> str:
    return str(spawner._get_pod_url(pod))


def default_namespace() -> str:
    return str(KubeSpawner._namespace_default(None))


def start_in_progress(spawner: KubeSpawner) -> "asyncio.Future[None] | None":
    """The hub's whole start, which stays unfinished while it cleans up after a failure."""
    start = spawner._spawn_future
    return start if start and not start.done() else None


def stop_in_progress(spawner: KubeSpawner) -> "asyncio.Future[None] | None":
    stop: asyncio.Future[None] | None = getattr(spawner, "_stop_future", None)
    return stop
