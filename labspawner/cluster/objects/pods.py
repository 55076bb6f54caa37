"""Reading what a pod takes, by the same sums as the quota and the scheduler."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from datetime import datetime, timedelta
from posixpath import normpath

from labspawner.cluster.client import labelling
from labspawner.cluster.client.api import Json
from labspawner.cluster.client.quantities import Quantity, count_in, millicores, whole
from labspawner.cluster.client.scheduling import PriorityClass, read_constraints
from labspawner.cluster.gpus import Providers
from labspawner.cluster.gpus.hami import pinned_cards
from labspawner.core.base.refusals import Kind
from labspawner.core.base.resources import MIB, NOTHING, Resources
from labspawner.core.model.cards import GpuAsk
from labspawner.core.model.hardware import SPARE, Assignment, Needs
from labspawner.core.model.holdings import Workload
from labspawner.core.model.request import Footprint

Amounts = Mapping[str, Quantity]


def containers_of(spec: Json) -> list[Json]:
    return [*(spec.get("initContainers") or ()), *(spec.get("containers") or ())]


def mounts_of(spec: Json) -> list[Json]:
    return [mount for each in containers_of(spec) for mount in each.get("volumeMounts") or ()]


def mount_at(container: Json, path: str) -> Json | None:
    mounts = container.get("volumeMounts") or ()
    return next((mount for mount in mounts if normpath(mount["mountPath"]) == path), None)


def limits_of(container: Json) -> Amounts:
    resources = container.get("resources") or {}
    return {**(resources.get("requests") or {}), **(resources.get("limits") or {})}


def requests_of(container: Json) -> Amounts:
    resources = container.get("resources") or {}
    return {**(resources.get("limits") or {}), **(resources.get("requests") or {})}


def has_ended(pod: Json) -> bool:
    return pod.get("status", {}).get("phase") in ("Succeeded", "Failed")


def running_and_peak(
    spec: Json, gpus: Providers, amounts_of: Callable[[Json], Amounts] = limits_of
) -> tuple[Resources, Resources]:
    """What the pod takes once it runs, and the most it takes while init containers do."""
    running = peak = _resources(spec.get("overhead") or {}, gpus)
    for container in spec.get("initContainers") or ():
        with_this = running + _resources(amounts_of(container), gpus)
        peak = peak.at_least(with_this)
        if container.get("restartPolicy") == "Always":
            running = with_this
    for container in spec.get("containers") or ():
        running += _resources(amounts_of(container), gpus)
    return running, peak


def measure(
    pod: Json, gpus: Providers, classes: Mapping[str, PriorityClass], *, is_ours: bool = True
) -> Footprint:
    """What a pod is charged to its lab, and what it needs of a node.

    A notebook or job is charged what it reserves, since only the operator can let it use more.
    Any other pod is charged its limits.
    """
    spec = pod["spec"]
    requested = _effective(spec, gpus, requests_of)
    ask = _gpu_ask(spec, gpus) or gpus.dra.claimed(pod)
    needs = Needs(requested.cpu, requested.memory, ask, read_constraints(spec, classes))
    demand = _effective(spec, gpus, limits_of)
    if is_ours:
        demand = replace(demand, cpu=requested.cpu, memory=requested.memory)
    return Footprint(demand, needs)


def read_workload(pod: Json, gpus: Providers) -> Workload:
    metadata, spec = pod["metadata"], pod["spec"]
    kind = labelling.labels_of(pod).get(labelling.KIND)
    is_ours = kind in (Kind.NOTEBOOK, Kind.JOB)
    footprint = measure(pod, gpus, {}, is_ours=is_ours)
    # Even if its request is under names that this hub was not told of.
    assignment = gpus.assigned(pod)
    if assignment is None and "nodeName" in spec:
        assignment = Assignment(spec["nodeName"])
    annotations = labelling.annotations_of(pod)
    noted = count_in(annotations.get(labelling.VRAM, "")) or 0
    vram = max(assignment.vram if assignment else 0, noted * MIB)
    limit = count_in(annotations.get(labelling.TIME_LIMIT, ""))
    is_spare = kind == Kind.JOB and labelling.SPARE in labelling.labels_of(pod)
    booked_until = labelling.read_time(annotations.get(labelling.BOOKED_UNTIL))
    return Workload(
        id=metadata["uid"],
        kind=Kind(kind) if kind and (is_ours or kind == Kind.COPY) else Kind.POD,
        user=annotations.get(labelling.USER) or annotations.get(labelling.HUB_USER),
        name=annotations.get(labelling.NOTEBOOK, "") if is_ours else metadata["name"],
        namespace=metadata["namespace"],
        demand=footprint.demand.at_least(Resources(vram=vram)),
        needs=replace(footprint.needs, scope=SPARE) if is_spare else footprint.needs,
        assignment=assignment,
        claims=claims_of(spec),
        scheduled=assignment is not None,
        pod=metadata["name"],
        is_leaving=labelling.is_deleting(pod),
        launch=labelling.labels_of(pod).get(labelling.LAUNCH, ""),
        started=_running_since(pod) if is_ours else None,
        time_limit=timedelta(seconds=limit) if limit else None,
        lease_ends=labelling.read_time(annotations.get(labelling.LEASE_ENDS)),
        pinned_to=frozenset() if assignment else pinned_cards(pod),
        is_spare=is_spare,
        booked_until=booked_until if is_ours else None,
    )


def _running_since(pod: Json) -> datetime | None:
    """When a time limit began: at a job's command, or at a notebook's pod, through restarts."""
    status = pod.get("status", {})
    if labelling.labels_of(pod).get(labelling.KIND) == Kind.JOB:
        states: Iterator[Json] = (
            each.get("state", {}) for each in status.get("containerStatuses", ())
        )
        return labelling.read_time(next(states, {}).get("running", {}).get("startedAt"))
    return labelling.read_time(status.get("startTime"))


def claims_of(spec: Json) -> tuple[str, ...]:
    return tuple(
        volume["persistentVolumeClaim"]["claimName"]
        for volume in spec.get("volumes") or ()
        if "persistentVolumeClaim" in volume
    )


def _effective(spec: Json, gpus: Providers, amounts_of: Callable[[Json], Amounts]) -> Resources:
    running, peak = running_and_peak(spec, gpus, amounts_of)
    total = running.at_least(peak)
    pod_level = _resources(amounts_of(spec), gpus)
    if pod_level == NOTHING:
        return total
    return total.at_least(pod_level + _resources(spec.get("overhead") or {}, gpus))


def _resources(amounts: Amounts, gpus: Providers) -> Resources:
    if not amounts:
        return NOTHING
    ask = gpus.asked(amounts)
    return Resources(
        millicores(amounts.get("cpu", 0)),
        whole(amounts.get("memory", 0)),
        ask.count * ask.vram if ask else 0,
    )


def _gpu_ask(spec: Json, gpus: Providers) -> GpuAsk | None:
    """The largest container's ask. Parts can share a card, so only whole cards add up."""
    asks = [
        (ask, container.get("restartPolicy") == "Always" or container in spec.get("containers", ()))
        for container in containers_of(spec)
        if (ask := gpus.asked(limits_of(container)))
    ]
    if not asks:
        return None
    largest = max(
        (ask for ask, _lasts in asks), key=lambda ask: (not ask.vram, ask.count * (ask.vram or 1))
    )
    if largest.vram:
        return largest
    alike = (
        ask for ask, lasts in asks if lasts and not ask.vram and ask.resource == largest.resource
    )
    return replace(largest, count=max(largest.count, sum(ask.count for ask in alike)))


def set_variables(container: Json, variables: Mapping[str, str]) -> None:
    others = [each for each in container.get("env") or () if each["name"] not in variables]
    container["env"] = others + [{"name": name, "value": variables[name]} for name in variables]


def literal(text: str) -> str:
    """Text for a variable or an argument, in which Kubernetes would otherwise expand "$(NAME)"."""
    return text.replace("$", "$$")
