"""What an operator would have set up before starting a hub."""

import json

from labspawner.cluster import markings
from labspawner.cluster.api import NODES, STORAGE_CLASSES, Collection, Json, KubeApi, KubeError
from labspawner.cluster.gpus import hami
from labspawner.cluster.manifests import manifests, role_and_binding
from labspawner.core.resources import Resource
from labspawner.sandbox.description import Description, Gpus, NodeGroup, Storage
from labspawner.sandbox.storage import PROVISIONER, SHARED_PARAMETER

SITE = markings.Site("jupyterhub")

_SHARES_PER_CARD = 10
_TOKEN_SECONDS = 365 * 24 * 3600


async def install(api: KubeApi, description: Description) -> str:
    """Returns a token of the hub's ServiceAccount, which has the shipped rights and no more."""
    account = {"name": SITE.service_account, "namespace": SITE.namespace}
    for manifest in [
        {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": SITE.namespace}},
        {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": account},
        *_kubespawner_rights(),
        *manifests(SITE),
    ]:
        await _apply(api, manifest)
    await _replace_all(api, STORAGE_CLASSES, list(map(_storage_class, description.storage_classes)))
    nodes = [_node(name, group) for group in description.nodes for name in group.names]
    await _replace_all(api, NODES, nodes)
    path = f"/api/v1/namespaces/{SITE.namespace}/serviceaccounts/{SITE.service_account}/token"
    issued = await api.create(path, {"spec": {"expirationSeconds": _TOKEN_SECONDS}})
    token: str = issued["status"]["token"]
    return token


async def _apply(api: KubeApi, manifest: Json) -> None:
    kind, metadata = manifest["kind"].lower(), manifest["metadata"]
    plural = kind[:-1] + "ies" if kind.endswith("y") else kind + "s"
    collection, namespace = Collection(manifest["apiVersion"], plural), metadata.get("namespace")
    try:
        await api.create(collection.path(namespace), manifest)
    except KubeError as error:
        if error.reason != "AlreadyExists":
            raise
        await api.patch(collection.path(namespace, metadata["name"]), manifest)


async def _replace_all(api: KubeApi, collection: Collection, wanted: list[Json]) -> None:
    """The description may have changed since the last run, and much of these cannot be edited."""
    ours = await api.get(collection.path(), labelSelector=markings.SIMULATED)
    for item in ours["items"]:
        await api.delete(collection.path(name=item["metadata"]["name"]))
    for manifest in wanted:
        await api.create(collection.path(), manifest)


def _kubespawner_rights() -> list[Json]:
    """What Zero-to-JupyterHub gives a hub in its own namespace."""
    rules = [
        {
            "apiGroups": [""],
            "resources": ["pods", "persistentvolumeclaims", "secrets", "services"],
            "verbs": ["get", "list", "watch", "create", "delete"],
        },
        {"apiGroups": [""], "resources": ["events"], "verbs": ["get", "list", "watch"]},
    ]
    return role_and_binding("Role", {"name": "hub", "namespace": SITE.namespace}, rules, SITE)


def _storage_class(storage: Storage) -> Json:
    default = {"storageclass.kubernetes.io/is-default-class": json.dumps(storage.default)}
    labels = {markings.SIMULATED: "true"}
    return {
        "metadata": {"name": storage.name, "labels": labels, "annotations": default},
        "provisioner": PROVISIONER,
        "parameters": {SHARED_PARAMETER: json.dumps(storage.shared)},
        "allowVolumeExpansion": storage.expandable,
        "volumeBindingMode": "Immediate" if storage.shared else "WaitForFirstConsumer",
    }


def _node(name: str, group: NodeGroup) -> Json:
    capacity = {
        "cpu": Resource.CPU.compact(group.cpu),
        "memory": Resource.MEMORY.compact(group.memory),
        "pods": "110",
    }
    labels = {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux", **group.labels}
    annotations = {}
    if group.gpus:
        capacity[hami.COUNT] = str(group.gpus.count * _SHARES_PER_CARD)
        annotations[hami.REGISTER] = json.dumps(_devices(name, group.gpus))
    return {
        "metadata": {
            "name": name,
            "labels": {**labels, markings.SIMULATED: "true"},
            "annotations": annotations,
        },
        "spec": {"taints": [taint.model_dump() for taint in group.taints]},
        "status": {
            "capacity": capacity,
            "allocatable": capacity,
            "conditions": [{"type": "Ready", "status": "True", "reason": "KubeletReady"}],
        },
    }


def _devices(node: str, gpus: Gpus) -> list[Json]:
    return [
        {
            "id": f"GPU-{node}-{index}",
            "index": index,
            "count": _SHARES_PER_CARD,
            "devmem": Resource.VRAM.public(gpus.vram),
            "devcore": 100,
            "type": gpus.model,
            "mode": "hami-core",
            "health": True,
        }
        for index in range(gpus.count)
    ]
