"""A short CUDA pod on each kind of NVIDIA card, sent there as a notebook would be."""

import asyncio
from collections.abc import AsyncIterator
from importlib.resources import files

from labspawner.cluster.client.api import PODS, Json, collection_of
from labspawner.cluster.pods.cards import send_to_cards, tolerate_gpu_nodes
from labspawner.cluster.pods.diagnosis.stages import Facts
from labspawner.cluster.pods.diagnosis.starting import assess
from labspawner.cluster.pods.diagnosis.status import latest_exit, main_status
from labspawner.core.base.resources import GIB
from labspawner.core.model.cards import CardKind, GpuAsk, Vendor
from labspawner.doctor.findings import Finding, failed, ok, warning
from labspawner.doctor.subject import Subject

_SOURCE = files("labspawner.doctor").joinpath("cuda_probe.py").read_text()
_SECONDS = 600
_POLL_SECONDS = 0.5


async def run(subject: Subject, image: str) -> AsyncIterator[Finding]:
    kinds = [kind for kind in subject.fleet.kinds if kind.vendor is Vendor.NVIDIA]
    if not kinds:
        yield failed(
            "gpu-test", "There is no NVIDIA card to test.", "Mend the findings above first."
        )
    for finding in await asyncio.gather(*(_test(subject, kind, image) for kind in kinds)):
        yield finding


async def _test(subject: Subject, kind: CardKind, image: str) -> Finding:
    api = subject.api
    namespace = subject.site.namespace
    manifest = _manifest(subject, kind, image)
    needed = subject.gpus.of(kind).objects_for(manifest, (kind,))
    for each in needed:
        if await api.find(collection_of(each).path(namespace, each["metadata"]["name"])) is None:
            await api.create(collection_of(each).path(namespace), each)
    created = await api.create(PODS.path(namespace), manifest)
    path = PODS.path(namespace, created["metadata"]["name"])
    card = f"{kind.model} ({kind.provider})"
    pools = subject.fleet.pools.values()
    fits_a_pool = any(kind in pool.node.kinds for pool in pools)
    doubted = 0.0
    try:
        for _poll in range(int(_SECONDS / _POLL_SECONDS)):
            pod = await api.get(path)
            if ended := latest_exit(main_status(pod)):
                return _result(card, ended)
            stage = assess(Facts(pod, fits_a_pool=fits_a_pool))
            doubted = doubted + _POLL_SECONDS if stage.problem else 0
            if stage.problem and doubted > stage.patience:
                break
            await asyncio.sleep(_POLL_SECONDS)
    finally:
        await api.delete(path, grace=0)
        for each in needed:
            await api.delete(collection_of(each).path(namespace, each["metadata"]["name"]))
    if stage.problem and stage.problem.code == "cluster_full":
        return warning(
            "gpu-test", f"{card}: not tested, since none is free.", "Run this again later."
        )
    message = f"{card}: the pod did not run. {stage.text} {stage.details}".strip()
    return failed(
        "gpu-test",
        message,
        "If the cluster cannot fetch the image, name another with --gpu-test-image.",
    )


def _result(card: str, ended: Json) -> Finding:
    said = ended.get("message", "").strip().rpartition("\n")[2] or f"Exit code {ended['exitCode']}."
    if ended["exitCode"] == 0:
        return ok("gpu-test", f"{card}: {said}")
    remedy = "Check the node's driver and NVIDIA's container toolkit, and Labs.gpu_runtime_class."
    return failed("gpu-test", f"{card}: {said}", remedy)


def _manifest(subject: Subject, kind: CardKind, image: str) -> Json:
    cards = subject.gpus.limits(kind, GpuAsk(1, min(GIB, kind.vram)))
    container = {
        "name": "cuda",
        "image": image,
        "command": ["python3", "-c", _SOURCE],
        "env": [{"name": "NVIDIA_DRIVER_CAPABILITIES", "value": "compute,utility"}],
        "resources": {"limits": {"cpu": "250m", "memory": "512Mi", **cards}},
        "terminationMessagePolicy": "FallbackToLogsOnError",
    }
    spec = {
        "containers": [container],
        "restartPolicy": "Never",
        "automountServiceAccountToken": False,
        "activeDeadlineSeconds": _SECONDS,
        # The nodes that have this card may be set aside for notebooks.
        "tolerations": [
            {"key": taint.key, "operator": "Exists"}
            for taint in {
                taint
                for node in subject.fleet.candidates()
                if kind in node.kinds
                for taint in node.taints
            }
        ],
    }
    pod = {
        "metadata": {"generateName": "labspawner-gpu-test-", "labels": {}, "annotations": {}},
        "spec": spec,
    }
    tolerate_gpu_nodes(spec)
    send_to_cards(pod, (kind,), subject.gpus, subject.fleet)
    return pod
