"""A provisioner whose volumes are directories. Their sizes are recorded, not enforced."""

import asyncio
import shutil
from pathlib import Path

from labspawner.cluster.api import CLAIMS, STORAGE_CLASSES, Collection, Json, KubeApi
from labspawner.cluster.markings import annotations_of, is_deleting
from labspawner.cluster.quantities import exact
from labspawner.cluster.watch import Ref, Watch
from labspawner.sandbox.chores import Chores, log, persist

PROVISIONER = "sandbox.labspawner.io"
SHARED_PARAMETER = "shared"

_VOLUMES = Collection("v1", "persistentvolumes")
_ASKED_OF = "volume.kubernetes.io/storage-provisioner"
_MADE_BY = "pv.kubernetes.io/provisioned-by"


class Provisioner:
    def __init__(self, api: KubeApi, root: Path, chores: Chores) -> None:
        self._api = api
        self._root = root
        self._chores = chores
        self.watches = [
            Watch(api, CLAIMS.path(), self._claim_changed, lambda ref: None, log),
            Watch(api, _VOLUMES.path(), self._volume_changed, lambda ref: None, log),
        ]

    async def directory_of(self, namespace: str, name: str) -> Path | None:
        claim = await self._api.find(CLAIMS.path(namespace, name))
        if claim is None or not claim["spec"].get("volumeName"):
            return None
        return self._root / Path(claim["spec"]["volumeName"]).name

    def _claim_changed(self, claim: Json) -> None:
        if annotations_of(claim).get(_ASKED_OF) != PROVISIONER or is_deleting(claim):
            return
        asked = claim["spec"]["resources"]["requests"]["storage"]
        given = claim["status"].get("capacity", {}).get("storage")
        if not claim["spec"].get("volumeName"):
            self._chores.start(persist(lambda: self._provision(claim)))
        elif given and exact(asked) > exact(given):
            self._chores.start(persist(lambda: self._expand(claim, asked)))

    def _volume_changed(self, volume: Json) -> None:
        released = volume["status"].get("phase") == "Released"
        disposable = volume["spec"].get("persistentVolumeReclaimPolicy") == "Delete"
        if released and disposable and annotations_of(volume).get(_MADE_BY) == PROVISIONER:
            self._chores.start(persist(lambda: self._reclaim(Ref.of(volume))))

    async def _provision(self, claim: Json) -> None:
        ref, spec = Ref.of(claim), claim["spec"]
        storage_class = await self._api.get(STORAGE_CLASSES.path(name=spec["storageClassName"]))
        is_shared = storage_class.get("parameters", {}).get(SHARED_PARAMETER) == "true"
        if not is_shared and "ReadWriteMany" in spec["accessModes"]:
            log.warning("Class %s cannot serve many nodes for %s", spec["storageClassName"], ref)
            return
        name = f"pvc-{ref.uid}"
        volume = {
            "metadata": {"name": name, "annotations": {_MADE_BY: PROVISIONER}},
            "spec": {
                "capacity": {"storage": spec["resources"]["requests"]["storage"]},
                "accessModes": spec["accessModes"],
                "storageClassName": spec["storageClassName"],
                "persistentVolumeReclaimPolicy": storage_class["reclaimPolicy"],
                "csi": {"driver": PROVISIONER, "volumeHandle": name},
                "claimRef": {"kind": "PersistentVolumeClaim", "apiVersion": "v1", **ref._asdict()},
            },
        }
        await self._api.create(_VOLUMES.path(), volume)

    async def _expand(self, claim: Json, size: str) -> None:
        ref, capacity = Ref.of(claim), {"capacity": {"storage": size}}
        await self._api.patch(_VOLUMES.path(name=claim["spec"]["volumeName"]), {"spec": capacity})
        await self._api.patch(
            f"{CLAIMS.path(ref.namespace, ref.name)}/status", {"status": capacity}
        )

    async def _reclaim(self, volume: Ref) -> None:
        await asyncio.to_thread(shutil.rmtree, self._root / volume.name, ignore_errors=True)
        await self._api.delete(_VOLUMES.path(name=volume.name), uid=volume.uid)
