"""What every lab's namespace holds, so that Kubernetes backs the ledger up."""

from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, replace
from fractions import Fraction

from labspawner.cluster.client.api import (
    LIMIT_RANGES,
    LOCAL_QUEUES,
    NETWORK_POLICIES,
    QUOTAS,
    ROLE_BINDINGS,
    Collection,
    Json,
)
from labspawner.cluster.client.labelling import Site
from labspawner.cluster.client.quantities import exact
from labspawner.cluster.objects import kueue
from labspawner.core.base.resources import NOTHING, Resources
from labspawner.core.model.labs import Lab

OBJECT_NAME = "labspawner"
STORAGE = "requests.storage"
NAMESPACE_OBJECTS = (ROLE_BINDINGS, QUOTAS, LIMIT_RANGES, NETWORK_POLICIES)


@dataclass(frozen=True)
class NamespaceObject:
    collection: Collection
    manifest: Json

    def matches(self, seen: Json) -> bool:
        wanted = self.manifest
        if self.collection is ROLE_BINDINGS:
            return all(seen.get(key) == wanted[key] for key in ("roleRef", "subjects"))
        if self.collection is QUOTAS:
            return _quota_terms(seen["spec"]) == _quota_terms(wanted["spec"])
        if self.collection is LIMIT_RANGES:
            return _limit_terms(seen["spec"]) == _limit_terms(wanted["spec"])
        if self.collection is LOCAL_QUEUES:
            # The rest, such as its stop policy, is for Kueue's administrator.
            return bool(wanted["spec"].items() <= seen["spec"].items())
        return bool(seen["spec"] == wanted["spec"])

    def in_force(
        self, seen: Json | None, *, but_for: Set[str] = frozenset(), any_quota: bool = False
    ) -> bool:
        """Whether it is there and enforced. A quota's amounts may differ for the keys `but_for`."""
        if seen is None or self.collection is not QUOTAS:
            return seen is not None and self.matches(seen)
        if any_quota:
            return bool(seen["enforced"])
        wanted = _quota_terms(self.manifest["spec"], but_for)
        # Admission reads the status, and lets everything through until a controller fills it in.
        enforced = {**seen["spec"], "hard": seen["enforced"]}
        return wanted == _quota_terms(seen["spec"], but_for) == _quota_terms(enforced, but_for)


def compared_fields(item: Json) -> Json:
    """What an object is compared by, without a quota's usage, which changes with every pod."""
    status = item.get("status", {})
    enforced = status.get("hard", {}) if "requests.cpu" in status.get("used", {}) else {}
    return {key: item.get(key) for key in ("spec", "roleRef", "subjects")} | {"enforced": enforced}


def namespace_objects_of(
    lab: Lab,
    site: Site,
    gpu_quota: Mapping[str, str],
    network: Json,
    container_defaults: Resources,
    forbidden_classes: Iterable[str],
    cluster_queue: str = "",
    beyond: Resources = NOTHING,
) -> list[NamespaceObject]:
    """A lab's objects. The role binding is first, since it lets the hub write the others.

    `beyond` is what Kubernetes counts and the budget does not: the trash, and spare or booked work.
    """

    def one(collection: Collection, kind: str, **content: object) -> NamespaceObject:
        metadata = {
            "name": OBJECT_NAME,
            "namespace": lab.namespace,
            "labels": site.labels(lab.name),
        }
        head = {"apiVersion": collection.version, "kind": kind, "metadata": metadata}
        return NamespaceObject(collection, {**head, **content})

    role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": site.lab_role}
    defaults = container_amounts(container_defaults)
    limits = [{"type": "Container", "default": defaults, "defaultRequest": defaults}]
    hard = {**_hard(lab.budget + beyond, forbidden_classes), **gpu_quota}
    objects = [
        one(ROLE_BINDINGS, "RoleBinding", roleRef=role, subjects=[site.subject]),
        one(QUOTAS, "ResourceQuota", spec={"hard": hard}),
        one(LIMIT_RANGES, "LimitRange", spec={"limits": limits}),
        one(NETWORK_POLICIES, "NetworkPolicy", spec=network),
    ]
    if cluster_queue:
        queue = kueue.local_queue_spec(cluster_queue, lab.tenant)
        objects.append(one(LOCAL_QUEUES, "LocalQueue", spec=queue))
    return objects


def closed(quota: NamespaceObject) -> NamespaceObject:
    """A quota that admits nothing new, for a lab in the trash."""
    hard = dict.fromkeys(("pods", "count/jobs.batch", "persistentvolumeclaims"), "0")
    return replace(quota, manifest={**quota.manifest, "spec": {"hard": hard}})


def container_amounts(amounts: Resources) -> dict[str, str]:
    written = amounts.compact()
    return {"cpu": written["cpu"], "memory": written["memory"]}


def _hard(budget: Resources, forbidden_classes: Iterable[str]) -> dict[str, str]:
    # Not the limits, which an environment may set far above what it reserves.
    hard = {f"requests.{key}": amount for key, amount in container_amounts(budget).items()}
    hard[STORAGE] = budget.compact()["disk"]
    for name in forbidden_classes:
        hard[f"{name}.storageclass.storage.k8s.io/persistentvolumeclaims"] = "0"
        hard[f"{name}.storageclass.storage.k8s.io/requests.storage"] = "0"
    return hard


def _exact(amounts: Mapping[str, str]) -> dict[str, Fraction]:
    """Quantities as numbers, since Kubernetes respells them: 12000 comes back as 12k."""
    return {key: exact(amount) for key, amount in amounts.items()}


def _quota_terms(spec: Json, but_for: Set[str] = frozenset()) -> Json:
    hard = _exact(spec.get("hard", {}))
    return {**spec, "hard": {key: None if key in but_for else hard[key] for key in hard}}


def _limit_terms(spec: Json) -> list[Json]:
    return [
        {key: value if key == "type" else _exact(value) for key, value in limit.items()}
        for limit in spec.get("limits") or ()
    ]
