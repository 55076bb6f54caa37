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
    written = set()
    for mount in spec["containers"][0].get("volumeMounts", ()):
        volume = volumes[mount["name"]]
        read_only = mount.get("readOnly", False)
        root: Path | None = scratch / mount["name"]
        if claim := volume.get("persistentVolumeClaim"):
            read_only |= claim.get("readOnly", False)
            root = await storage.directory_of(namespace, claim["claimName"])
        elif sources := _file_sources(volume):
            read_only = True
            for each in sources if mount["name"] not in written else ():
                write_files(scratch / mount["name"], each, await _source_of(api, namespace, each))
            written.add(mount["name"])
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


def _file_sources(volume: Json) -> list[Json]:
    """The Secrets and ConfigMaps of a volume, each as a volume of its own."""
    sources = volume.get("projected", {}).get("sources", [volume])
    return [each for each in sources if each.keys() & {"secret", "configMap"}]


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
    given = volume.get("secret") or volume["configMap"]
    items = given.get("items")
    paths = {item["path"]: item["key"] for item in items} if items else {key: key for key in files}
    for path, key in paths.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(files.get(key, b""))
        if given.get("defaultMode", 0) & 0o111:
            (folder / path).chmod(0o755)


async def _source_of(api: KubeApi, namespace: str, volume: Json) -> Json:
    if "secret" in volume:
        name = volume["secret"].get("secretName") or volume["secret"]["name"]
        return await api.find(SECRETS.path(namespace, name)) or {}
    return await api.find(CONFIG_MAPS.path(namespace, volume["configMap"]["name"])) or {}
