"""Where a pod may run, and whom it may displace."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from labspawner.cluster.client.api import Json
from labspawner.core.model.hardware import (
    NODE_NAME_FIELD,
    Affinity,
    Constraints,
    Requirement,
    Toleration,
)


@dataclass(frozen=True)
class PriorityClass:
    value: int = 0
    preempts: bool = True
    default: bool = False


def read_priority_class(item: Json) -> PriorityClass:
    preempts = item.get("preemptionPolicy") != "Never"
    return PriorityClass(item.get("value", 0), preempts, item.get("globalDefault", False))


def read_constraints(spec: Json, classes: Mapping[str, PriorityClass]) -> Constraints:
    node_affinity = (spec.get("affinity") or {}).get("nodeAffinity") or {}
    required = node_affinity.get("requiredDuringSchedulingIgnoredDuringExecution") or {}
    priority = _priority(spec, classes)
    return Constraints(
        tuple(
            Requirement(key, "In", (value,))
            for key, value in (spec.get("nodeSelector") or {}).items()
        ),
        (affinity,) if (affinity := read_affinity(required)) else (),
        read_tolerations(spec.get("tolerations") or ()),
        priority.value,
        priority.preempts,
    )


def read_affinity(required: Json) -> Affinity:
    return tuple(map(_term, required.get("nodeSelectorTerms") or ()))


def require_of_node(spec: Json, labels: list[Json], fields: list[Json]) -> None:
    """Add to the pod's required node affinity. A `nodeName` would bypass the GPU's scheduler."""
    if not (labels or fields):
        return
    affinity = spec.setdefault("affinity", {}).setdefault("nodeAffinity", {})
    required = affinity.setdefault("requiredDuringSchedulingIgnoredDuringExecution", {})
    required["nodeSelectorTerms"] = [
        {
            "matchExpressions": [*(term.get("matchExpressions") or ()), *labels],
            "matchFields": [*(term.get("matchFields") or ()), *fields],
        }
        for term in required.get("nodeSelectorTerms") or [{}]
    ]


def keep_to_node(spec: Json, node: str) -> None:
    require_of_node(spec, [], [{"key": NODE_NAME_FIELD, "operator": "In", "values": [node]}])


def keep_off_nodes(spec: Json, nodes: Iterable[str]) -> None:
    require_of_node(
        spec,
        [],
        [{"key": NODE_NAME_FIELD, "operator": "NotIn", "values": [node]} for node in nodes],
    )


def read_tolerations(tolerations: Iterable[Json]) -> tuple[Toleration, ...]:
    return tuple(
        Toleration(
            each.get("key") or "",
            None if each.get("operator") == "Exists" else each.get("value") or "",
            each.get("effect") or "",
        )
        for each in tolerations
    )


def _term(term: Json) -> tuple[Requirement, ...]:
    lines = [*(term.get("matchExpressions") or ()), *(term.get("matchFields") or ())]
    return tuple(
        Requirement(line["key"], line["operator"], tuple(line.get("values") or ()))
        for line in lines
    )


def _priority(spec: Json, classes: Mapping[str, PriorityClass]) -> PriorityClass:
    # The API server fills in the number, so only a manifest that is not sent yet lacks it.
    if "priority" in spec:
        return PriorityClass(spec["priority"], spec.get("preemptionPolicy") != "Never")
    if name := spec.get("priorityClassName"):
        return classes.get(name, PriorityClass())
    return next((each for each in classes.values() if each.default), PriorityClass())
