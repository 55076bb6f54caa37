"""Labs for JupyterHub: shared budgets of CPU, memory, VRAM and disk on Kubernetes.

`setup` and `LabSpawner` are the whole public Python surface. Every submodule is internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from labspawner.hub.setup import setup
    from labspawner.hub.spawner.lab_spawner import LabSpawner

__all__ = ["LabSpawner", "setup"]

_HOMES = {"LabSpawner": "labspawner.hub.spawner.lab_spawner", "setup": "labspawner.hub.setup"}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that the command line does not wait for JupyterHub to load.
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
