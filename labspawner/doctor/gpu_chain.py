"""Each link from a card in a node to its figures on a page."""

from collections import Counter, defaultdict
from collections.abc import AsyncIterator
from datetime import timedelta

from labspawner.cluster.client.api import DEVICE_CLASSES, LEASES, PODS, Collection, Json
from labspawner.cluster.client.labelling import annotations_of, labels_of, read_time
from labspawner.cluster.gpus import hami
from labspawner.cluster.gpus.dra import Dra
from labspawner.cluster.gpus.inferred import GKE_MODEL, Inferred
from labspawner.cluster.gpus.resources import AMD, NVIDIA, advertised, vendor_of
from labspawner.cluster.objects.nodes import read_cards
from labspawner.core.base.resources import Resource
from labspawner.core.model.cards import Vendor
from labspawner.core.model.events import system_clock
from labspawner.core.model.hardware import HOST_NAME, Node
from labspawner.doctor.findings import Finding, failed, ok, some, warning
from labspawner.doctor.hami_settings import OF_HAMI
from labspawner.doctor.subject import Subject

_RUNTIME_CLASSES = Collection("node.k8s.io/v1", "runtimeclasses")
# What node feature discovery and the clouds put on a node with a card, before any plugin runs.
_SIGNS_OF_A_CARD = (
    "nvidia.com/gpu.present",
    "feature.node.kubernetes.io/pci-10de.present",
    "feature.node.kubernetes.io/pci-0300_10de.present",
    "feature.node.kubernetes.io/pci-0302_10de.present",
    "feature.node.kubernetes.io/amd-gpu",
    GKE_MODEL,
    "karpenter.k8s.aws/instance-gpu-name",
    "k8s.amazonaws.com/accelerator",
)


async def nodes(subject: Subject) -> AsyncIterator[Finding]:
    names = list(map(_name, _gpu_nodes(subject)))
    pools = [name for name, pool in subject.fleet.pools.items() if pool.node.cards]
    if names:
        yield ok("gpu-nodes", f"Nodes with GPUs: {some(names)}.")
    if pools:
        yield ok("gpu-nodes", f"Autoscaled pools with GPUs: {some(pools)}.")
    if not (names or pools):
        remedy = "If GPU nodes start on demand, describe them in Labs.autoscaled_pools."
        yield warning("gpu-nodes", "No node has a GPU, so labs get no VRAM.", remedy)
    if away := [name for name in names if not subject.fleet.nodes[name].available]:
        message = f"Cordoned, not ready or under a passing taint: {some(away)}."
        yield warning("gpu-nodes", message, f"kubectl describe node {away[0]}")
    taints = {taint.key for name in names for taint in subject.fleet.nodes[name].taints}
    if unusual := sorted(taints - {NVIDIA, AMD}):
        yield ok(
            "gpu-nodes",
            f"GPU nodes take only environments that tolerate their taints: {some(unusual)}. "
            "List any that is only there for a while in Labs.passing_taints.",
        )


async def device_plugin(subject: Subject) -> AsyncIterator[Finding]:
    silent = [_name(node) for node in _gpu_nodes(subject) if not _advertises_cards(subject, node)]
    if silent:
        yield failed(
            "device-plugin",
            f"These nodes have a card but advertise none: {some(silent)}.",
            "Install the driver and a device plugin or DRA driver, or read the log of its pod on "
            "that node. Under HAMi, see also the check hami.",
        )
    elif _gpu_nodes(subject):
        yield ok("device-plugin", "Every GPU node advertises its cards.")
    nodes = [node for node in subject.fleet.nodes.values() if node.name not in silent]
    if sick := [node.name for node in nodes if not all(card.healthy for card in node.cards)]:
        remedy = "Look for Xid errors in that node's kernel log."
        yield warning("device-plugin", f"These nodes have an unhealthy card: {some(sick)}.", remedy)


