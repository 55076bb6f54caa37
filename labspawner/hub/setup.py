"""`labspawner.setup(c)`, and the check of the final configuration that it schedules."""

import asyncio
from typing import Any

from jupyterhub.app import JupyterHub
from kubespawner import KubeSpawner
from traitlets.config.loader import Config, LazyConfigValue

from labspawner.hub.background import run_in_hub
from labspawner.hub.compat import account_listeners, patches
from labspawner.hub.compat.contract import why_upstream_is_unfit
from labspawner.hub.config.settings import SettingsError, refuse_unknown_keys
from labspawner.hub.runtime import get_runtime, spawner_settings
from labspawner.hub.spawner.composition import with_labs
from labspawner.hub.spawner.lab_spawner import LabSpawner
from labspawner.hub.web import api, pages
from labspawner.hub.web.hub_pages import HubPages, stopped_page
from labspawner.hub.web.hub_words import progress_event_for
from labspawner.hub.web.links import route_links
from labspawner.hub.web.pages import own_notebooks
from labspawner.hub.web.rendering import HubTemplates
from labspawner.hub.web.scopes import ADMIN_SCOPE

_ROUTES: list[tuple[Any, ...]] = [*api.ROUTES, *pages.ROUTES, *own_notebooks.ROUTES]
_EXTENSIONS = (HubTemplates, HubPages)
_STOCK_SPAWNERS = ("kubespawner", "kubespawner.KubeSpawner", "kubespawner.spawner.KubeSpawner")

_start_up: asyncio.Task[None] | None = None


def setup(c: Config) -> None:
    """Add labs to a hub: the spawner, the pages, the REST routes and the admin scope.

    What the operator has already set is kept. Settings go in `c.Labs`, before or after this call.
    """
    hub = c.JupyterHub
    if hub.get("spawner_class") in (None, KubeSpawner, *_STOCK_SPAWNERS):
        hub.spawner_class = LabSpawner
    handlers = _so_far(hub, "extra_handlers", [])
    hub.extra_handlers = [*handlers, *(route for route in _ROUTES if route not in handlers)]
    scope = {"description": "Administer every lab: see, resize, share, stop and delete."}
    hub.custom_scopes = {ADMIN_SCOPE: scope, **_so_far(hub, "custom_scopes", {})}
    jinja = _so_far(hub, "jinja_environment_options", {})
    extensions = dict.fromkeys([*jinja.get("extensions", ()), *_EXTENSIONS])
    hub.jinja_environment_options = {**jinja, "extensions": list(extensions)}
    _schedule_start_up()


def _so_far(section: Config, key: str, empty: Any) -> Any:
    value = section.get(key, empty)
    return value.get_value(empty) if isinstance(value, LazyConfigValue) else value


def _schedule_start_up() -> None:
    global _start_up
    # Subcommands such as `jupyterhub token` read the configuration with a hub that never runs.
    if _start_up is not None or not JupyterHub.initialized():
        return
    app = JupyterHub.instance()
    if not (app.subapp or app.generate_config or app.generate_certs):
        account_listeners.listen()
        _start_up = asyncio.get_running_loop().create_task(_start(app))


async def _start(app: JupyterHub) -> None:
    """Check the configuration and start. At the loop's first turn, every file has been read."""
    try:
        if why := why_upstream_is_unfit():
            raise SettingsError(why)
        _use_spawner_class(app, with_labs(app.spawner_class))
        _check_still_installed(app)
        refuse_unknown_keys(app.config, "LabSpawner", LabSpawner.class_trait_names(config=True))
        runtime = get_runtime(app.config, app.spawner_class)
    except SettingsError as error:
        app.log.critical("labspawner cannot start. %s", error)
        app.exit(1)
    route_links(app, runtime.cache)
    patches.with_each_progress_event(progress_event_for)
    patches.for_missing_progress_page(stopped_page)
    runtime.in_background(run_in_hub(app, runtime))
    if spawner_settings(app.config, app.spawner_class).get("consecutive_failure_limit"):
        app.log.info("Spawner.consecutive_failure_limit is ignored: refusals must not exit the hub")


def _use_spawner_class(app: JupyterHub, chosen: type) -> None:
    """Set the hub's spawner class, also where its handlers have it. No spawner exists yet."""
    app.spawner_class = chosen
    web_app = getattr(app, "tornado_application", None)
    for settings in (app.tornado_settings, getattr(web_app, "settings", {})):
        if "spawner_class" in settings:
            settings["spawner_class"] = chosen


def _check_still_installed(app: JupyterHub) -> None:
    patterns = {route[0] for route in app.extra_handlers}
    intact = {
        "extra_handlers": all(
            any(each.endswith(route[0]) for each in patterns) for route in _ROUTES
        ),
        "jinja_environment_options": all(
            each in app.jinja_environment_options.get("extensions", ()) for each in _EXTENSIONS
        ),
    }
    for setting, is_intact in intact.items():
        if not is_intact:
            raise SettingsError(
                f"JupyterHub.{setting}: It was replaced after labspawner.setup(c). "
                "Set it before that call, or add to it."
            )
