"""The private and patched names that labspawner depends on, and the check that they are there."""

import ast
import inspect
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from importlib.metadata import version

_APP = "jupyterhub.app"
_HANDLERS = "jupyterhub.handlers.base"
_USER = "jupyterhub.user"
_SPAWNER = "jupyterhub.spawner"
_KUBE = "kubespawner.spawner"


@dataclass(frozen=True)
class Names:
    """Names that the class `owner` must have, and that the module `used_in` must refer to.

    An override or a patch does nothing once upstream stops calling it, although the name may stay.
    With no `owner` they are attributes of instances, which only the source shows.
    """

    owner: str | None
    used_in: str
    names: tuple[str, ...]


CONTRACT = (
    Names(f"{_SPAWNER}:Spawner", _USER, ("_run_apply_user_options", "_spawn_future")),
    Names(f"{_USER}:User", _USER, ("_new_spawner",)),
    Names(f"{_HANDLERS}:BaseHandler", _HANDLERS, ("_record_activity",)),
    Names(
        f"{_HANDLERS}:BaseHandler",
        "jupyterhub.apihandlers.users",
        ("spawn_single_user", "stop_single_user"),
    ),
    Names(
        "jupyterhub.apihandlers.users:SpawnProgressAPIHandler",
        "jupyterhub.apihandlers.users",
        ("send_event",),
    ),
    Names("jupyterhub.auth:Authenticator", "jupyterhub.apihandlers.users", ("delete_user",)),
    Names(None, _HANDLERS, ("_jupyterhub_user", "_stop_future")),
    Names(None, _APP, ("_start_future",)),
    Names(None, _KUBE, ("_start_future",)),
    Names(
        f"{_KUBE}:KubeSpawner",
        _KUBE,
        (
            "_expand_user_properties",
            "_get_initialized_profile_list",
            "_get_pod_url",
            "_make_create_pod_request",
            "_namespace_default",
            "_render_options_form_dynamically",
            "_sorted_dict_values",
            "_start",
            "_start_watching_pods",
            "pod_reflector",
        ),
    ),
)


def why_upstream_is_unfit() -> str | None:
    """What the installed JupyterHub and KubeSpawner lack of the contract, or None."""
    if not (missing := sorted(set(_missing_names()))):
        return None
    return (
        f"JupyterHub {version('jupyterhub')} with KubeSpawner "
        f"{version('jupyterhub-kubespawner')} lacks or no longer uses {', '.join(missing)}, so "
        "launches could go unchecked. Install versions that this labspawner supports."
    )


def _missing_names() -> Iterator[str]:
    for each in CONTRACT:
        module, _colon, name_of_class = (each.owner or "").partition(":")
        owner = getattr(import_module(module), name_of_class, None) if each.owner else None
        used = _attributes_in(inspect.getsource(import_module(each.used_in)))
        for name in each.names:
            if name not in used or (each.owner and not hasattr(owner, name)):
                yield name


@cache
def _attributes_in(source: str) -> frozenset[str]:
    nodes = ast.walk(ast.parse(source))
    return frozenset(node.attr for node in nodes if isinstance(node, ast.Attribute))
