"""Whether what `labspawner manifests` prints is in the cluster, and the hub runs with it."""

from collections.abc import AsyncIterator, Iterator
from functools import partial
from itertools import product

from labspawner.cluster.client.api import POD_METRICS, Json, KubeError, collection_of
from labspawner.cluster.install.manifests import manifests
from labspawner.cluster.objects.kubeflow import run_role
from labspawner.core.model.policy import NoLab
from labspawner.doctor.findings import Finding, failed, ok, some, warning
from labspawner.doctor.subject import Subject

_REVIEWS = "/apis/authorization.k8s.io/v1/subjectaccessreviews"


async def crd(subject: Subject) -> AsyncIterator[Finding]:
    for wanted in _shipped(subject, "CustomResourceDefinition"):
        name = f"The {wanted['spec']['names']['kind']} resource"
        if (found := await _installed(subject, wanted)) is None:
            yield failed("crd", f"{name} is not defined.", subject.apply_manifests)
        elif found["spec"]["versions"] != wanted["spec"]["versions"]:
            yield failed("crd", f"{name} is of another version.", subject.apply_manifests)
        else:
            yield ok("crd", f"{name} is defined and current.")


async def hub_may(subject: Subject, attributes: Json) -> bool:
    """Asked of the API server, since a right can come from any binding."""
    site = subject.site
    groups = [
        "system:authenticated",
        "system:serviceaccounts",
        f"system:serviceaccounts:{site.namespace}",
    ]
    review = {"user": _account(subject), "groups": groups, "resourceAttributes": attributes}
    return bool((await subject.api.create(_REVIEWS, {"spec": review}))["status"]["allowed"])


async def rights(subject: Subject) -> AsyncIterator[Finding]:
    site, account, may = subject.site, _account(subject), partial(hub_may, subject)
    bound_in_labs = {
        site.lab_role: "write in its labs",
        run_role(site): "give pipelines their role",
    }
    missing = []
    for role in _shipped(subject, "ClusterRole", "Role"):
        if (name := role["metadata"]["name"]) not in bound_in_labs:
            missing += [
                f"{each['verb']} {each['resource']}"
                for each in _actions(role)
                if not await may(each)
            ]
            continue
        # It may have more, for the operator's hooks.
        rules = (await _installed(subject, role) or {}).get("rules") or ()
        if any(rule not in rules for rule in role["rules"]):
            missing.append(bound_in_labs[name])
    if missing:
        yield failed("rights", f"{account} cannot {some(missing)}.", subject.apply_manifests)
    else:
        yield ok("rights", f"{account} has the rights that it needs.")
    if await may({"verb": "list", "resource": "secrets"}):
        remedy = "Remove the ClusterRoleBinding that gives this. labspawner does not need it."
        yield warning("rights", "The hub can read every Secret in the cluster.", remedy)


async def policy(subject: Subject) -> AsyncIterator[Finding]:
    wanted, binding = _shipped(
        subject, "ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"
    )
    found, bound = await _installed(subject, wanted), await _installed(subject, binding)
    if not (found and bound and "Deny" in bound["spec"]["validationActions"]):
        message = (
            "No admission policy confines the hub to its labs. It needs Kubernetes 1.30 or newer."
        )
        yield failed("policy", message, subject.apply_manifests)
    elif found["spec"].get("matchConditions") != wanted["spec"]["matchConditions"] or any(
        each not in found["spec"].get("validations", ()) for each in wanted["spec"]["validations"]
    ):
        message = "The admission policy is of another version, prefix or ServiceAccount."
        yield failed("policy", message, subject.apply_manifests)
    else:
        yield ok("policy", "An admission policy confines the hub to its labs.")


async def hub(subject: Subject) -> AsyncIterator[Finding]:
    if subject.report is None:
        yield failed(
            "hub",
            f"No hub in {subject.site.namespace} has reported its settings, so the other checks "
            "assume the defaults.",
            "Apply the manifests, add labspawner.setup(c) to the hub's configuration, and "
            "restart it.",
        )
    else:
        yield ok("hub", "A hub has started with labspawner, and these checks use its settings.")


async def pod_settings(subject: Subject) -> AsyncIterator[Finding]:
    if subject.report is None:
        return
    found = [failed("pod-settings", **gap) for gap in subject.report["gaps"]]
    policy = await _installed(subject, _shipped(subject, "ValidatingAdmissionPolicy")[0])
    if subject.report["host_paths"] and "hostPath" in str(policy and policy["spec"]):
        remedy = subject.apply_manifests.replace(" |", " --allow-host-paths |")
        found.append(
            failed("pod-settings", "Notebooks mount a host path, which labs may not.", remedy)
        )
    for finding in found or [
        ok("pod-settings", "Labs have all that the notebooks' settings name.")
    ]:
        yield finding
    for caution in subject.report.get("cautions", ()):
        yield warning("pod-settings", **caution)


async def metrics_server(subject: Subject) -> AsyncIterator[Finding]:
    try:
        await subject.api.get(POD_METRICS.path(subject.site.namespace))
    except KubeError as error:
        message = f"Real CPU and memory use will read “unknown”: {error}"
        yield warning("metrics-server", message, "Install metrics-server.")
    else:
        yield ok("metrics-server", "It reports real CPU and memory use.")


async def no_lab(subject: Subject) -> AsyncIterator[Finding]:
    if subject.policy.no_lab is NoLab.ON and subject.fleet.kinds:
        yield warning(
            "no-lab",
            "A server outside every lab can take GPUs, on no budget.",
            'Set Labs.no_lab to "cpu-only" or "off".',
        )
    else:
        yield ok("no-lab", "No GPU can be taken outside a lab.")


def _account(subject: Subject) -> str:
    return f"system:serviceaccount:{subject.site.namespace}:{subject.site.service_account}"


def _shipped(subject: Subject, *kinds: str) -> list[Json]:
    # With host paths allowed, which is the least that either way of installing has.
    return [
        each
        for each in manifests(
            subject.site,
            allow_host_paths=True,
            pipelines=subject.settings.kubeflow_pipelines,
            kueue=bool(subject.settings.kueue_cluster_queue),
        )
        if each["kind"] in kinds
    ]


async def _installed(subject: Subject, manifest: Json) -> Json | None:
    metadata = manifest["metadata"]
    return await subject.api.find(
        collection_of(manifest).path(metadata.get("namespace"), metadata["name"])
    )


def _actions(role: Json) -> Iterator[Json]:
    for rule in role["rules"]:
        names = rule.get("resourceNames", [""])
        for group, plural, verb, name in product(
            rule["apiGroups"], rule["resources"], rule["verbs"], names
        ):
            resource, _slash, part = plural.partition("/")
            yield {
                "namespace": role["metadata"].get("namespace", ""),
                "group": group,
                "resource": resource,
                "subresource": part,
                "verb": verb,
                "name": name,
            }
