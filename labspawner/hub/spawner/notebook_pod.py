"""A notebook's manifest: KubeSpawner's pod and the operator's hook, made into a lab's pod."""

import os
from contextlib import suppress
from functools import partial
from math import ceil
from typing import Any
from urllib.parse import urlsplit

from kubernetes_asyncio.client import V1Toleration

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.client import labelling
from labspawner.cluster.client.api import CLAIMS, REQUEST_SECONDS, Json, KubeError
from labspawner.cluster.gpus.resources import TOLERATIONS
from labspawner.cluster.objects.kit import give_variables, mount_kit
from labspawner.cluster.pods import builder as pod_builder
from labspawner.cluster.pods.cards import asks_for_cards, planned_limits, tolerate_gpu_nodes
from labspawner.cluster.pods.homes import read_layout
from labspawner.core.base.resources import CORE
from labspawner.core.model.request import Plan
from labspawner.hub.compat.protocols import HubSpawner
from labspawner.hub.compat.spawner import as_manifests, profiles_of, resolved, to_json
from labspawner.hub.run_tokens import RunId, RunTokens
from labspawner.hub.spawner.environments import default_overrides
from labspawner.hub.spawner.pod_sketch import Overlay
from labspawner.hub.spawner.pod_template import mark_own_claim


async def build_pod(spawner: HubSpawner, plan: Plan, cache: ClusterCache) -> Json:
    """The pod for the final check. Its volumes and cards are added after that."""
    await spawner.load_user_options()
    # A profile may have set another.
    spawner.namespace = plan.lab.namespace
    spawner.hub_connect_url = _from_another_namespace(spawner, cache.site.namespace)
    _set_resources(spawner, plan, cache)
    model = await spawner.get_pod_manifest()
    if spawner.modify_pod_hook:
        model = await resolved(spawner.modify_pod_hook(spawner, model))
    pod: Json = to_json(model)

    spec = pod["spec"]
    policy = cache.policy
    _put_notebook_first(spec)
    pod_builder.label_pod(pod, plan, cache.site)
    pod_builder.fill_in_resources(spec, policy.sidecar_defaults, plan.bursts)
    mark_own_claim(spec, spawner, cache.site_claims)
    for name in dict.fromkeys(spawner.user_options.get("configurations") or ()):
        pod_builder.configure(pod, policy.configurations[name])
    if limit := policy.partition(spawner.user_options.get("partition")).time_limit:
        pod["metadata"]["annotations"][labelling.TIME_LIMIT] = str(ceil(limit.total_seconds()))
    pod["metadata"]["labels"] = cache.namespace_settings.queue_label | pod["metadata"]["labels"]
    pod_builder.mount_shared_memory(spec)
    give_variables(spec, plan.variables, plan.secrets)
    if policy.has_kit:
        mount_kit(spec, plan.lab.name, _token_for(spawner, plan))
    if plan.gpu or asks_for_cards(pod, cache.gpus):
        tolerate_gpu_nodes(spec)
    await _see_new_claims(spec, plan.lab.namespace, cache)
    return pod


def _token_for(spawner: HubSpawner, plan: Plan) -> str:
    work = plan.workload
    run = RunId(work.kind, plan.lab.id or "", work.user or "", work.name, work.id)
    return RunTokens(spawner.user.settings["cookie_secret"]).token(run)


def _put_notebook_first(spec: Json) -> None:
    """Make the notebook's container the first. A hook may have put its own in front."""
    spec["containers"].sort(key=lambda container: container["name"] != "notebook")


async def _see_new_claims(spec: Json, namespace: str, cache: ClusterCache) -> None:
    """Wait for the watch to show claims that a hook has just made, so that none seems missing."""
    for claim, _path in read_layout(spec, cache.site_claims).claims:
        is_seen = partial(cache.ledger.claim, namespace, claim)
        with suppress(KubeError):
            if not is_seen() and await cache.api.find(CLAIMS.path(namespace, claim)):
                await cache.changes.until(("claims", namespace), is_seen, REQUEST_SECONDS)