async def labels(subject: Subject) -> AsyncIterator[Finding]:
    garbled = [_name(node) for node in subject.nodes if read_cards(node, subject.gpus) is None]
    if garbled:
        remedy = f"Restart the device plugin there, and read: kubectl get node {garbled[0]} -o yaml"
        yield failed(
            "gpu-labels",
            f"The GPUs' labels or annotation make no sense on: {some(garbled)}.",
            remedy,
        )
    unsized = [
        node for node in subject.fleet.nodes.values() if node.unsized and node.name not in garbled
    ]
    registered = {_name(node) for node in subject.nodes if hami.REGISTER in annotations_of(node)}
    if in_mig_mode := [node.name for node in unsized if node.name in registered]:
        message = f"HAMi offers no card that labs can use on: {some(in_mig_mode)}."
        yield failed(
            "gpu-labels",
            message,
            "Its mig mode is not supported. Use hami-core there, or NVIDIA's own plugin.",
        )
    unsized = [node for node in unsized if node.name not in registered]
    by_cause = defaultdict(list)
    for node in unsized:
        by_cause[_why_unsized(node)].append(node)
    for (cause, remedy), alike in by_cause.items():
        entry = {
            "labels": {HOST_NAME: alike[0].labels.get(HOST_NAME, "")},
            "resource": alike[0].unsized[0],
            "model": "ITS NAME",
            "vram": "THE VRAM OF ONE CARD",
        }
        yield failed(
            "gpu-labels",
            f"Labs cannot use the cards on {some([node.name for node in alike])}: {cause}.",
            f"{remedy}, or set:\nc.Labs.gpu_nodes = [{entry}]",
        )
    if unknown_sharing := [
        node.name
        for node in subject.fleet.nodes.values()
        if f"{NVIDIA}.memory" in node.labels
        and any(kind.provider == Inferred.name for kind in node.kinds)
    ]:
        yield warning(
            "gpu-labels",
            f"There are more GPU units than the labels account for on {some(unknown_sharing)}. "
            "They are taken for time-slicing, with no VRAM cap.",
            "Give GPU Feature Discovery the device plugin's sharing configuration.",
        )
    counts = Counter(
        (kind.model, kind.vram, kind.provider)
        for node in subject.fleet.nodes.values()
        for kind in (card.kind for card in node.cards)
    )
    for (model, vram, provider), count in sorted(counts.items()):
        yield ok(
            "gpu-labels", f"{count} of {model}, {Resource.VRAM.in_words(vram)} each ({provider})."
        )


async def dra(subject: Subject) -> AsyncIterator[Finding]:
    nodes = subject.fleet.nodes
    if unsized := [name for name in nodes if subject.gpus.dra.has_unsized_devices(name)]:
        message = f"The ResourceSlices of {some(unsized)} give no memory, so labs cannot use them."
        yield failed("dra", message, "Upgrade NVIDIA's DRA driver, or read its log on that node.")
    doubled = [
        _name(node) for node in subject.nodes if subject.gpus.dra.cards(node) and advertised(node)
    ]
    if doubled:
        message = f"A device plugin and the DRA driver both hand out the cards of {some(doubled)}."
        yield failed("dra", message, "Run only one of them on each node.")
    for name in sorted(
        {kind.resource for kind in subject.fleet.kinds if kind.provider == Dra.name}
    ):
        if await subject.api.find(DEVICE_CLASSES.path(name=name)):
            yield ok("dra", f"The DeviceClass {name} has devices.")
        else:
            message = f"There is no DeviceClass {name}, so its pods would wait for ever."
            yield failed("dra", message, "Install the chart of NVIDIA's DRA driver again.")


async def runtime_class(subject: Subject) -> AsyncIterator[Finding]:
    if not any(kind.vendor is Vendor.NVIDIA for kind in subject.fleet.kinds):
        return
    chosen = subject.gpus.runtime_class
    names = sorted(map(_name, (await subject.api.get(_RUNTIME_CLASSES.path()))["items"]))
    if chosen and chosen not in names:
        remedy = (
            "Create it, or change Labs.gpu_runtime_class. The cluster has: "
            f"{some(names) or 'none'}."
        )
        yield failed(
            "runtime-class", f"There is no RuntimeClass {chosen}, so GPU pods are rejected.", remedy
        )
    elif not chosen and "nvidia" in names:
        yield warning(
            "runtime-class",
            "There is a RuntimeClass nvidia, and GPU pods do not name it. Unless it is the "
            "nodes' default, they get no driver.",
            'Set Labs.gpu_runtime_class = "nvidia", or make sure with --gpu-test.',
        )
    else:
        yield ok("runtime-class", f"GPU pods use {chosen or 'the default runtime'}.")


