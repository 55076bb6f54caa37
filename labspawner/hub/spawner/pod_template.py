"""What admission needs to know of a spawner's pod before it is built."""

from collections.abc import Iterable
from typing import Any

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.cache.site_claims import SiteClaims
from labspawner.cluster.client.api import Json
from labspawner.cluster.client.scheduling import read_constraints, read_tolerations
from labspawner.cluster.gpus.resources import NVIDIA, TOLERATIONS
from labspawner.cluster.objects.pods import running_and_peak
from labspawner.cluster.pods import homes
from labspawner.cluster.pods.builder import configure, fill_in_resources
from labspawner.core.base.resources import CORE, MIB
from labspawner.core.model.cards import GpuAsk
from labspawner.core.model.request import Range, Template
from labspawner.hub.compat.protocols import HubSpawner
from labspawner.hub.compat.spawner import expand
from labspawner.hub.spawner.environments import Environment
from labspawner.hub.spawner.pod_sketch import Overlay, sketch_spec
from labspawner.hub.spawner.site_code import may_change_the_pod, names_added_by, unknown_home

_NAME_TEMPLATES = ("{username}", "{escaped_username}", "{safe_username}", "{unescaped_username}")


def read_template(
    spawner: HubSpawner,
    environment: Environment,
    cache: ClusterCache,
    configurations: Iterable[str],
) -> Template:
    traits = Overlay(spawner, environment.overrides)
    offered = cache.policy.configurations
    spec = sketch_spec(traits)
    mark_own_claim(spec, spawner, cache.site_claims)
    for name in dict.fromkeys(configurations):
        if name in offered:
            configure({"metadata": {}, "spec": spec}, offered[name])
    main, *others = spec["containers"]
    around_main = {**spec, "containers": others}
    fill_in_resources(around_main, cache.policy.sidecar_defaults)
    beside, before = running_and_peak(around_main, cache.gpus)
    gpu = gpus_of(spawner, environment, cache)
    return Template(
        cpu=_range(traits, "cpu"),
        memory=_range(traits, "mem"),
        gpus=gpu.count,
        vram=gpu.vram or _by_percentage(gpu, cache),
        gpu_vendor=cache.gpus.vendor_of(gpu.resource),
        # The plain name is what every NVIDIA profile says, and means no particular kind.
        gpu_resource=None if gpu.resource == NVIDIA else gpu.resource,
        gpu_cores=_gpu_cores(traits, cache),
        unusable_vendors=environment.unusable_vendors,
        beside=beside,
        before=before,
        constraints=read_constraints(spec, cache.priority_classes),
        gpu_tolerations=read_tolerations(TOLERATIONS),
        storage_class=traits["storage_class"],
        has_hooks=may_change_the_pod(spawner) or bool(traits.own("modify_pod_hook")),
        layout=homes.read_layout(spec, cache.site_claims),
        is_privileged=bool(main.get("securityContext", {}).get("privileged")),
    )


def gpus_of(spawner: HubSpawner, environment: Environment, cache: ClusterCache) -> GpuAsk:
    """The GPUs that the environment itself asks for."""
    traits = Overlay(spawner, environment.overrides)
    resources = {
        **(traits.own("extra_resource_guarantees") or {}),
        **(traits.own("extra_resource_limits") or {}),
    }
    return cache.gpus.asked(resources) or GpuAsk(0)


def _gpu_cores(traits: Overlay, cache: ClusterCache) -> int:
    """The share of a card's compute that the environment, or else the whole hub, reserves."""
    resources = {**traits["extra_resource_guarantees"], **traits["extra_resource_limits"]}
    ask = cache.gpus.asked(resources)
    return ask.cores if ask else 0


def mark_own_claim(spec: Json, spawner: HubSpawner, claims: SiteClaims) -> None:
    """Put the workspace in place of the claim that KubeSpawner makes for each user.

    A fixed `pvc_name_template` is a static claim like any other, unless a hook has made it theirs.
    """
    claim = spawner.pvc_name
    if "{" in spawner.pvc_name_template or (
        claims.source_of(claim) is None
        and any(claim.endswith(expand(spawner, f"-{name}")) for name in _NAME_TEMPLATES)
    ):
        homes.use_workspace_for(spec, claim)


def home_claim(traits: Overlay) -> tuple[str, str]:
    """The claim that holds the home outside labs, and the folder in it. Empty if there is none."""
    spec = sketch_spec(traits)
    spawner = traits.spawner
    mount = homes.home_mount(spec)
    if mount is None or "subPathExpr" in mount or not (claim := homes.claim_of(spec, mount)):
        return "", ""
    folder = mount.get("subPath") or ""
    names = {traits.expand(each) for each in _NAME_TEMPLATES}
    is_theirs = (
        (claim == spawner.pvc_name and "{" in spawner.pvc_name_template)
        or any(claim.endswith(f"-{name}") for name in names)
        or not names.isdisjoint(folder.split("/"))
    )
    # Code that runs only in a start may be what narrows everyone's claim to one person's folder.
    if not is_theirs and (traits["modify_pod_hook"] or names_added_by(spawner.__class__)):
        raise unknown_home()
    return claim, folder


def _range(traits: Overlay, prefix: str) -> Range:
    def amount(value: Any) -> int | None:
        if not value:
            return None
        if prefix == "cpu":
            return round(float(value) * CORE)
        return int(type(traits.spawner).mem_limit.validate(traits.spawner, value))

    guarantee, limit = f"{prefix}_guarantee", f"{prefix}_limit"
    own_guarantee = amount(traits.own(guarantee))
    # Over the environment's own guarantee, a hub-wide limit holds as it does outside labs.
    most = amount(traits[limit] if own_guarantee else traits.own(limit))
    if own_guarantee and most and traits.own(limit) is None:
        most = max(most, own_guarantee)
    return Range(own_guarantee, most, amount(traits[guarantee]))


def _by_percentage(gpu: GpuAsk, cache: ClusterCache) -> int | None:
    """The VRAM for a percentage of the smallest card, which is where the request will go."""
    sizes = [kind.vram for kind in cache.ledger.fleet.kinds if kind.divisible]
    return min(sizes) // MIB * gpu.percent // 100 * MIB if sizes and gpu.percent < 100 else None
