"""What a cluster administrator applies once: the CRDs, the hub's RBAC and its admission policy."""

import json
from collections.abc import Iterable, Sequence
from importlib.resources import files

import yaml

from labspawner.cluster.cache.replicated_secrets import COPIED
from labspawner.cluster.client import api as kube
from labspawner.cluster.client import labelling
from labspawner.cluster.client.api import Collection, Json
from labspawner.cluster.install import hub_report
from labspawner.cluster.objects import kubeflow
from labspawner.cluster.objects.namespace_objects import NAMESPACE_OBJECTS

LEASE_NAME = "labspawner"

_RBAC = "rbac.authorization.k8s.io"
_ADMISSION = "admissionregistration.k8s.io/v1"
_NODE_PARTS = (
    *(f"metadata.?{key}" for key in ("labels", "annotations", "finalizers", "ownerReferences")),
    *(f"spec.?{key}" for key in ("taints", "podCIDR", "podCIDRs", "providerID", "configSource")),
)
_DRA_OBJECTS = (kube.RESOURCE_SLICES, kube.RESOURCE_CLAIMS, kube.RESOURCE_CLAIM_TEMPLATES)
_READ = ["get", "list", "watch"]
_WATCHED = (
    kube.NAMESPACES,
    kube.PODS,
    kube.CLAIMS,
    kube.PERSISTENT_VOLUMES,
    kube.EVENTS,
    kube.JOBS,
    kube.NODES,
    kube.STORAGE_CLASSES,
    kube.PRIORITY_CLASSES,
    *NAMESPACE_OBJECTS,
)


def manifests(
    site: labelling.Site,
    *,
    allow_host_paths: bool = False,
    pod_security: str = "",
    pipelines: bool = False,
    kueue: bool = False,
    cordon: bool = False,
    hook_resources: Sequence[str] = (),
) -> list[Json]:
    crds = yaml.safe_load_all(files("labspawner.cluster.install").joinpath("crd.yaml").read_text())
    metadata = {"name": hub_report.NAME, "namespace": site.namespace}
    report = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}
    validations = _validations(site, allow_host_paths, pod_security, pipelines)
    return [
        *crds,
        *_policy(site, validations),
        *_rights(site, pipelines, kueue, cordon, hook_resources),
        report,
    ]


def _rights(
    site: labelling.Site, pipelines: bool, kueue: bool, cordon: bool, hook_resources: Sequence[str]
) -> list[Json]:
    bind = {"apiGroups": [_RBAC], "resources": ["clusterroles"], "verbs": ["bind"]}
    queues = [kube.LOCAL_QUEUES] if kueue else []
    roles = [site.lab_role, *([kubeflow.ROLE, kubeflow.run_role(site)] if pipelines else ())]
    everywhere = [
        *_rules([*_WATCHED, *_DRA_OBJECTS, *queues], _READ),
        *_rules([kube.POD_METRICS], ["list"]),
        *_rules([kube.NODES] if cordon else [], ["patch"]),
        *_rules([kube.NAMESPACES], ["create", "patch", "delete"]),
        *_rules([kube.ROLE_BINDINGS], ["create", "update", "delete"]),
        {**bind, "resourceNames": roles},
    ]
    for_pipelines = []
    if pipelines:
        (endpoints,) = _rules([kube.ENDPOINT_SLICES], _READ)
        everywhere.append({**endpoints, "resourceNames": [kubeflow.API_SERVER[1]]})
        runs = {"name": kubeflow.run_role(site)}
        for_pipelines.append(_rbac("ClusterRole", runs, rules=kubeflow.RUN_RULES))
    in_labs = [
        *_rules([kube.PODS, kube.CLAIMS, kube.JOBS], ["create", "patch", "delete"]),
        *_rules([Collection("v1", "pods/log")], ["get"]),
        *_rules(
            [kube.QUOTAS, kube.LIMIT_RANGES, kube.NETWORK_POLICIES, *COPIED.values()],
            ["create", "update", "delete"],
        ),
        *_rules([kube.RESOURCE_CLAIM_TEMPLATES], ["create"]),
        *_rules(queues, ["create", "patch", "delete"]),
        *map(_rule_for_hooks, hook_resources),
    ]
    at_home = [
        *_rules(COPIED.values(), _READ),
        *_rules([kube.LABS], [*_READ, "create", "patch", "delete"]),
        *_rules([kube.WAITERS, kube.MAINTENANCES], [*_READ, "create", "patch", "delete"]),
        *_rules([kube.LEASES], ["create"]),
        {**_rules([kube.LEASES], ["get", "patch"])[0], "resourceNames": [LEASE_NAME]},
        *_rules([Collection(kube.LABS.version, "labs/status")], ["patch"]),
        {**_rules([kube.CONFIG_MAPS], ["patch"])[0], "resourceNames": [hub_report.NAME]},
    ]
    cluster_wide = {"name": f"labspawner:{site.namespace}:hub"}
    local = {"name": "labspawner", "namespace": site.namespace}
    return [
        _rbac("ClusterRole", {"name": site.lab_role}, rules=in_labs),
        *for_pipelines,
        *role_and_binding("ClusterRole", cluster_wide, everywhere, site),
        *role_and_binding("Role", local, at_home, site),
    ]


def _rule_for_hooks(resource: str) -> Json:
    """The RBAC rule for a resource as kubectl writes it, such as "ingresses.networking.k8s.io"."""
    plural, _dot, group = resource.partition(".")
    verbs = [*_READ, "create", "update", "patch", "delete"]
    return {"apiGroups": [group], "resources": [plural], "verbs": verbs}


