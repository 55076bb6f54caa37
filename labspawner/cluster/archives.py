"""Reading a volume's files through a short-lived pod, since the hub cannot mount a lab's claims."""

import asyncio
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.resources import files
from uuid import uuid4

import aiohttp

from labspawner.cluster import markings
from labspawner.cluster.api import PODS, Json
from labspawner.cluster.archive_server import PORT
from labspawner.cluster.inventory import Inventory
from labspawner.cluster.pod_gpus import NO_CARDS
from labspawner.cluster.removal import launch_of, remove_pod
from labspawner.cluster.scheduling import keep_to_node
from labspawner.cluster.startup_watch import Allowance, Narration, StartupWatch
from labspawner.core.holdings import Volume
from labspawner.core.paths import HOME

_SOURCE = files("labspawner.cluster").joinpath("archive_server.py").read_text()
_START_SECONDS = 300
_LONGEST_SECONDS = 24 * 3600


def download_pod_key(volume: Volume) -> str:
    return f"{volume.namespace}/download-{volume.name}"


@asynccontextmanager
async def open_archive(
    inventory: Inventory, lab: str, volume: Volume, basics: Json
) -> AsyncIterator[AsyncIterator[bytes]]:
    """The chunks of a .tar.gz. `basics` is a pod's spec with the image and user of a notebook."""
    key, launch, token = download_pod_key(volume), uuid4().hex, secrets.token_hex(32)
    namespace, name = key.split("/")
    if leftover := launch_of(inventory.pods.get(key)):
        await remove_pod(inventory, namespace, name, leftover, grace=0)
    labels = {**inventory.site.labels(lab), markings.KIND: "download", markings.LAUNCH: launch}
    spec = _spec(basics, volume, token)
    for other in inventory.snapshot().mounted_by(volume)[:1]:
        if other.scheduled and other.spot:
            keep_to_node(spec, other.spot.node)
    metadata = {"name": name, "labels": labels, "annotations": {markings.USER: volume.user}}
    try:
        async with asyncio.timeout(_START_SECONDS):
            await inventory.api.create(PODS.path(namespace), {"metadata": metadata, "spec": spec})
            await inventory.changes.until(("pod", key), lambda: key in inventory.pods)
            url = await StartupWatch(inventory, key, Narration(), _url).url(
                Allowance(_START_SECONDS, _START_SECONDS, 60)
            )
        patience = aiohttp.ClientTimeout(sock_connect=10, sock_read=600)
        async with aiohttp.request(
            "GET", url, headers={"Authorization": token}, timeout=patience, raise_for_status=True
        ) as response:
            yield response.content.iter_any()
    finally:
        await remove_pod(inventory, namespace, name, launch, grace=0)


def _spec(basics: Json, volume: Volume, token: str) -> Json:
    # Zero, which the quota does not charge: a full lab must not keep anyone from their files.
    nothing = {"cpu": "0", "memory": "0"}
    container = {
        **basics["containers"][0],
        "name": "download",
        # Isolated, so that no file in the workspace is imported.
        "command": ["python3", "-I", "-c", _SOURCE],
        "workingDir": HOME,
        "env": [
            {"name": "POD_IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}},
            {"name": "DOWNLOAD_TOKEN", "value": token},
            {"name": "DOWNLOAD_ROOT", "value": volume.label},
            NO_CARDS,
        ],
        "resources": {"requests": nothing, "limits": nothing},
        "volumeMounts": [{"name": "files", "mountPath": HOME, "readOnly": True}],
    }
    return {
        **basics,
        "containers": [container],
        "volumes": [{"name": "files", "persistentVolumeClaim": {"claimName": volume.name}}],
        "restartPolicy": "Never",
        "automountServiceAccountToken": False,
        "activeDeadlineSeconds": _LONGEST_SECONDS,
    }


def _url(pod: Json) -> str:
    address = pod["status"]["podIP"]
    return f"http://[{address}]:{PORT}/" if ":" in address else f"http://{address}:{PORT}/"
