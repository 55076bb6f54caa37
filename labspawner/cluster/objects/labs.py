"""The `Lab` custom resource, and the namespace that mirrors it."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import datetime

from labspawner.cluster.client import labelling
from labspawner.cluster.client.api import LABS, Json
from labspawner.cluster.objects.bookings import read_bookings
from labspawner.cluster.objects.trash import deletion_note
from labspawner.core.admission.lab_defaults import MemberLimit
from labspawner.core.base.fields import Budget, End, Fields, read
from labspawner.core.base.refusals import Problem, Refusal, invalid
from labspawner.core.base.resources import NOTHING, Resources
from labspawner.core.base.text import _, quoted, written
from labspawner.core.model.labs import Boost, Invitation, Lab, LabState, Member, MemberKind, Role
from labspawner.core.model.policy import DEFAULT_TENANT, Policy
from labspawner.core.model.trash import Deletion
from labspawner.core.model.wording import explain


class _Boost(Fields):
    until: End
    resources: Budget | None = None
    priority: int = 0


class _Time(Fields):
    ends: End | None


def read_lab(item: Json, policy: Policy, namespace: str, now: datetime) -> Lab:
    """The lab as its object describes it. One that makes no sense is failed, and says why."""
    spec = item.get("spec", {})
    lab = Lab(
        item["metadata"]["name"],
        spec.get("tenant", DEFAULT_TENANT),
        spec.get("size", None if "resources" in spec else policy.default_size),
        NOTHING,
        namespace,
        suspended=spec.get("suspended", False),
        suspension_reason=spec.get("suspensionReason", ""),
        bookings=tuple(read_bookings(item)),
        version=item["metadata"].get("resourceVersion", ""),
    )
    try:
        return _with_terms(lab, spec, policy, now).with_members(
            map(_member, spec.get("members", ())), now
        )
    except Refusal as refusal:
        text = _("Its Lab object has an error. {error}", error=explain(refusal))
        members = (_member({**each, "ends": None}) for each in spec.get("members", ()))
        return replace(
            lab, state=LabState.FAILED, problem=Problem("invalid_lab", text)
        ).with_members(members, now)


def _with_terms(lab: Lab, spec: Json, policy: Policy, now: datetime) -> Lab:
    boost, ends, own = None, read_end(spec.get("ends")), _own_budget(spec, policy)
    if "boost" in spec and now < (given := read(_Boost, spec["boost"])).until:
        raised = given.resources.resources() if given.resources else NOTHING
        boost = Boost(given.until, raised, given.priority, own)
    return replace(
        lab,
        budget=own.at_least(boost.budget if boost else NOTHING),
        defaults=spec.get("defaults", {}),
        member_limit=read(MemberLimit, spec["memberLimit"]).amounts()
        if "memberLimit" in spec
        else {},
        invitations=tuple(
            Invitation(
                each["id"], each["digest"], Role(each["role"]), read_end(each["expires"]) or now
            )
            for each in spec.get("invitations", ())
        ),
        ends=ends,
        end_is_fixed=spec.get("endIsFixed", False),
        has_ended=ends is not None and now >= ends,
        boost=boost,
    )


def _member(entry: Json) -> Member:
    kind: MemberKind = "user" if "user" in entry else "group"
    return Member(kind, entry[kind], Role(entry["role"]), read_end(entry.get("ends")))


def read_end(text: str | None) -> datetime | None:
    return read(_Time, {"ends": text}).ends if text else None


def is_deletion_confirmed(item: Json) -> bool:
    # The mark holds the object's own uid, so that a restored copy does not carry it over.
    uid: str = item["metadata"]["uid"]
    return labelling.annotations_of(item).get(labelling.DELETION_CONFIRMED) == uid


def lab_id_of(namespace: Json) -> str:
    uid: str = namespace["metadata"]["uid"]
    return labelling.annotations_of(namespace).get(labelling.LAB_ID, uid)


def deletion_mark(uid: str, deletion: Deletion | None = None) -> Json:
    """The patch that confirms a deletion. A `Lab` object with a `deletion` goes to the trash."""
    marks = {
        labelling.DELETION_CONFIRMED: uid,
        **(deletion_note(deletion, uid) if deletion else {}),
    }
    return {"metadata": {"uid": uid, "annotations": marks}}


def lab_manifest(name: str, spec: Json, namespace: str | None = None) -> Json:
    """A new `Lab` object, with its `namespace` if that is not the usual one."""
    chosen = {"annotations": {labelling.NAMESPACE: namespace}} if namespace else {}
    metadata = {"name": name, **chosen}
    return {"apiVersion": LABS.version, "kind": "Lab", "metadata": metadata, "spec": spec}


def budget_fields(size: str | None, budget: Resources) -> Json:
    """A spec's size and amounts. Both are stored, so that editing the size table resizes no lab."""
    return {"size": size, "resources": budget.compact()}


def member_list(members: Iterable[Member]) -> list[Json]:
    return [
        {
            each.kind: each.name,
            "role": each.role.value,
            **({"ends": written(each.ends)} if each.ends else {}),
        }
        for each in sorted(members, key=lambda each: (each.kind != "user", each.name))
    ]


def invitation_list(invitations: Iterable[Invitation]) -> list[Json]:
    return [
        {
            "id": each.id,
            "digest": each.digest,
            "role": each.role.value,
            "expires": written(each.expires),
        }
        for each in invitations
    ]


def replacing(old: Json, new: Json) -> Json:
    """The merge patch after which each key of `new` has exactly its value."""
    return {
        key: replacing(old[key], dict.fromkeys(old[key]) | value)
        if isinstance(value, dict) and isinstance(old.get(key), dict)
        else value
        for key, value in new.items()
    }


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
        spec: Json = json.loads(labelling.annotations_of(namespace)[labelling.LAB_SPEC])["spec"]
    except (KeyError, TypeError, ValueError):
        return None
    return spec


def namespace_manifest(
    item: Json, lab: Lab, site: labelling.Site, more_labels: Mapping[str, str | None]
) -> Json:
    # No owner reference: losing the Lab object must not take the volumes with it.
    annotations = {labelling.LAB_ID: item["metadata"]["uid"], labelling.LAB_SPEC: mirror_of(item)}
    if lab.namespace != site.prefix + lab.name:
        annotations[labelling.NAMESPACE] = lab.namespace
    labels = site.labels(lab.name) | {key: value for key, value in more_labels.items() if value}
    metadata = {"name": lab.namespace, "labels": labels, "annotations": annotations}
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}


def _own_budget(spec: Json, policy: Policy) -> Resources:
    if "resources" in spec:
        return read(Budget, spec["resources"]).resources()
    size = spec.get("size", policy.default_size)
    if size not in policy.sizes:
        raise invalid("size", _("There is no size {size}.", size=quoted(size)))
    return policy.sizes[size]
