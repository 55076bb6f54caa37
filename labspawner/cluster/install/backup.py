"""A hub's objects, made fit to be created in another cluster."""

from collections.abc import Iterable

from labspawner.cluster.client import labelling
from labspawner.cluster.client.api import Json
from labspawner.cluster.objects.labs import is_deletion_confirmed
from labspawner.cluster.objects.trash import read_deletion

# With these, Kubernetes would take a claim for bound to a volume that has forgotten it, and the hub
# would take its Secrets and their copies for present.
_LEFT_OUT = (
    "pv.kubernetes.io/bind-completed",
    "pv.kubernetes.io/bound-by-controller",
    "volume.kubernetes.io/selected-node",
    "kubectl.kubernetes.io/last-applied-configuration",
    labelling.COPIES,
    labelling.SECRETS,
)


def objects_to_save(items: Iterable[Json], site: labelling.Site) -> list[Json]:
    """The hub's own among a cluster's objects, in the order in which to create them.

    Claims come before labs, since a lab's quota would refuse those that are over its budget.
    """
    present = [each for each in items if not labelling.is_deleting(each)]

    def of_kind(kind: str) -> list[Json]:
        return [each for each in present if each["kind"] == kind]

    namespaces = [
        each
        for each in of_kind("Namespace")
        if site.lab_of(each) and not is_deletion_confirmed(each)
    ]
    names = {each["metadata"]["name"] for each in namespaces}
    claims = [
        each for each in of_kind("PersistentVolumeClaim") if each["metadata"]["namespace"] in names
    ]
    bound = {each["spec"].get("volumeName") for each in claims}
    volumes = [each for each in of_kind("PersistentVolume") if each["metadata"]["name"] in bound]
    live = {site.lab_of(each) for each in namespaces if read_deletion(each) is None}
    labs = [
        each
        for each in of_kind("Lab")
        if each["metadata"]["namespace"] == site.namespace
        # One that is being deleted comes back whole, unless its files have left it already.
        and (each["metadata"]["name"] in live or not is_deletion_confirmed(each))
    ]
    return list(map(_without_identity, [*namespaces, *volumes, *claims, *labs]))


def _without_identity(item: Json) -> Json:
    metadata, spec = item["metadata"], dict(item.get("spec", {}))
    if claim := spec.get("claimRef"):
        # A volume that names another uid than its claim's counts as released, and is deleted.
        spec["claimRef"] = {key: claim[key] for key in ("namespace", "name")}
    notes = labelling.annotations_of(item)
    return {
        "apiVersion": item["apiVersion"],
        "kind": item["kind"],
        "metadata": {
            **{key: metadata[key] for key in ("name", "namespace", "labels") if key in metadata},
            "annotations": {key: notes[key] for key in notes if key not in _LEFT_OUT},
        },
        "spec": spec,
    }
