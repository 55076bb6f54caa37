"""Making one class of `LabSpawner` and a site's own subclass of KubeSpawner."""

from functools import cache
from typing import Any

from kubespawner import KubeSpawner

from labspawner.hub.config.settings import SettingsError
from labspawner.hub.spawner.in_labs import SpawnerInLabs
from labspawner.hub.spawner.lab_spawner import LabSpawner
from labspawner.hub.spawner.site_code import names_added_by


@cache
def with_labs(chosen: Any) -> Any:
    """The class for the hub to use, in place of the operator's `spawner_class`.

    The site's class goes between two of ours. Above it is what must run whatever it overrides:
    the form, the saved state and the end of a reservation. Below it, where it expects KubeSpawner,
    is the start in a lab, so that what it does before `super().start()` reaches that pod too.
    """
    if issubclass(chosen, LabSpawner):
        return chosen
    if chosen is KubeSpawner:
        return LabSpawner
    if not issubclass(chosen, KubeSpawner):
        raise SettingsError(
            f"JupyterHub.spawner_class: {chosen.__name__} is not a KubeSpawner. "
            "Remove the setting, or name KubeSpawner or a subclass of it."
        )
    ours = set(dir(LabSpawner)) - {*dir(KubeSpawner), "runtime"}
    if clashes := sorted(each for each in ours & names_added_by(chosen) if each[:2] != "__"):
        raise SettingsError(
            f"JupyterHub.spawner_class: {chosen.__name__} defines {', '.join(clashes)}, as "
            "labspawner.LabSpawner does. Rename that in your class."
        )
    return type(chosen.__name__, (LabSpawner, chosen, SpawnerInLabs), {"__module__": __name__})
