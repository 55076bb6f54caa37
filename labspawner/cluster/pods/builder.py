"""Turning the operator's pod into a lab's pod. The main container is the first."""

from collections.abc import Collection

from labspawner.cluster.client import labelling
from labspawner.cluster.client.api import Json
from labspawner.cluster.client.quantities import whole
from labspawner.cluster.objects.namespace_objects import container_amounts
from labspawner.cluster.objects.pods import containers_of, limits_of, mount_at, set_variables
from labspawner.core.base.resources import MIB, Resource, Resources
from labspawner.core.base.text import written
from labspawner.core.model.holdings import Workload
from labspawner.core.model.policy import Configuration
from labspawner.core.model.request import Plan

_SHARED_MEMORY = "/dev/shm"
_SHARED_MEMORY_VOLUME = "labspawner-shm"


def label_pod(pod: Json, plan: Plan, site: labelling.Site) -> None:
    """Label a pod as a lab's.

    Users' text goes in here, after KubeSpawner expanded its templates.
    """
    workload = plan.workload
    metadata = pod["metadata"]
    metadata["namespace"] = plan.lab.namespace
    metadata["labels"] = {
        **labelling.labels_of(pod),
        **site.labels(plan.lab.name),
        labelling.KIND: workload.kind.value,
        labelling.LAUNCH: workload.id,
    }
    metadata["annotations"] = {
        **labelling.annotations_of(pod),
        labelling.USER: workload.user,
        labelling.NOTEBOOK: workload.name,
    }


def mark_terms(pod: Json, workload: Workload) -> None:
    """Note on a pod that it runs beyond its lab's budget, if the final check says that it does."""
    labels, notes = pod["metadata"]["labels"], pod["metadata"]["annotations"]
    labels.pop(labelling.SPARE, None)
    notes.pop(labelling.BOOKED_UNTIL, None)
    if workload.is_spare:
        labels[labelling.SPARE] = "true"
    if workload.booked_until:
        notes[labelling.BOOKED_UNTIL] = written(workload.booked_until)


def default_to_home(container: Json, home: str) -> None:
    """Default the container's home and working folder, or an image's own might be on no volume."""
    container.setdefault("workingDir", home)
    variables = container.setdefault("env", [])
    # With its runtime files off the workspace, Jupyter can start when that is full.
    for name, value in (("HOME", home), ("JUPYTER_RUNTIME_DIR", f"{_SHARED_MEMORY}/jupyter")):
        if all(each["name"] != name for each in variables):
            variables.append({"name": name, "value": value})
    # The end of its log then says why it crashed.
    container.setdefault("terminationMessagePolicy", "FallbackToLogsOnError")


def configure(pod: Json, configuration: Configuration) -> None:
    spec = pod["spec"]
    main = pod["spec"]["containers"][0]
    pod["metadata"]["labels"] = {**configuration.labels, **labelling.labels_of(pod)}
    set_variables(main, configuration.environment)
    spec.setdefault("volumes", []).extend(map(dict, configuration.volumes))
    main.setdefault("volumeMounts", []).extend(map(dict, configuration.mounts))
    if configuration.service_account:
        spec |= {
            "serviceAccountName": configuration.service_account,
            "automountServiceAccountToken": True,
        }


def mount_shared_memory(spec: Json) -> None:
    """Mount a /dev/shm as large as the memory limit. The usual 64 MiB starves PyTorch's loaders."""
    main = spec["containers"][0]
    if mount_at(main, _SHARED_MEMORY):
        return
    memory = {"medium": "Memory", "sizeLimit": limits_of(main)["memory"]}
    spec.setdefault("volumes", []).append({"name": _SHARED_MEMORY_VOLUME, "emptyDir": memory})
    mount = {"name": _SHARED_MEMORY_VOLUME, "mountPath": _SHARED_MEMORY}
    main.setdefault("volumeMounts", []).append(mount)


def fill_in_resources(spec: Json, sidecar: Resources, bursts: Collection[Resource] = ()) -> None:
    """Give every container a limit, and a request that equals it.

    Of the resources in `bursts`, the main container keeps its lower request.
    """
    for container in containers_of(spec):
        amounts = {**container_amounts(sidecar), **limits_of(container)}
        limits = {name: str(amount) for name, amount in amounts.items()}
        resources = container["resources"] = container.get("resources") or {}
        requests = {**limits, **(resources.get("requests") or {})}
        for resource in (Resource.CPU, Resource.MEMORY):
            is_kept = resource in bursts and container is spec["containers"][0]
            requests[resource.value] = str((requests if is_kept else limits)[resource])
        for side in (limits, requests):
            # KubeSpawner writes bytes, which nobody can read in `kubectl describe`.
            if (memory := whole(side["memory"])) % MIB == 0:
                side["memory"] = Resource.MEMORY.compact(memory)
        resources |= {"limits": limits, "requests": requests}
