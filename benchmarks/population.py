"""Filling the cluster with labs, nodes, pods and events.

The nodes lack the simulated label, so the sandbox leaves their pods as they are written here.
"""

import asyncio
import ssl
import time
from random import Random
from uuid import uuid4

import aiohttp

from labspawner.cluster.client import labelling
from labspawner.cluster.gpus import hami
from labspawner.cluster.objects.pods import claims_of
from labspawner.cluster.objects.volumes import claim_manifest
from labspawner.core.base.refusals import Kind
from labspawner.core.base.resources import GIB
from labspawner.core.model.holdings import Volume
from labspawner.sandbox.description import NodeGroup
from labspawner.sandbox.simulated import pod_status
from labspawner.sandbox.simulated.nodes import node_manifest
from tests.rig.waiting import eventually

PODS_IN_A_LAB = 10
EVENTS_OF_A_POD = (
    "Scheduled",
    "SuccessfulAttachVolume",
    "Pulling",
    "Pulled",
    "Created",
    "Started",
    "Unhealthy",
)
LABS_OF_A_PERSON = 5
TENANTS = ("physics", "biology")
_CARDS = 4
_MODELS = {"NVIDIA GeForce RTX 3090": 24576, "NVIDIA A100-SXM4-80GB": 81920}
_BUDGET = {"cpu": 24, "memory": "96Gi", "vram": "96Gi", "disk": "200Gi"}


def owner_of(lab):
    return f"person-{lab // LABS_OF_A_PERSON}"


