"""Claims and storage classes: reading them, and the manifest of a new claim."""

from collections.abc import Sequence

from labspawner.cluster import markings
from labspawner.cluster.api import Json
from labspawner.cluster.quantities import whole
from labspawner.core.holdings import Access, StorageClass, Volume
from labspawner.core.refusals import Kind
from labspawner.core.resources import Resource

_DEFAULT_CLASS = "storageclass.kubernetes.io/is-default-class"
# A class does not say which access modes it serves. Provisioners with these in their names do.
_FILE_SERVERS = ("nfs", "cephfs", "efs.csi", "file.csi.azure", "filestore", "lustre", "beegfs")


def read_volume(claim: Json) -> Volume:
    """A claim that someone else made in a lab is one of its data volumes."""
    metadata, spec = claim["metadata"], claim["spec"]
    annotations = markings.annotations_of(claim)
    is_workspace = markings.labels_of(claim).get(markings.KIND) == Kind.WORKSPACE
    return Volume(
        metadata["name"],
        metadata["namespace"],
        Kind.WORKSPACE if is_workspace else Kind.DATA,
        whole(spec["resources"]["requests"]["storage"]),
        spec.get("storageClassName"),
        annotations.get(markings.USER),
        annotations.get(markings.NOTEBOOK),
        _access(spec.get("accessModes", ())),
        metadata["uid"],
        bound=claim.get("status", {}).get("phase") == "Bound",
        deleting=markings.is_deleting(claim),
        locked=annotations.get(markings.READ_ONLY) == "true",
        left_at=markings.read_time(annotations.get(markings.LEFT_AT)),
        former_user=annotations.get(markings.FORMER_USER),
        backing=spec.get("volumeName"),
        last_used=markings.last_used(claim),
        home_copy=annotations.get(markings.HOME_COPY),
    )


def read_storage_class(item: Json) -> StorageClass:
    return StorageClass(
        item["metadata"]["name"],
        default=markings.annotations_of(item).get(_DEFAULT_CLASS) == "true",
        expandable=item.get("allowVolumeExpansion", False),
        shared=any(sign in item["provisioner"] for sign in _FILE_SERVERS),
        binds_late=item.get("volumeBindingMode") == "WaitForFirstConsumer",
    )


def claim_manifest(volume: Volume, labels: dict[str, str]) -> Json:
    annotations = {markings.USER: volume.user, markings.NOTEBOOK: volume.notebook}
    return {
        "apiVersion": "v1",
        "kind": "PersistentVolumeClaim",
        "metadata": {
            "name": volume.name,
            "namespace": volume.namespace,
            "labels": {**labels, markings.KIND: volume.kind.value},
            "annotations": {key: text for key, text in annotations.items() if text is not None},
        },
        "spec": {
            "accessModes": [volume.access.value],
            "storageClassName": volume.storage_class,
            "resources": {"requests": {"storage": Resource.DISK.compact(volume.size)}},
        },
    }


def _access(modes: Sequence[str]) -> Access:
    if Access.ONE_POD in modes:
        return Access.ONE_POD
    return Access.MANY_NODES if any(mode.endswith("Many") for mode in modes) else Access.ONE_NODE