async def scheduler(subject: Subject) -> AsyncIterator[Finding]:
    if not any(kind.provider == hami.Hami.name for kind in subject.fleet.kinds):
        return
    name = subject.settings.hami_scheduler
    api = subject.api
    leases = (await api.get(LEASES.path(), fieldSelector=f"metadata.name={name}"))["items"]
    # Without leader election there is no lease, and the pod's own configuration has the name.
    pods = await api.get(PODS.path(), labelSelector=OF_HAMI)
    is_running = any(pod["status"].get("phase") == "Running" for pod in pods["items"])
    if any(map(_is_held, leases)):
        yield ok("gpu-scheduler", f"The scheduler {name} is running.")
    elif is_running and not leases:
        remedy = (
            "Compare Labs.hami_scheduler with HAMi's schedulerName, or make sure with --gpu-test."
        )
        yield warning(
            "gpu-scheduler",
            f"HAMi's scheduler runs, but nothing shows that it is named {name}.",
            remedy,
        )
    else:
        remedy = "Start HAMi's scheduler, or set Labs.hami_scheduler to its name."
        yield failed(
            "gpu-scheduler",
            f"No scheduler named {name} runs, so GPU pods would wait for ever.",
            remedy,
        )


async def exporter(subject: Subject) -> AsyncIterator[Finding]:
    """Check Prometheus by the hub's report, since only the hub needs to reach it."""
    if not (subject.report and subject.fleet.kinds):
        return
    remedy = (
        "Set Labs.prometheus_url to a Prometheus that scrapes DCGM's exporter or HAMi's monitor."
    )
    if not subject.report["has_prometheus"]:
        yield warning("exporter", "Real VRAM and GPU use will read “unknown”.", remedy)
    elif trouble := subject.report["monitoring"].get("prometheus", "it has not answered yet"):
        remedy = "Check the Labs.prometheus_… settings, and that the hub's pod can reach it."
        yield failed("exporter", f"The hub gets no GPU use from Prometheus: {trouble}.", remedy)
    else:
        yield ok("exporter", "Prometheus answers the hub's queries.")


def _why_unsized(node: Node) -> tuple[str, str]:
    """Why a node's labels do not give the VRAM of its units, and what would make them."""
    resource, labels = node.unsized[0], node.labels
    if vendor_of(resource) is Vendor.AMD and resource != AMD and "/spx_" not in resource:
        return f"no label gives the VRAM of one partition {resource}", "Partition them as SPX"
    if any("amd.com/gpu.vram" in key for key in labels):
        return "they differ in size, and a pod may get any", "Keep one size in each node"
    if f"{resource}.memory" in labels:
        cause = "the plugin advertises more units than the labels account for, as HAMi's does"
        return cause, "Wait for HAMi to register the node"
    if GKE_MODEL in labels:
        cause = f"the VRAM of GKE's {labels[GKE_MODEL]} is not known to this version"
        return cause, "Install GPU Feature Discovery"
    return "nothing tells their VRAM", "Install GPU Feature Discovery or AMD's node labeller"


def _advertises_cards(subject: Subject, node: Json) -> bool:
    cards = subject.fleet.nodes[_name(node)].cards
    has_slices = subject.gpus.dra.has_unsized_devices(_name(node))
    return bool(advertised(node)) or has_slices or any(card.healthy for card in cards)


def _gpu_nodes(subject: Subject) -> list[Json]:
    return [
        node
        for node in subject.nodes
        if advertised(node)
        or subject.fleet.nodes[_name(node)].cards
        or hami.REGISTER in annotations_of(node)
        or any(labels_of(node).get(sign, "false") != "false" for sign in _SIGNS_OF_A_CARD)
    ]


def _is_held(lease: Json) -> bool:
    renewed = read_time(lease["spec"].get("renewTime"))
    # With a minute to spare, for this machine's clock.
    lasts = timedelta(seconds=lease["spec"].get("leaseDurationSeconds", 0) + 60)
    return renewed is not None and renewed + lasts > system_clock()


def _name(item: Json) -> str:
    return str(item["metadata"]["name"])