def role_and_binding(
    kind: str, metadata: Json, rules: list[Json], site: labelling.Site
) -> list[Json]:
    role = {"apiGroup": _RBAC, "kind": kind, "name": metadata["name"]}
    return [
        _rbac(kind, metadata, rules=rules),
        _rbac(f"{kind}Binding", metadata, roleRef=role, subjects=[site.subject]),
    ]


def _rbac(kind: str, metadata: Json, **content: object) -> Json:
    return {"apiVersion": f"{_RBAC}/v1", "kind": kind, "metadata": dict(metadata), **content}


def _rules(collections: Iterable[Collection], verbs: list[str]) -> list[Json]:
    by_group: dict[str, list[str]] = {}
    for collection in collections:
        by_group.setdefault(collection.version.rpartition("/")[0], []).append(collection.plural)
    return [
        {"apiGroups": [group], "resources": plurals, "verbs": list(verbs)}
        for group, plurals in by_group.items()
    ]


def _policy(site: labelling.Site, validations: list[tuple[str, str]]) -> list[Json]:
    """The admission policy that limits the hub to its prefix, which RBAC cannot do."""
    name = f"labspawner.{site.namespace}"
    account = f"system:serviceaccount:{site.namespace}:{site.service_account}"
    everything = {
        "apiGroups": ["*"],
        "apiVersions": ["*"],
        "resources": ["*/*"],
        "operations": ["CREATE", "UPDATE", "DELETE"],
    }
    policy = {
        "failurePolicy": "Fail",
        "matchConstraints": {"resourceRules": [everything]},
        "matchConditions": [
            {"name": "hub", "expression": f"request.userInfo.username == {json.dumps(account)}"}
        ],
        "validations": [
            {"expression": expression, "message": message} for expression, message in validations
        ],
    }
    binding = {"policyName": name, "validationActions": ["Deny"]}
    return [
        {"apiVersion": _ADMISSION, "kind": kind, "metadata": {"name": name}, "spec": spec}
        for kind, spec in (
            ("ValidatingAdmissionPolicy", policy),
            ("ValidatingAdmissionPolicyBinding", binding),
        )
    ]


def _validations(
    site: labelling.Site, allow_host_paths: bool, pod_security: str, pipelines: bool
) -> list[tuple[str, str]]:
    hub, prefix = json.dumps(site.namespace), json.dumps(site.prefix)

    def has(item: str, field: str, key: str, value: str) -> str:
        entries = f"{item}.metadata.{field}"
        return f"has({entries}) && '{key}' in {entries} && {entries}['{key}'] == {value}"

    def is_lab(item: str) -> str:
        labelled = has(item, "labels", labelling.HUB, hub)
        return f"({item}.metadata.name.startsWith({prefix}) && {labelled})"

    def other_than(plural: str) -> str:
        return f"request.resource.resource != '{plural}'"

    marked = has("oldObject", "annotations", labelling.DELETION_CONFIRMED, "oldObject.metadata.uid")
    at_home = f"(has(request.namespace) && request.namespace == {hub})"
    is_kept = " && ".join(f"object.{part} == oldObject.{part}" for part in _NODE_PARTS)
    for_pipelines = (
        f" || (object.roleRef.name in {json.dumps([kubeflow.ROLE, kubeflow.run_role(site)])}"
        " && object.subjects.all(subject,"
        f" subject.kind == 'ServiceAccount' && subject.name == '{kubeflow.ACCOUNT}'"
        " && !has(subject.namespace)))"
        if pipelines
        else ""
    )
    validations = [
        (
            f"{other_than('namespaces')} || ((object == null || {is_lab('object')})"
            f" && (oldObject == null || {is_lab('oldObject')}))",
            "The hub may write only its own labs' namespaces.",
        ),
        (
            f"{other_than('namespaces')} || request.operation != 'DELETE' || ({marked})",
            "The hub may delete only a namespace whose deletion was confirmed.",
        ),
        (
            f"request.resource.resource in ['namespaces', 'nodes'] || ({at_home} && "
            f"{other_than('rolebindings')})"
            f" || (namespaceObject != null && {is_lab('namespaceObject')})",
            "The hub may write only in its own namespace and its labs'.",
        ),
        (
            f"{other_than('nodes')} || (request.operation == 'UPDATE' && {is_kept})",
            "Of a node, the hub may change only whether it is cordoned.",
        ),
        (
            f"{other_than('rolebindings')} || object == null"
            f" || (object.roleRef.name == {json.dumps(site.lab_role)}"
            f" && object.subjects.all(subject, subject.kind == 'ServiceAccount'"
            f" && subject.namespace == {hub}"
            f" && subject.name == {json.dumps(site.service_account)})){for_pipelines}",
            "The hub may bind only its lab role, and only to itself.",
        ),
    ]
    pod_specs = {} if allow_host_paths else {"pods": "spec", "jobs": "spec.template.spec"}
    for plural, spec in pod_specs.items():
        validations.append(
            (
                f"{other_than(plural)} || object == null || {at_home}"
                f" || !has(object.{spec}.volumes)"
                f" || object.{spec}.volumes.all(volume, !has(volume.hostPath))",
                "Pods in labs may not mount host paths. See labspawner manifests --help.",
            )
        )
    if pod_security:
        level = has("object", "labels", labelling.POD_SECURITY, json.dumps(pod_security))
        validations.append(
            (
                f"{other_than('namespaces')} || object == null || ({level})",
                f"A lab must enforce Pod Security {pod_security}. Set Labs.pod_security.",
            )
        )
    return validations
