"""A stand-in for metrics-server: its API as a custom resource, filled from the pods' processes."""

import asyncio
import time
from contextlib import suppress

import psutil

from labspawner.cluster.client.api import POD_METRICS, Json, KubeApi, KubeError
from labspawner.cluster.client.labelling import labels_of
from labspawner.sandbox.installation import apply
from labspawner.sandbox.processes import Child
from labspawner.sandbox.simulated.agent import Agent

_SECONDS = 2
_GROUP, _VERSION = POD_METRICS.version.split("/")
_DEFINITION = {
    "apiVersion": "apiextensions.k8s.io/v1",
    "kind": "CustomResourceDefinition",
    "metadata": {
        "name": f"pods.{_GROUP}",
        "annotations": {"api-approved.kubernetes.io": "unapproved, a stand-in"},
    },
    "spec": {
        "group": _GROUP,
        "scope": "Namespaced",
        "names": {"kind": "PodMetrics", "plural": "pods", "singular": "podmetrics"},
        "versions": [
            {
                "name": _VERSION,
                "served": True,
                "storage": True,
                "schema": {
                    "openAPIV3Schema": {
                        "type": "object",
                        "x-kubernetes-preserve-unknown-fields": True,
                    }
                },
            }
        ],
    },
}


async def run_metrics_server(api: KubeApi, agent: Agent) -> None:
    await apply(api, _DEFINITION)
    earlier: dict[str, tuple[float, float]] = {}
    while True:
        readings = {}
        for uid, pod in list(agent.pods.items()):
            if child := agent.process_of(uid):
                seconds, memory = await asyncio.to_thread(_read, child)
                now = time.monotonic()
                readings[uid] = now, seconds
                if uid in earlier:
                    cores = max(0, seconds - earlier[uid][1]) / (now - earlier[uid][0])
                    await _publish(
                        api, pod, {"cpu": f"{int(cores * 1e9)}n", "memory": f"{memory // 1024}Ki"}
                    )
        earlier = readings
        await asyncio.sleep(_SECONDS)


def _read(child: Child) -> tuple[float, int]:
    """CPU seconds so far, and bytes in memory."""
    seconds, memory = 0.0, 0
    for process in child.family():
        with suppress(psutil.Error):
            seconds += sum(process.cpu_times()[:2])
            memory += process.memory_info().rss
    return seconds, memory


async def _publish(api: KubeApi, pod: Json, usage: Json) -> None:
    namespace, name, uid = (pod["metadata"][key] for key in ("namespace", "name", "uid"))
    owner = {"apiVersion": "v1", "kind": "Pod", "name": name, "uid": uid}
    item = {
        "apiVersion": POD_METRICS.version,
        "kind": "PodMetrics",
        "metadata": {"name": name, "labels": labels_of(pod), "ownerReferences": [owner]},
        "containers": [{"name": pod["spec"]["containers"][0]["name"], "usage": usage}],
    }
    # The next reading is in a moment.
    with suppress(KubeError):
        if await api.find(POD_METRICS.path(namespace, name)):
            await api.patch(POD_METRICS.path(namespace, name), item)
        else:
            await api.create(POD_METRICS.path(namespace), item)
