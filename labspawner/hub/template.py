"""What a spawner would put in the pod, worked out without running hooks or changing it."""

from copy import deepcopy
from posixpath import normpath
from typing import Any

from kubernetes_asyncio.client import (
    V1Container,
    V1NodeSelectorTerm,
    V1Toleration,
    V1Volume,
    V1VolumeMount,
)
from kubespawner.utils import recursive_update

from labspawner.cluster.api import Json
from labspawner.cluster.gpus.resources import NVIDIA, TOLERATIONS, vendor_of
from labspawner.cluster.inventory import Inventory
from labspawner.cluster.pod_builder import settle_resources
from labspawner.cluster.pods import claims_of, running_and_peak
from labspawner.cluster.scheduling import read_constraints, read_tolerations
from labspawner.core.cards import GpuAsk
from labspawner.core.paths import HOME, is_within
from labspawner.core.request import Template
from labspawner.core.resources import CORE, MIB
from labspawner.hub.environments import Environment
from labspawner.hub.upstream import as_manifests, expand


class Overlay:
    """A spawner's traits as they will be once an environment's overrides are applied."""

    def __init__(self, spawner: Any, overrides: list[Json]) -> None:
        self.spawner = spawner
        self._overrides = overrides

    def __getitem__(self, trait: str) -> Any:
        return self._apply(trait, getattr(self.spawner, trait))

    def own(self, trait: str) -> Any:
        """Only what the environment sets, without the hub-wide value beneath it."""
        return self._apply(trait, None)

    def _apply(self, trait: str, value: Any) -> Any:
        for overrides in self._overrides:
            if trait not in overrides:
                continue
            new = overrides[trait](self.spawner) if callable(overrides[trait]) else overrides[trait]
            if isinstance(new, dict):
                value = deepcopy(value) if isinstance(value, dict) else {}
                recursive_update(value, new)
            else:
                value = new
        return value


def read_template(spawner: Any, environment: Environment, inventory: Inventory) -> Template:
    traits = Overlay(spawner, environment.overrides)
    spec = _spec_around_main(traits)
    settle_resources(spec, inventory.policy.sidecar_defaults)
    beside, before = running_and_peak(spec, inventory.gpus)
    constraints = read_constraints(spec, inventory.priority_classes)
    has_hooks = spawner.pre_spawn_hook or traits["modify_pod_hook"]
    cpu = traits.own("cpu_limit") or traits.own("cpu_guarantee")
    memory = traits.own("mem_limit") or traits.own("mem_guarantee")
    gpu = inventory.gpus.asked(
        {
            **(traits.own("extra_resource_guarantees") or {}),
            **(traits.own("extra_resource_limits") or {}),
        }
    )
    gpu = gpu or GpuAsk(0)
    mounts = _mounts(traits)
    return Template(
        cpu=round(float(cpu) * CORE) if cpu else None,
        memory=type(traits.spawner).mem_limit.validate(traits.spawner, memory) if memory else None,
        gpus=gpu.count,
        vram=gpu.vram or _by_percentage(gpu, inventory),
        gpu_vendor=vendor_of(gpu.resource or ""),
        # The plain name is what every NVIDIA profile says, and means no particular kind.
        gpu_resource=None if gpu.resource == NVIDIA else gpu.resource,
        unusable_vendors=environment.unusable_vendors,
        beside=beside,
        before=before,
        constraints=constraints,
        gpu_tolerations=read_tolerations(TOLERATIONS),
        storage_class=traits["storage_class"],
        mount_paths=tuple(mounts),
        has_hooks=bool(has_hooks),
        # A hook may make the claims.
        claims=() if has_hooks else _claims(traits),
        stray_home=_stray_home(traits, [path for path, lasts in mounts.items() if lasts]),
    )


def home_claim(spawner: Any) -> tuple[str, str]:
    """With the folder in it. Both are empty where the home is not on a claim."""
    volumes = as_manifests(spawner, V1Volume, spawner.volumes)
    for mount in as_manifests(spawner, V1VolumeMount, spawner.volume_mounts):
        if normpath(expand(spawner, mount["mountPath"])) == HOME and "subPathExpr" not in mount:
            for claim in claims_of(
                {"volumes": [each for each in volumes if each["name"] == mount["name"]]}
            ):
                return expand(spawner, claim), expand(spawner, mount.get("subPath", ""))
    return "", ""


def _by_percentage(gpu: GpuAsk, inventory: Inventory) -> int | None:
    """A part of the smallest card, which is where the request will go."""
    sizes = [kind.vram for kind in inventory.ledger.fleet.kinds if kind.divisible]
    return min(sizes) // MIB * gpu.percent // 100 * MIB if sizes and gpu.percent < 100 else None


def _mounts(traits: Overlay) -> dict[str, bool]:
    """Each path that the operator mounts, and whether what is written there outlives the pod."""
    volumes = as_manifests(traits.spawner, V1Volume, traits["volumes"])
    passing = {each["name"] for each in volumes if "emptyDir" in each or "ephemeral" in each}
    return {
        normpath(expand(traits.spawner, mount["mountPath"])): mount["name"] not in passing
        for mount in as_manifests(traits.spawner, V1VolumeMount, traits["volume_mounts"])
    }


def _claims(traits: Overlay) -> tuple[str, ...]:
    spawner = traits.spawner
    mounts = as_manifests(spawner, V1VolumeMount, traits["volume_mounts"])
    mounted = {
        each["name"] for each in mounts if normpath(expand(spawner, each["mountPath"])) != HOME
    }
    volumes = [
        each
        for each in as_manifests(spawner, V1Volume, traits["volumes"])
        if each["name"] in mounted
    ]
    claims = (expand(spawner, name) for name in claims_of({"volumes": volumes}))
    return tuple(name for name in claims if name != spawner.pvc_name)


def _stray_home(traits: Overlay, lasting: list[str]) -> str | None:
    variables = traits["environment"]
    homes = [variables.get("HOME"), traits["working_dir"]]
    # Started as root, the Jupyter images move the home to that of NB_USER.
    if traits["uid"] == 0 and isinstance(user := variables.get("NB_USER"), str):
        homes.append(f"/home/{user}")
    paths = (expand(traits.spawner, home) for home in homes if home and isinstance(home, str))
    kept = [HOME, *lasting]
    return next((path for path in paths if not any(is_within(path, each) for each in kept)), None)


def _spec_around_main(traits: Overlay) -> Json:
    def manifests(model: type, trait: str) -> list[Json]:
        return as_manifests(traits.spawner, model, traits[trait])

    terms = manifests(V1NodeSelectorTerm, "node_affinity_required")
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}
    spec = {
        "containers": manifests(V1Container, "extra_containers"),
        "initContainers": manifests(V1Container, "init_containers"),
        "tolerations": manifests(V1Toleration, "tolerations"),
        "nodeSelector": traits["node_selector"],
        "affinity": {"nodeAffinity": required},
        "priorityClassName": traits["priority_class_name"],
    }
    extra = traits.spawner.api.api_client.sanitize_for_serialization(traits["extra_pod_config"])
    for key in ("tolerations", "nodeSelector", "affinity", "priorityClassName"):
        spec[key] = extra.get(key, spec[key])
    return spec
