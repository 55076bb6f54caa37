"""The `Lab` custom resource, and the namespace that mirrors it."""

import json
from collections.abc import Mapping

from labspawner.cluster import markings
from labspawner.cluster.api import LABS, Json
from labspawner.core.fields import Budget, read
from labspawner.core.labs import Lab, LabState, Role
from labspawner.core.policy import DEFAULT_TENANT, Policy
from labspawner.core.refusals import Problem, Refusal, invalid
from labspawner.core.resources import NOTHING, Resources
from labspawner.core.text import _, quoted
from labspawner.core.wording import explain


def read_lab(item: Json, policy: Policy, namespace: str) -> Lab:
    """The lab as its object describes it. One that makes no sense is failed, and says why."""
    spec = item.get("spec", {})
    members = spec.get("members", ())
    try:
        budget, problem = _budget(spec, policy), None
    except Refusal as refusal:
        text = _("Its Lab object has an error. {error}", error=explain(refusal))
        budget, problem = NOTHING, Problem("invalid_lab", text)
    return Lab(
        item["metadata"]["name"],
        spec.get("tenant", DEFAULT_TENANT),
        spec.get("size", None if "resources" in spec else policy.default_size),
        budget,
        namespace,
        _roles(members, "user"),
        _roles(members, "group"),
        LabState.FAILED if problem else LabState.PENDING,
        problem,
        suspended=spec.get("suspended", False),
        suspension_reason=spec.get("suspensionReason", ""),
    )


def is_deletion_confirmed(item: Json) -> bool:
    # The mark holds the object's own uid, so that a restored copy does not carry it over.
    uid: str = item["metadata"]["uid"]
    return markings.annotations_of(item).get(markings.DELETION_CONFIRMED) == uid


def deletion_mark(uid: str) -> Json:
    return {"metadata": {"uid": uid, "annotations": {markings.DELETION_CONFIRMED: uid}}}


def lab_manifest(name: str, spec: Json) -> Json:
    return {"apiVersion": LABS.version, "kind": "Lab", "metadata": {"name": name}, "spec": spec}


def budget_fields(size: str | None, budget: Resources) -> Json:
    """The amounts are stored too, so that editing the size table resizes no lab."""
    return {"size": size, "resources": budget.compact()}


def member_list(users: Mapping[str, Role], groups: Mapping[str, Role]) -> list[Json]:
    return [
        {kind: name, "role": role.value}
        for kind, roles in (("user", users), ("group", groups))
        for name, role in roles.items()
    ]


def lab_status(lab: Lab) -> Json:
    problem = lab.problem and {"code": lab.problem.code, "message": str(lab.problem.text)}
    return {
        "state": lab.state.value,
        "namespace": lab.namespace,
        "budget": lab.budget.compact(),
        "problem": problem,
    }


def mirror_of(item: Json) -> str:
    return json.dumps({"apiVersion": LABS.version, "spec": item.get("spec", {})}, sort_keys=True)


def mirrored_spec(namespace: Json) -> Json | None:
    try:
        spec: Json = json.loads(markings.annotations_of(namespace)[markings.LAB_SPEC])["spec"]
    except (KeyError, TypeError, ValueError):
        return None
    return spec


def namespace_manifest(
    item: Json, lab: Lab, site: markings.Site, more_labels: Mapping[str, str | None]
) -> Json:
    # No owner reference: losing the Lab object must not take the volumes with it.
    annotations = {markings.LAB_ID: item["metadata"]["uid"], markings.LAB_SPEC: mirror_of(item)}
    labels = site.labels(lab.name) | {key: value for key, value in more_labels.items() if value}
    metadata = {"name": lab.namespace, "labels": labels, "annotations": annotations}
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}


def _budget(spec: Json, policy: Policy) -> Resources:
    if "resources" in spec:
        return read(Budget, spec["resources"]).resources()
    size = spec.get("size", policy.default_size)
    if size not in policy.sizes:
        raise invalid("size", _("There is no size {size}.", size=quoted(size)))
    return policy.sizes[size]


def _roles(members: list[Json], kind: str) -> dict[str, Role]:
    # Sorted so that, of two entries for one name, the higher role is the one that stays.
    entries = [(member[kind], Role(member["role"])) for member in members if kind in member]
    return dict(sorted(entries, key=lambda entry: (entry[0], entry[1].rank)))
