"""What an operator would have set up before starting a hub."""

import json
from datetime import UTC, datetime

from labspawner.cluster.client import labelling
from labspawner.cluster.client.api import (
    DEVICE_CLASSES,
    NODES,
    RESOURCE_SLICES,
    STORAGE_CLASSES,
    Collection,
    Json,
    KubeApi,
    KubeError,
    collection_of,
)
from labspawner.cluster.install.manifests import manifests, role_and_binding
from labspawner.sandbox.description import Description, HamiSettings, Storage
from labspawner.sandbox.hami.scheduler import NAME as HAMI_SCHEDULER
from labspawner.sandbox.simulated import dra
from labspawner.sandbox.simulated.nodes import node_manifest
from labspawner.sandbox.simulated.storage import PROVISIONER

SITE = labelling.Site("jupyterhub")

_TOKEN_SECONDS = 365 * 24 * 3600


async def install(api: KubeApi, description: Description, kubelet_port: int) -> str:
    """Set up the cluster, and return a token with the hub's shipped rights and no more."""
    account = {"name": SITE.service_account, "namespace": SITE.namespace}
    for manifest in [
        {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": SITE.namespace}},
        {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": account},
        *_kubespawner_rights(),
        *manifests(SITE),
        _hami_lease(),
        _hami_configuration(description.hami),
    ]:
        await apply(api, manifest)
    await _replace_all(api, STORAGE_CLASSES, list(map(_storage_class, description.storage_classes)))
    nodes = [
        node_manifest(name, group, kubelet_port, description.hami)
        for group in description.nodes
        for name in group.names
    ]
    await _replace_all(api, NODES, nodes)
    slices = dra.slice_manifests(description.nodes)
    await _replace_all(api, DEVICE_CLASSES, dra.class_manifests() if slices else [])
    await _replace_all(api, RESOURCE_SLICES, slices)
    path = f"/api/v1/namespaces/{SITE.namespace}/serviceaccounts/{SITE.service_account}/token"
    issued = await api.create(path, {"spec": {"expirationSeconds": _TOKEN_SECONDS}})
    token: str = issued["status"]["token"]
    return token


async def apply(api: KubeApi, manifest: Json) -> None:
    metadata = manifest["metadata"]
    collection = collection_of(manifest)
    namespace = metadata.get("namespace")
    try:
        await api.create(collection.path(namespace), manifest)
    except KubeError as error:
        if error.reason != "AlreadyExists":
            raise
        await api.patch(collection.path(namespace, metadata["name"]), manifest)


async def _replace_all(api: KubeApi, collection: Collection, wanted: list[Json]) -> None:
    """Replace a collection's objects, which cannot be edited to follow a new description."""
    ours = await api.get(collection.path(), labelSelector=labelling.SIMULATED)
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
    labels = {labelling.SIMULATED: "true"}
    return {
        "metadata": {"name": storage.name, "labels": labels, "annotations": default},
        "provisioner": PROVISIONER,
        "allowVolumeExpansion": storage.expandable,
        "volumeBindingMode": "Immediate" if storage.shared else "WaitForFirstConsumer",
    }


def _hami_lease() -> Json:
    """The Lease by which HAMi's scheduler is known to run. Here it is a profile of the real one."""
    return {
        "apiVersion": "coordination.k8s.io/v1",
        "kind": "Lease",
        "metadata": {"name": HAMI_SCHEDULER, "namespace": "kube-system"},
        "spec": {
            "holderIdentity": "sandbox",
            "leaseDurationSeconds": _TOKEN_SECONDS,
            "renewTime": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
        },
    }


def _hami_configuration(hami: HamiSettings) -> Json:
    """The ConfigMap in which HAMi's chart puts these settings."""
    nvidia = {
        "resourceCountName": hami.resources.count,
        "resourceMemoryName": hami.resources.memory,
        "resourceMemoryPercentageName": hami.resources.percentage,
        "resourceCoreName": hami.resources.cores,
        "memoryFactor": hami.memory_factor,
        "deviceMemoryScaling": hami.memory_scaling,
    }
    metadata = {
        "name": f"{HAMI_SCHEDULER}-device",
        "namespace": "kube-system",
        "labels": {"app.kubernetes.io/component": "hami-scheduler"},
    }
    data = {"device-config.yaml": json.dumps({"nvidia": nvidia})}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}
