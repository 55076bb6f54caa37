"""The pod that a spawner's settings describe, worked out without running hooks or changing it."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from copy import deepcopy
from typing import Any

from kubernetes_asyncio.client import (
    V1Container,
    V1NodeSelectorTerm,
    V1PodSpec,
    V1Toleration,
    V1Volume,
    V1VolumeMount,
)
from kubespawner.utils import recursive_update

from labspawner.cluster.client.api import Json
from labspawner.hub.compat.protocols import HubSpawner
from labspawner.hub.compat.spawner import as_manifests, expand, to_json


class Overlay:
    """A spawner's traits as they will be once an environment's overrides are applied."""

    def __init__(self, spawner: HubSpawner, overrides: Sequence[Json]) -> None:
        self.spawner = spawner
        self._overrides = overrides

    def __getitem__(self, trait: str) -> Any:
        return self._apply(trait, getattr(self.spawner, trait))

    def own(self, trait: str) -> Any:
        """A trait as the environment sets it, without the hub-wide value beneath it."""
        return self._apply(trait, None)

    def expand(self, template: str) -> str:
        return expand(self.spawner, template)

    def call(self, function: Callable[[Any], Any]) -> Any:
        return function(self.spawner)

    def hub_variables(self) -> dict[str, str]:
        """The hub's own variables that can tell where files are."""
        root = self["notebook_dir"]
        return {
            "JUPYTERHUB_USER": self.spawner.user.name,
            "JUPYTERHUB_ROOT_DIR": root and self.spawner.format_string(root),
        }

    def _apply(self, trait: str, value: Any) -> Any:
        for overrides in self._overrides:
            if trait not in overrides:
                continue
            new = self.call(overrides[trait]) if callable(overrides[trait]) else overrides[trait]
            if isinstance(new, dict):
                value = deepcopy(value) if isinstance(value, dict) else {}
                recursive_update(value, new)
            else:
                value = new
        return value


def sketch_spec(traits: Overlay) -> Json:
    """As much of a pod's spec as admission reads. The main container has no resources."""

    def manifests(model: type, trait: str) -> list[Json]:
        return _expanded(traits, as_manifests(model, traits[trait]))  # type: ignore[no-any-return]

    terms = as_manifests(V1NodeSelectorTerm, traits["node_affinity_required"])
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}
    main = {
        "args": [*traits["cmd"], *(traits["args"] or ())] if traits["cmd"] else [],
        "env": _variables(traits),
        "workingDir": traits["working_dir"],
        "volumeMounts": manifests(V1VolumeMount, "volume_mounts"),
        "securityContext": {
            **({} if callable(uid := traits["uid"]) or uid is None else {"runAsUser": uid}),
            "privileged": traits["privileged"],
            **_unless_callable(traits["container_security_context"]),
        },
        **_in_camel_case(V1Container, traits["extra_container_config"]),
        "resources": {},
    }
    return {
        "containers": [main, *manifests(V1Container, "extra_containers")],
        "initContainers": manifests(V1Container, "init_containers"),
        "volumes": manifests(V1Volume, "volumes"),
        "securityContext": _unless_callable(traits["pod_security_context"]),
        "tolerations": as_manifests(V1Toleration, traits["tolerations"]),
        "nodeSelector": traits["node_selector"],
        "affinity": {"nodeAffinity": required},
        "priorityClassName": traits["priority_class_name"],
        **_expanded(traits, _in_camel_case(V1PodSpec, traits["extra_pod_config"])),
    }


def _variables(traits: Overlay) -> list[Json]:
    variables = [{"name": name, "value": value} for name, value in traits.hub_variables().items()]
    for name, value in (traits["environment"] or {}).items():
        if isinstance(value, dict):
            variables.append({"name": name, **value})
        elif isinstance(value, str):
            variables.append({"name": name, "value": traits.expand(value)})
        elif callable(value) and name in ("HOME", "NB_USER"):
            variables.append({"name": name, "value": traits.call(value)})
    # KubeSpawner puts a variable after those that it refers to.
    return sorted(variables, key=lambda each: "$(" in str(each.get("value")))


def _expanded(traits: Overlay, value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _expanded(traits, inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [_expanded(traits, inner) for inner in value]
    # KubeSpawner leaves the client's models as they are, so their braces need not be templates.
    with suppress(IndexError, KeyError, ValueError):
        return traits.expand(value) if isinstance(value, str) else value
    return value


def _in_camel_case(model: Any, changes: Json | None) -> Json:
    given: Json = to_json(changes or {})
    return {model.attribute_map.get(key, key): value for key, value in given.items()}


def _unless_callable(value: Any) -> Json:
    return {} if callable(value) else dict(value or {})
