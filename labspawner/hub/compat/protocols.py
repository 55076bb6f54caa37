"""The types of the hub's spawners, users and handlers, which JupyterHub does not declare.

Each lists only what labspawner uses. `Any` is left for traits that take several forms.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Coroutine, Hashable
from logging import Logger
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from jupyterhub import orm
    from jupyterhub.auth import Authenticator
    from jupyterhub.objects import Hub, Server
    from sqlalchemy.orm import Session
    from tornado.httputil import HTTPServerRequest
    from traitlets.config import Config

    from labspawner.hub.runtime import Runtime
    from labspawner.hub.spawner.lab_run import LabRun
    from labspawner.hub.spawner.server_record import ServerRecord

Hook = Callable[..., Any] | None


class HubUser(Hashable, Protocol):
    """A `jupyterhub.user.User`."""

    name: str
    groups: list[orm.Group]
    db: Session
    settings: dict[str, Any]
    allow_named_servers: bool
    spawners: dict[str, HubSpawner]
    orm_spawners: dict[str, orm.Spawner]


class HubHandler(Protocol):
    """A `jupyterhub.handlers.BaseHandler`."""

    request: HTTPServerRequest
    current_user: Any
    """A user, a service or None."""
    db: Session
    log: Logger
    base_url: str
    authenticator: Authenticator
    users: dict[orm.User, HubUser]
    allow_named_servers: bool
    slow_stop_timeout: float

    def has_scope(self, scope: str, /) -> bool: ...
    def get_cookie(self, name: str, default: str) -> str: ...
    async def get_current_user_named_server_limit(self) -> int: ...
    async def spawn_single_user(self, user: HubUser, name: str, /, *, options: object) -> None: ...
    async def stop_single_user(self, user: HubUser, name: str, /) -> None: ...


class HubSpawner(Protocol):
    """A `LabSpawner`, which the hub runs or which is only a draft."""

    # JupyterHub's
    name: str
    user: HubUser
    handler: HubHandler | None
    hub: Hub
    server: Server
    orm_spawner: orm.Spawner
    authenticator: Authenticator
    config: Config
    log: Logger
    api_token: str
    pending: str | None
    active: bool
    ready: bool
    start_timeout: int
    http_timeout: int
    hub_connect_url: str | None
    user_options: Any
    options_form: Any
    group_overrides: Any
    apply_user_options: Any
    auth_state_hook: Hook
    pre_spawn_hook: Hook
    cpu_guarantee: float
    cpu_limit: float
    mem_guarantee: int
    mem_limit: Any

    def section_names(self) -> list[str]: ...
    def trait_has_value(self, name: str) -> bool: ...
    def format_string(self, text: str, /) -> str: ...
    def get_state(self) -> dict[str, Any]: ...
    def run_pre_spawn_hook(self) -> object: ...
    def run_post_stop_hook(self) -> object: ...
    def start(self) -> Awaitable[str]: ...
    async def stop(self) -> None: ...
    async def get_options_form(self) -> str: ...

    # KubeSpawner's
    namespace: str
    pod_name: str
    pvc_name: str
    pvc_name_template: str
    profile_list: Any
    modify_pod_hook: Hook
    after_pod_created_hook: Hook

    async def load_user_options(self) -> None: ...
    async def get_pod_manifest(self) -> object: ...

    # labspawner's
    lab_record: ServerRecord
    lab_run: LabRun | None
    start_in_lab: Callable[[], Coroutine[Any, Any, str]] | None

    @property
    def lab_runtime(self) -> Runtime: ...
    @property
    def may_have_own_options(self) -> bool: ...
    async def run_apply_user_options(self) -> None: ...
    async def get_site_form(self) -> str: ...
