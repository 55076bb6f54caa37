"""A notebook's manifest: KubeSpawner's pod and the operator's hook, made into a lab's pod."""

import os
from math import ceil
from typing import Any
from urllib.parse import urlsplit

from jupyterhub.utils import maybe_future
from kubernetes_asyncio.client import V1Toleration

from labspawner.cluster import markings, pod_builder
from labspawner.cluster.api import Json
from labspawner.cluster.gpus.resources import TOLERATIONS, is_about_gpus
from labspawner.cluster.inventory import Inventory
from labspawner.cluster.pod_gpus import planned_limits, tolerate_gpu_nodes
from labspawner.cluster.scheduling import keep_off_nodes, keep_to_node
from labspawner.core.lab_terms import with_defaults
from labspawner.core.request import Plan
from labspawner.core.resources import CORE
from labspawner.hub.environments import default_overrides
from labspawner.hub.template import Overlay
from labspawner.hub.upstream import as_manifests, profiles_of


async def build_pod(spawner: Any, plan: Plan, inventory: Inventory) -> Json:
    """The lab's defaults are not saved with the notebook, so that a change to them reaches it."""
    own = spawner.user_options
    spawner.user_options = with_defaults(plan.lab, inventory.ledger, own)
    try:
        return await _build(spawner, plan, inventory)
    finally:
        spawner.user_options = own


async def _build(spawner: Any, plan: Plan, inventory: Inventory) -> Json:
    await spawner.load_user_options()
    # A profile may have set another.
    spawner.namespace = plan.lab.namespace
    spawner.hub_connect_url = _from_another_namespace(spawner, inventory.site.namespace)
    _set_resources(spawner, plan, inventory)
    model = await spawner.get_pod_manifest()
    if spawner.modify_pod_hook:
        model = await maybe_future(spawner.modify_pod_hook(spawner, model))
    pod: Json = spawner.api.api_client.sanitize_for_serialization(model)

    spec, gpus = pod["spec"], inventory.gpus
    pod_builder.stamp(pod, plan, inventory.site)
    pod_builder.settle_resources(spec, inventory.policy.sidecar_defaults)
    pod_builder.mount_workspace(
        spec, plan.workspace.name if plan.workspace else None, spawner.pvc_name
    )
    for name in dict.fromkeys(spawner.user_options.get("configurations") or ()):
        pod_builder.configure(pod, inventory.policy.configurations[name])
    if limit := inventory.policy.partition(spawner.user_options.get("partition")).time_limit:
        pod["metadata"]["annotations"][markings.TIME_LIMIT] = str(ceil(limit.total_seconds()))
    pod_builder.settle_in_home(spec["containers"][0])
    pod_builder.mount_site_storage(spec, plan.site_mounts)
    pod_builder.mount_volumes(spec, plan.mounts)
    pod_builder.make_claims_writable(spec)
    keep_off_nodes(spec, inventory.nodes.in_maintenance)
    pod_builder.mount_shared_memory(spec)
    if plan.tie:
        keep_to_node(spec, plan.tie.node)
    tolerate_gpu_nodes(spec, gpus)
    return pod


def _from_another_namespace(spawner: Any, namespace: str) -> str | None:
    """The chart gives the hub's Service by its short name, which resolves only beside it."""
    chosen: str | None = spawner.hub_connect_url
    address = urlsplit(chosen or spawner.hub.api_url)
    host = address.hostname or ""
    is_service = f"{host.upper().replace('-', '_')}_SERVICE_HOST" in os.environ
    if not is_service:
        return chosen
    netloc = address.netloc.replace(host, f"{host}.{namespace}.svc", 1)
    return address._replace(netloc=netloc, path=address.path if chosen else "").geturl()


def _set_resources(spawner: Any, plan: Plan, inventory: Inventory) -> None:
    """Through the traits, so that MEM_LIMIT and the operator's hook see the admitted amounts."""
    spawner.cpu_limit = spawner.cpu_guarantee = plan.cpu / CORE
    spawner.mem_limit = spawner.mem_guarantee = plan.memory
    cards = planned_limits(plan, inventory.gpus)
    for trait in ("extra_resource_limits", "extra_resource_guarantees"):
        others = {
            key: value
            for key, value in getattr(spawner, trait).items()
            if key not in ("cpu", "memory") and not is_about_gpus(key)
        }
        setattr(spawner, trait, others | cards)


async def pod_basics(spawner: Any) -> Json:
    """The image, user and placement of the default environment, for a pod that only reads files."""
    traits = Overlay(spawner, [default_overrides(await profiles_of(spawner))])

    async def identity(trait: str) -> Any:
        value = traits[trait]
        return await maybe_future(value(spawner)) if callable(value) else value

    security = {
        "runAsUser": await identity("uid"),
        "runAsGroup": await identity("gid"),
        "fsGroup": await identity("fs_gid"),
        "fsGroupChangePolicy": "OnRootMismatch",
        "supplementalGroups": await identity("supplemental_gids"),
    }
    secrets = traits["image_pull_secrets"]
    names = [secrets] if isinstance(secrets, str) else secrets
    container = {"image": traits["image"], "securityContext": {"allowPrivilegeEscalation": False}}
    return {
        "containers": [container],
        "securityContext": security,
        "imagePullSecrets": [{"name": each} if isinstance(each, str) else each for each in names],
        "tolerations": [*as_manifests(spawner, V1Toleration, traits["tolerations"]), *TOLERATIONS],
    }