def _from_another_namespace(spawner: HubSpawner, namespace: str) -> str | None:
    """The hub's URL from a lab. The chart's short Service name resolves only in its namespace."""
    chosen: str | None = spawner.hub_connect_url
    address = urlsplit(chosen or spawner.hub.api_url)
    host = address.hostname or ""
    is_service = f"{host.upper().replace('-', '_')}_SERVICE_HOST" in os.environ
    if not is_service:
        return chosen
    netloc = address.netloc.replace(host, f"{host}.{namespace}.svc", 1)
    return address._replace(netloc=netloc, path=address.path if chosen else "").geturl()


def _set_resources(spawner: HubSpawner, plan: Plan, cache: ClusterCache) -> None:
    """Put the admitted amounts in the traits, where MEM_LIMIT and the operator's hook see them."""
    spawner.cpu_guarantee, spawner.cpu_limit = plan.cpu / CORE, plan.limits.cpu / CORE
    spawner.mem_guarantee, spawner.mem_limit = plan.memory, plan.limits.memory
    cards = planned_limits(plan, cache.gpus)

    def is_replaced(key: str) -> bool:
        is_for_no_card = not cards and key.startswith("nvidia.com/")
        return key in ("cpu", "memory") or cache.gpus.is_about_gpus(key) or is_for_no_card

    for trait in ("extra_resource_limits", "extra_resource_guarantees"):
        others = {
            key: value for key, value in getattr(spawner, trait).items() if not is_replaced(key)
        }
        setattr(spawner, trait, others | cards)


async def pod_basics(spawner: HubSpawner) -> Json:
    """The image, user and placement of the default environment, for a pod that only reads files."""
    traits = Overlay(spawner, [default_overrides(await profiles_of(spawner))])

    async def identity(trait: str) -> Any:
        value = traits[trait]
        return await resolved(value(spawner)) if callable(value) else value

    of_pod, of_container = [
        to_json(await identity(f"{part}_security_context")) or {} for part in ("pod", "container")
    ]
    # Its user, and what a strict cluster asks for.
    keys = ["runAsNonRoot", "seccompProfile", "seLinuxOptions", "runAsUser", "runAsGroup"]
    own = {key: (of_pod | of_container)[key] for key in keys if key in of_pod | of_container}
    if dropped := of_container.get("capabilities", {}).get("drop"):
        own["capabilities"] = {"drop": dropped}
    security = {
        "runAsUser": await identity("uid"),
        "runAsGroup": await identity("gid"),
        "fsGroup": of_pod.get("fsGroup", await identity("fs_gid")),
        "fsGroupChangePolicy": "OnRootMismatch",
        "supplementalGroups": of_pod.get("supplementalGroups", await identity("supplemental_gids")),
    }
    secrets = traits["image_pull_secrets"]
    names = [secrets] if isinstance(secrets, str) else secrets
    own["allowPrivilegeEscalation"] = False
    container = {"image": traits["image"], "securityContext": own}
    return {
        "containers": [container],
        "securityContext": security,
        "imagePullSecrets": [{"name": each} if isinstance(each, str) else each for each in names],
        "tolerations": [*as_manifests(V1Toleration, traits["tolerations"]), *TOLERATIONS],
    }


async def as_jupyters_user(basics: Json, spawner: HubSpawner) -> Json:
    """Drop root as the Docker Stacks' entry point would, which a helper pod does not run."""
    own = basics["containers"][0]["securityContext"]
    if own.get("runAsUser", basics["securityContext"]["runAsUser"]) != 0:
        return basics
    variables = Overlay(spawner, [default_overrides(await profiles_of(spawner))])["environment"]
    for name, key in (("NB_UID", "runAsUser"), ("NB_GID", "runAsGroup")):
        given = variables.get(name, "")
        if (number := str(given(spawner) if callable(given) else given)).isdecimal():
            own[key] = int(number)
    return basics
