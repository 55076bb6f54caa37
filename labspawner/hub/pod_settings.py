"""What the operator's pod settings need that a lab's namespace will not have.

Only what is written in the configuration can be seen here, not what a hook or a callable adds.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from posixpath import normpath
from typing import Any

from traitlets.config.loader import LazyConfigValue

from labspawner.cluster.inventory import Inventory
from labspawner.cluster.references import (
    CLAIM,
    SERVICE_ACCOUNT,
    Reference,
    entries_in,
    references_in,
)
from labspawner.core.paths import HOME
from labspawner.hub.settings import COPY_SETTINGS

_SHAPING = (
    "environment",
    "extra_container_config",
    "extra_containers",
    "extra_pod_config",
    "image_pull_secrets",
    "init_containers",
    "privileged",
    "service_account",
    "volume_mounts",
    "volumes",
)


@dataclass(frozen=True)
class Gap:
    message: str
    remedy: str


class PodSettings:
    def __init__(self, spawner: Mapping[str, Any]) -> None:
        self._spawner = {key: _plain(value) for key, value in spawner.items()}
        profiles = entries_in(self._spawner.get("profile_list"))
        layers = [
            self._spawner,
            *(value for key, value in profiles if key == "kubespawneroverride"),
        ]
        self._layers = [{key: layer[key] for key in _SHAPING if key in layer} for layer in layers]
        self._references = (
            references_in(self._layers) - self._homes() - {Reference(SERVICE_ACCOUNT, "default")}
        )

    @property
    def notebook_labels(self) -> dict[str, str]:
        component = self._spawner.get("component_label", "singleuser-server")
        return {
            **self._spawner.get("common_labels", {"app": "jupyterhub"}),
            **self._spawner.get("extra_labels", {}),
            "component": component,
            "app.kubernetes.io/component": component,
        }

    def mention(self, key: str) -> bool:
        return any(found == key and value for found, value in entries_in(self._layers))

    def gaps(self, inventory: Inventory) -> Iterator[Gap]:
        for each in sorted(self._references):
            if each.kind == CLAIM:
                yield Gap(
                    f"Notebooks mount the claim {each.name}, and a claim cannot cross namespaces.",
                    "Mount that storage as an nfs or csi volume, or give labs a data volume of "
                    "that name.",
                )
            elif "{" in each.name:
                yield Gap(
                    f"Notebooks need {each}, whose name varies, so it cannot be copied to labs.",
                    "Mark it optional, or have pre_spawn_hook create it in spawner.namespace.",
                )
            elif each not in inventory.furnishing.copied:
                yield Gap(
                    f"Notebooks need {each}, which labs do not have.",
                    f"Add {each.name} to Labs.{COPY_SETTINGS[each.kind]}.",
                )
            elif inventory.known and each not in inventory.copies.originals:
                yield Gap(
                    f"Notebooks need {each}, which does not exist.",
                    f"Create it in the namespace {inventory.site.namespace}.",
                )
        if inventory.furnishing.pod_security and (
            self.mention("privileged") or self.mention("hostpath")
        ):
            yield Gap(
                "Notebooks have a privileged container or a host path, which Pod Security forbids.",
                "Remove it. In the chart, set singleuser.cloudMetadata.blockWithIptables to false.",
            )

    def _homes(self) -> set[Reference]:
        """The claims that a workspace takes the place of."""

        def listed(trait: str) -> Iterator[dict[str, Any]]:
            for given in (layer.get(trait) for layer in self._layers):
                if isinstance(given, dict | list):
                    entries = given.values() if isinstance(given, dict) else given
                    yield from (dict(entries_in(each)) for each in entries)

        names = {
            each.get("name")
            for each in listed("volume_mounts")
            if normpath(each.get("mountpath", "")) == HOME
        }
        claims = [
            each.get("claimname", "") for each in listed("volumes") if each.get("name") in names
        ]
        claims += ["{pvc_name}", self._spawner.get("pvc_name_template", "")]
        return {Reference(CLAIM, name) for name in claims}


def _plain(value: Any) -> Any:
    """A setting that was only ever appended to or updated has no value yet."""
    if not isinstance(value, LazyConfigValue):
        return value
    return value.to_dict().get("update") or value.to_dict().get("extend", [])
