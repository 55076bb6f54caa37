"""A provisioner whose volumes are directories. Their sizes are recorded, not enforced."""

import asyncio
import shutil
from pathlib import Path
from posixpath import normpath

from labspawner.cluster.client.api import CLAIMS, PERSISTENT_VOLUMES, Json, KubeApi
from labspawner.cluster.client.labelling import annotations_of, is_deleting
from labspawner.cluster.client.quantities import exact
from labspawner.cluster.client.watch import Ref, Watch
from labspawner.sandbox.description import Storage
from labspawner.sandbox.simulated.events import send_event
from labspawner.sandbox.simulated.tasks import BackgroundTasks, log, retry_write

PROVISIONER = "sandbox.labspawner.io"

_ASKED_OF = "volume.kubernetes.io/storage-provisioner"
_SELECTED_NODE = "volume.kubernetes.io/selected-node"
_MADE_BY = "pv.kubernetes.io/provisioned-by"


class Provisioner:
    def __init__(
        self, api: KubeApi, root: Path, tasks: BackgroundTasks, classes: list[Storage]
    ) -> None:
        self._classes = {each.name: each for each in classes}
        self._api = api
        self._root = root
        self._tasks = tasks
        self.watches = [
            Watch(api, CLAIMS.path(), self._claim_changed, lambda ref: None, log),
            Watch(api, PERSISTENT_VOLUMES.path(), self._volume_changed, lambda ref: None, log),
        ]

    async def directory_of(self, namespace: str, name: str) -> Path | None:
        claim = await self._api.find(CLAIMS.path(namespace, name))
        if claim is None or not claim["spec"].get("volumeName"):
            return None
        name = claim["spec"]["volumeName"]
        volume = await self._api.find(PERSISTENT_VOLUMES.path(name=name))
        if nfs := volume and volume["spec"].get("nfs"):
            return self.site_folder(nfs["server"], nfs["path"])
        return self._root / Path(name).name

    def site_folder(self, server: str, path: str) -> Path:
        return self._root / "site" / normpath(f"/{server}/{path}").lstrip("/")

    async def attaches(self, namespace: str, name: str) -> bool:
        broken = [name for name, each in self._classes.items() if each.fails_to == "attach"]
        claim = broken and await self._api.find(CLAIMS.path(namespace, name))
        return not claim or claim["spec"].get("storageClassName") not in broken

    def _claim_changed(self, claim: Json) -> None:
        if annotations_of(claim).get(_ASKED_OF) != PROVISIONER or is_deleting(claim):
            return
        asked = claim["spec"]["resources"]["requests"]["storage"]
        given = claim["status"].get("capacity", {}).get("storage")
        if not claim["spec"].get("volumeName"):
            self._tasks.start(retry_write(lambda: self._provision(claim)))
        elif given and exact(asked) > exact(given):
            self._tasks.start(retry_write(lambda: self._expand(claim, asked)))

    def _volume_changed(self, volume: Json) -> None:
        released = volume["status"].get("phase") == "Released"
        disposable = volume["spec"].get("persistentVolumeReclaimPolicy") == "Delete"
        if released and disposable and annotations_of(volume).get(_MADE_BY) == PROVISIONER:
            self._tasks.start(retry_write(lambda: self._reclaim(Ref.of(volume))))

    async def _provision(self, claim: Json) -> None:
        ref = Ref.of(claim)
        spec = claim["spec"]
        storage = self._classes.get(spec["storageClassName"]) or Storage(name="other")
        if storage.fails_to == "provision" or (
            "ReadWriteMany" in spec["accessModes"] and not storage.shared
        ):
            message = (
                f'failed to provision volume with StorageClass "{spec["storageClassName"]}": '
                "rpc error"
            )
            await send_event(self._api, "PersistentVolumeClaim", ref, "ProvisioningFailed", message)
            return
        name = f"pvc-{ref.uid}"
        volume: Json = {
            "metadata": {"name": name, "annotations": {_MADE_BY: PROVISIONER}},
            "spec": {
                "capacity": {"storage": spec["resources"]["requests"]["storage"]},
                "accessModes": spec["accessModes"],
                "storageClassName": spec["storageClassName"],
                "persistentVolumeReclaimPolicy": "Delete",
                "csi": {"driver": PROVISIONER, "volumeHandle": name},
                "claimRef": {"kind": "PersistentVolumeClaim", "apiVersion": "v1", **ref._asdict()},
            },
        }
        if storage.real_node:
            del volume["spec"]["csi"]
            volume["spec"]["local"] = {"path": str(self._root / name)}
            (self._root / name).mkdir(exist_ok=True)
        if node := storage.real_node or (
            storage.local and annotations_of(claim).get(_SELECTED_NODE)
        ):
            there = {"key": "kubernetes.io/hostname", "operator": "In", "values": [node]}
            volume["spec"]["nodeAffinity"] = {
                "required": {"nodeSelectorTerms": [{"matchExpressions": [there]}]}
            }
        await self._api.create(PERSISTENT_VOLUMES.path(), volume)

    async def _expand(self, claim: Json, size: str) -> None:
        ref = Ref.of(claim)
        capacity = {"capacity": {"storage": size}}
        await self._api.patch(
            PERSISTENT_VOLUMES.path(name=claim["spec"]["volumeName"]), {"spec": capacity}
        )
        await self._api.patch(
            f"{CLAIMS.path(ref.namespace, ref.name)}/status", {"status": capacity}
        )

    async def _reclaim(self, volume: Ref) -> None:
        await asyncio.to_thread(shutil.rmtree, self._root / volume.name, ignore_errors=True)
        await self._api.delete(PERSISTENT_VOLUMES.path(name=volume.name), uid=volume.uid)
