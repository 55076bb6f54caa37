"""A pod's volumes as folders and files of this machine."""

from base64 import b64decode
from itertools import permutations
from pathlib import Path
from posixpath import normpath

from labspawner.cluster.client.api import CONFIG_MAPS, SECRETS, Json, KubeApi
from labspawner.sandbox.simulated.containers import Mount
from labspawner.sandbox.simulated.storage import Provisioner


async def prepare_mounts(
    api: KubeApi, storage: Provisioner, pod: Json, scratch: Path
) -> list[Mount]:
    """The mounts for claims, NFS, CSI, emptyDirs, Secrets and ConfigMaps. Others are left out."""
    namespace = pod["metadata"]["namespace"]
    spec = pod["spec"]
    volumes = {volume["name"]: volume for volume in spec.get("volumes", ())}
    mounts = []
    for mount in spec["containers"][0].get("volumeMounts", ()):
        volume = volumes[mount["name"]]
        read_only = mount.get("readOnly", False)
        root: Path | None = scratch / mount["name"]
        if claim := volume.get("persistentVolumeClaim"):
            read_only |= claim.get("readOnly", False)
            root = await storage.directory_of(namespace, claim["claimName"])
        elif volume.keys() & {"secret", "configMap"}:
            read_only = True
            write_files(scratch / mount["name"], volume, await _source_of(api, namespace, volume))
        elif nfs := volume.get("nfs"):
            read_only |= nfs.get("readOnly", False)
            root = storage.site_folder(nfs["server"], nfs["path"])
        elif csi := volume.get("csi"):
            root = storage.site_folder(csi["driver"], "")
        elif "emptyDir" not in volume:
            continue
        if root is not None:
            source = root / mount.get("subPath", "")
            if not source.exists():
                source.mkdir(parents=True)
            mounts.append(Mount(source, normpath(mount["mountPath"]), read_only))
    _make_inner_mount_points(mounts)
    return mounts


def _make_inner_mount_points(mounts: list[Mount]) -> None:
    """Create nested mount points, which bubblewrap cannot make inside a read-only mount."""
    for outer, inner in permutations(mounts, 2):
        if outer.read_only and inner.target.startswith(f"{outer.target}/"):
            point = outer.source / inner.target.removeprefix(f"{outer.target}/")
            point.parent.mkdir(parents=True, exist_ok=True)
            if not point.exists():
                point.mkdir() if inner.source.is_dir() else point.touch()


def write_files(folder: Path, volume: Json, source: Json) -> None:
    decode = b64decode if "secret" in volume else str.encode
    files = {key: decode(value) for key, value in source.get("data", {}).items()}
    files |= {key: b64decode(value) for key, value in source.get("binaryData", {}).items()}
    items = (volume.get("secret") or volume["configMap"]).get("items")
    paths = {item["path"]: item["key"] for item in items} if items else {key: key for key in files}
    for path, key in paths.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(files.get(key, b""))


async def _source_of(api: KubeApi, namespace: str, volume: Json) -> Json:
    if "secret" in volume:
        return await api.find(SECRETS.path(namespace, volume["secret"]["secretName"])) or {}
    return await api.find(CONFIG_MAPS.path(namespace, volume["configMap"]["name"])) or {}
