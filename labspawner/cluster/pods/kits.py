"""Putting the kit into a lab before a launch, and removing those of earlier versions."""

import json
import time

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.client import labelling
from labspawner.cluster.client.api import CONFIG_MAPS, NAMESPACES, KubeError
from labspawner.cluster.objects import kit
from labspawner.core.model.labs import Lab

# Nothing watches a lab's ConfigMaps, so one that was deleted comes back with a later launch.
_TRUSTED_SECONDS = 60


def needs_kit(cache: ClusterCache, lab: Lab) -> bool:
    """False if the lab was given it a moment ago, as when a class starts together."""
    given = cache.kit_given.get(lab.id or "")
    return given is None or time.monotonic() - given > _TRUSTED_SECONDS


async def note_kit(cache: ClusterCache, lab: Lab) -> None:
    """Note on the namespace that it has this kit, and delete the noted ones that nothing uses."""
    cache.kit_given[lab.id or ""] = time.monotonic()
    if (namespace := cache.labs.namespaces.get(lab.name)) is None:
        return
    noted: list[str] = labelling.json_annotation(namespace, labelling.KITS, [])
    if noted == [kit.NAME]:
        return
    kept = sorted({kit.NAME, *_still_needed(cache, lab, noted)})
    try:
        for name in set(noted).difference(kept):
            await cache.api.delete(CONFIG_MAPS.path(lab.namespace, name))
        if kept != noted:
            note = {"annotations": {labelling.KITS: json.dumps(kept)}}
            await cache.api.patch(NAMESPACES.path(name=lab.namespace), {"metadata": note})
    except KubeError as error:
        cache.log.warning("Cannot clear away the old kits of lab %s: %s", lab.name, error)


def _still_needed(cache: ClusterCache, lab: Lab, noted: list[str]) -> list[str]:
    runs = (job for job in cache.workloads.jobs_in(lab.name) if job.launch and not job.outcome)
    # A run that Kueue holds has no pod to show which kit it will mount.
    if any(cache.workloads.pod_of(job) is None for job in runs):
        return noted
    pods = (cache.pods.get(each.pod_key) for each in cache.ledger.workloads(lab.namespace))
    in_use = {kit.kit_of(pod["spec"]) for pod in pods if pod}
    return [name for name in noted if name in in_use]