def tenant_of(lab):
    return TENANTS[lab // LABS_OF_A_PERSON % len(TENANTS)]


class Population:
    """For every 5 labs: one person, 2 nodes, 50 pods with their volumes, and 350 events."""

    def __init__(self, hub, model_pod):
        self.labs = 0
        self._hub, self._model_pod = hub, model_pod
        self._random = Random(0)

    def grow_to(self, labs):
        new, self.labs = range(self.labs, labs), labs
        nodes = range(new.start * 2 // 5, new.stop * 2 // 5)
        self._write(self._add_node, nodes)
        self._hub.start()
        self._write(self._add_lab, new)
        eventually(self._are_all_ready, deadline=600)
        self._hub.stop()
        pods = [(lab, number) for lab in new for number in range(PODS_IN_A_LAB)]
        self._write(
            self._add_pod,
            [
                (*pod, nodes[index % len(nodes)], index // len(nodes))
                for index, pod in enumerate(pods)
            ],
        )
        eventually(self._are_all_bound, deadline=600)

    def _are_all_bound(self):
        time.sleep(5)
        return all(
            each["status"]["phase"] == "Bound"
            for each in self._hub.kube.list("persistentvolumeclaims")
        )

    def _are_all_ready(self):
        labs = self._hub.kube.list("labs", self._hub.name)
        return all(each.get("status", {}).get("state") == "ready" for each in labs)

    def _write(self, add, items):
        kube, queue = self._hub.kube, iter(items)

        async def work(session):
            for item in queue:
                await add(session, item)

        async def write_all():
            context = ssl.create_default_context(cafile=kube.certificate)
            async with aiohttp.ClientSession(
                kube.server,
                connector=aiohttp.TCPConnector(ssl=context),
                headers={"Authorization": f"Bearer {kube.token}"},
            ) as session:
                await asyncio.gather(*(work(session) for _worker in range(8)))

        asyncio.run(write_all())

    async def _add_node(self, session, number):
        model, vram = _card_of(number)
        gpus = {"model": model, "vram": vram, "count": _CARDS}
        group = NodeGroup(name="gpu", cpu=64, memory="256Gi", gpus=gpus)
        node = node_manifest(f"gpu-{number}", group)
        del node["metadata"]["labels"][labelling.SIMULATED]
        await _send(session.post("/api/v1/nodes", json=node))

    async def _add_lab(self, session, number):
        spec = {
            "tenant": tenant_of(number),
            "resources": _BUDGET,
            "members": [
                {"user": owner_of(number), "role": "owner"},
                *(
                    {"user": f"student-{number}-{each}", "role": "launcher"}
                    for each in range(PODS_IN_A_LAB)
                ),
            ],
        }
        lab = {"apiVersion": "labspawner.io/v1", "kind": "Lab", "spec": spec}
        path = f"/apis/labspawner.io/v1/namespaces/{self._hub.name}/labs"
        await _send(session.post(path, json={**lab, "metadata": {"name": f"lab-{number}"}}))

    async def _add_pod(self, session, place):
        pod = self._pod(*place)
        namespace, name = pod["metadata"]["namespace"], pod["metadata"]["name"]
        here = f"/api/v1/namespaces/{namespace}"
        await self._add_workspace(session, pod)
        pod = await _send(session.post(f"{here}/pods", json=pod))
        pod["status"] = pod_status.pod_status(pod, "Running", "127.0.0.2", pod_status.running())
        await _send(session.put(f"{here}/pods/{name}/status", json=pod))
        about = {"kind": "Pod", "namespace": namespace, "name": name, "uid": pod["metadata"]["uid"]}
        for reason in EVENTS_OF_A_POD:
            event = {
                "metadata": {"name": f"{name}.{reason.lower()}"},
                "involvedObject": about,
                "reason": reason,
                "type": "Normal",
                "message": f"{reason} for the container notebook of {namespace}/{name}",
                "source": {"component": "kubelet", "host": pod["spec"]["nodeName"]},
                "lastTimestamp": pod["metadata"]["creationTimestamp"],
            }
            await _send(session.post(f"{here}/events", json=event))

    async def _add_workspace(self, session, pod):
        metadata, (name,) = pod["metadata"], claims_of(pod["spec"])
        user, notebook = (
            metadata["annotations"][key] for key in (labelling.USER, labelling.NOTEBOOK)
        )
        volume = Volume(name, metadata["namespace"], Kind.WORKSPACE, 10 * GIB, "", user, notebook)
        claim = claim_manifest(volume, {})
        claim["spec"]["volumeName"] = name
        backing = {
            "accessModes": claim["spec"]["accessModes"],
            "capacity": {"storage": "10Gi"},
            "csi": {"driver": "example.org", "volumeHandle": name},
        }
        await _send(
            session.post(
                "/api/v1/persistentvolumes", json={"metadata": {"name": name}, "spec": backing}
            )
        )
        await _send(
            session.post(
                f"/api/v1/namespaces/{volume.namespace}/persistentvolumeclaims", json=claim
            )
        )

    def _pod(self, lab, number, node, seat):
        """A copy of a real launch's pod. Each card has one or two, of varied sizes."""
        model, user = self._model_pod, f"student-{lab}-{number}"
        name = f"lab-{lab}-{number}"
        annotations = {labelling.USER: user, labelling.NOTEBOOK: name}
        limits = {"cpu": f"{self._random.randint(5, 20)}00m", "memory": "4Gi"}
        if seat < _CARDS * 2:
            vram = self._random.randint(2, 8) * 1024
            limits |= {"nvidia.com/gpu": "1", "nvidia.com/gpumem": str(vram)}
            annotations[hami.ALLOCATED] = f"GPU-gpu-{node}-{seat % _CARDS},NVIDIA,{vram},0:;"
        labels = {labelling.LAB: f"lab-{lab}", labelling.LAUNCH: uuid4().hex}
        (main,) = model["spec"]["containers"]
        return {
            "metadata": {
                "name": f"jupyter-{name}",
                "namespace": f"{self._hub.name}-lab-lab-{lab}",
                "labels": model["metadata"]["labels"] | labels,
                "annotations": model["metadata"]["annotations"] | annotations,
            },
            "spec": {
                **model["spec"],
                "nodeName": f"gpu-{node}",
                "volumes": [
                    each | {"persistentVolumeClaim": {"claimName": name}}
                    if "persistentVolumeClaim" in each
                    else each
                    for each in model["spec"]["volumes"]
                ],
                "containers": [{**main, "resources": {"limits": limits}}],
            },
        }


def _card_of(node):
    return list(_MODELS.items())[node % 4 == 0]


async def _send(request):
    async with request as answer:
        assert answer.ok, await answer.text()
        return await answer.json()
