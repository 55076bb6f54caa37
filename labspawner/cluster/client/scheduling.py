"""Where a pod may run, and whom it may displace."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from labspawner.cluster.client.api import Json
from labspawner.core.ledger.fleet import Fleet
from labspawner.core.model.hardware import (
    HOST_NAME,
    NODE_NAME_FIELD,
    Affinity,
    Constraints,
    Node,
    Requirement,
    Toleration,
)

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
_KARPENTER_POOL = "karpenter.sh/nodepool"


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
    required = node_affinity.get(_REQUIRED) or {}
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


def require_of_node(spec: Json, lines: Sequence[Json]) -> None:
    """Add to the pod's required node affinity. A `nodeName` would bypass the GPU's scheduler."""
    if not lines:
        return
    affinity = spec.setdefault("affinity", {}).setdefault("nodeAffinity", {})
    required = affinity.setdefault(_REQUIRED, {})
    required["nodeSelectorTerms"] = [
        _with_lines(term, lines) for term in required.get("nodeSelectorTerms") or [{}]
    ]


def keep_to_node(spec: Json, node: Node) -> None:
    require_of_node(spec, [_naming(node, "In")])


def send_to_node(spec: Json, node: Node, fleet: Fleet, *, must: bool) -> None:
    _ask_of_node(spec, [_naming(node, "In")], must=must and _may_name_nodes(fleet, node))


def keep_off_nodes(
    spec: Json, nodes: Iterable[Node], fleet: Fleet, meant_for: Node | None = None
) -> None:
    """Name only those that the pod could land on otherwise."""
    if open_nodes := [node for node in nodes if not node.cordoned]:
        allowed = filter(read_constraints(spec, {}).allow, open_nodes)
        lines = [_naming(node, "NotIn") for node in allowed]
        _ask_of_node(spec, lines, must=_may_name_nodes(fleet, meant_for))


def has_karpenter(fleet: Fleet) -> bool:
    nodes = (*fleet.nodes.values(), *(pool.node for pool in fleet.pools.values()))
    return any(_KARPENTER_POOL in node.labels for node in nodes)


def _may_name_nodes(fleet: Fleet, meant_for: Node | None) -> bool:
    """Karpenter ignores a pod that requires nodes by name, so its pods can only prefer them."""
    if meant_for is None or meant_for.future:
        return not has_karpenter(fleet)
    return _KARPENTER_POOL not in meant_for.labels


def _ask_of_node(spec: Json, lines: Sequence[Json], *, must: bool) -> None:
    if not lines:
        return
    if must:
        require_of_node(spec, lines)
    else:
        affinity = spec.setdefault("affinity", {}).setdefault("nodeAffinity", {})
        preference = {"weight": 100, "preference": _with_lines({}, lines)}
        affinity[_PREFERRED] = [preference, *(affinity.get(_PREFERRED) or ())]


def _naming(node: Node, operator: str) -> Json:
    """A line about one node: by its label, which autoscalers understand, or else by its name."""
    if host := node.labels.get(HOST_NAME):
        return {"key": HOST_NAME, "operator": operator, "values": [host]}
    return {"key": NODE_NAME_FIELD, "operator": operator, "values": [node.name]}


def _with_lines(term: Json, lines: Sequence[Json]) -> Json:
    term = dict(term)
    for line in lines:
        part = "matchFields" if line["key"] == NODE_NAME_FIELD else "matchExpressions"
        term[part] = [*(term.get(part) or ()), line]
    return term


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
