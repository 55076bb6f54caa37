"""What else on the cluster has a say in a lab's pods: Kueue, Karpenter and OpenShift."""

from collections.abc import AsyncIterator

from labspawner.cluster.client.api import LOCAL_QUEUES, NAMESPACES, Collection
from labspawner.cluster.client.labelling import annotations_of
from labspawner.cluster.client.scheduling import has_karpenter
from labspawner.cluster.objects.kueue import local_queue_spec
from labspawner.doctor.findings import Finding, failed, ok, some, warning
from labspawner.doctor.installation import hub_may
from labspawner.doctor.subject import Subject

_CLUSTER_QUEUES = Collection(LOCAL_QUEUES.version, "clusterqueues")
_UID_RANGE = "openshift.io/sa.scc.uid-range"


async def kueue(subject: Subject) -> AsyncIterator[Finding]:
    if not (pattern := subject.settings.kueue_cluster_queue):
        return
    if (found := await subject.api.find(_CLUSTER_QUEUES.path())) is None:
        message = f"The cluster does not serve {LOCAL_QUEUES.version}, so no lab becomes ready."
        yield failed("kueue", message, "Install Kueue, or unset Labs.kueue_cluster_queue.")
        return
    queues = {each["metadata"]["name"]: each for each in found["items"]}
    wanted = {local_queue_spec(pattern, each)["clusterQueue"] for each in subject.policy.tenants}
    if missing := sorted(wanted - queues.keys()):
        message = f"There is no ClusterQueue {some(missing)}, so work would be queued for ever."
        yield failed("kueue", message, "Create it, or change Labs.kueue_cluster_queue.")
    elif closed := [
        name for name in sorted(wanted) if "namespaceSelector" not in queues[name]["spec"]
    ]:
        message = f"The ClusterQueue {some(closed)} has no namespaceSelector, so it takes no work."
        yield failed(
            "kueue", message, "Give it {}, or one that matches the label labspawner.io/hub."
        )
    else:
        yield ok("kueue", f"Labs' queues lead to {some(sorted(wanted))}.")


async def karpenter(subject: Subject) -> AsyncIterator[Finding]:
    if not has_karpenter(subject.fleet):
        return
    if await hub_may(subject, {"verb": "patch", "resource": "nodes"}):
        yield ok("karpenter", "The hub cordons a node in maintenance, so Karpenter adds another.")
    else:
        yield warning(
            "karpenter",
            "Under Karpenter a pod can only prefer to avoid a node in maintenance, and lands there "
            "if no other has room.",
            subject.apply_manifests.replace(" |", " --cordon-nodes |"),
        )


async def openshift(subject: Subject) -> AsyncIterator[Finding]:
    home = await subject.api.find(NAMESPACES.path(name=subject.site.namespace))
    if not (home and _UID_RANGE in annotations_of(home)):
        return
    if subject.policy.fs_group:
        yield warning(
            "openshift",
            "OpenShift gives each lab its own uids and groups, and its restricted constraint "
            "rejects the fsGroup that labs' pods get.",
            "Set Labs.default_fs_group = False, as helm-values/openshift.yaml does.",
        )
    else:
        yield ok("openshift", "OpenShift chooses the group of labs' volumes.")
