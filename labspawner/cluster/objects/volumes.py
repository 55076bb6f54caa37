"""Claims and storage classes: reading them, and the manifest of a new claim."""

from collections.abc import Sequence

from labspawner.cluster.client import labelling
from labspawner.cluster.client.api import Json
from labspawner.cluster.client.quantities import whole
from labspawner.cluster.objects.trash import read_deletion
from labspawner.core.base.refusals import Kind
from labspawner.core.base.resources import Resource
from labspawner.core.model.holdings import Access, StorageClass, Volume

_DEFAULT_CLASS = "storageclass.kubernetes.io/is-default-class"
# A class does not say which access modes it serves. Provisioners with these in their names do.
_FILE_SERVERS = ("nfs", "cephfs", "efs.csi", "file.csi.azure", "filestore", "lustre", "beegfs")


def read_volume(claim: Json) -> Volume:
    """A claim as a volume. One that someone else made in a lab is one of its data volumes."""
    metadata, spec = claim["metadata"], claim["spec"]
    annotations = labelling.annotations_of(claim)
    is_workspace = labelling.labels_of(claim).get(labelling.KIND) == Kind.WORKSPACE
    return Volume(
        name=annotations.get(labelling.NAME) or metadata["name"],
        namespace=metadata["namespace"],
        kind=Kind.WORKSPACE if is_workspace else Kind.DATA,
        size=whole(spec["resources"]["requests"]["storage"]),
        storage_class=spec.get("storageClassName"),
        user=annotations.get(labelling.USER),
        notebook=annotations.get(labelling.NOTEBOOK),
        access=_access(spec.get("accessModes", ())),
        uid=metadata["uid"],
        bound=claim.get("status", {}).get("phase") == "Bound",
        deleting=labelling.is_deleting(claim),
        locked=annotations.get(labelling.READ_ONLY) == "true",
        left_at=labelling.read_time(annotations.get(labelling.LEFT_AT)),
        former_user=annotations.get(labelling.FORMER_USER),
        backing=spec.get("volumeName"),
        last_used=labelling.last_used(claim),
        home_copy=annotations.get(labelling.HOME_COPY),
        claim=metadata["name"],
        deletion=read_deletion(claim),
    )


def read_storage_class(item: Json) -> StorageClass:
    return StorageClass(
        item["metadata"]["name"],
        default=labelling.annotations_of(item).get(_DEFAULT_CLASS) == "true",
        expandable=item.get("allowVolumeExpansion", False),
        shared=any(sign in item["provisioner"] for sign in _FILE_SERVERS),
        binds_late=item.get("volumeBindingMode") == "WaitForFirstConsumer",
    )


def naming(volume: Volume) -> dict[str, str | None]:
    """The annotations that say what a volume is called, and whose it is."""
    return {
        labelling.NAME: None if volume.name == volume.claim else volume.name,
        labelling.USER: volume.user,
        labelling.NOTEBOOK: volume.notebook,
    }


def claim_manifest(volume: Volume, labels: dict[str, str]) -> Json:
    annotations = naming(volume)
    return {
        "apiVersion": "v1",
        "kind": "PersistentVolumeClaim",
        "metadata": {
            "name": volume.claim,
            "namespace": volume.namespace,
            "labels": {**labels, labelling.KIND: volume.kind.value},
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
