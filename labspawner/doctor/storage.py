"""Whether labs have storage classes to work with."""

from collections.abc import AsyncIterator

from labspawner.cluster.client.api import STORAGE_CLASSES
from labspawner.cluster.objects.volumes import read_storage_class
from labspawner.core.ledger.ledger import Ledger
from labspawner.core.ledger.snapshot import Snapshot
from labspawner.core.model.lab_table import LabTable
from labspawner.doctor.findings import Finding, failed, ok, some, warning
from labspawner.doctor.subject import Subject


async def classes(subject: Subject) -> AsyncIterator[Finding]:
    items = (await subject.api.get(STORAGE_CLASSES.path()))["items"]
    found = {each.name: each for each in map(read_storage_class, items)}
    view = Snapshot(subject.policy, LabTable(), Ledger(), found)
    allowed = view.allowed_storage_classes
    choices = some(sorted(found)) or "none"
    remedy = f"Name a class in Labs.storage_classes. The cluster has: {choices}."
    if not allowed:
        yield failed(
            "storage", "There is no default storage class, so no workspace can be made.", remedy
        )
        return
    if missing := [name for name in allowed if name not in found]:
        yield failed("storage", f"These storage classes do not exist: {some(missing)}.", remedy)
        return
    yield ok("storage", f"Workspaces use {allowed[0]}. Labs may use: {some(list(allowed))}.")
    if not view.shared_storage_classes:
        yield warning(
            "storage",
            "No allowed class serves many nodes, so those who share a data volume must share a "
            "node.",
            "Name a ReadWriteMany class in Labs.shared_storage_classes.",
        )
    if fixed := [name for name in allowed if not found[name].expandable]:
        remedy = "Set allowVolumeExpansion on the class, if its driver can."
        yield warning("storage", f"Volumes of {some(fixed)} cannot grow.", remedy)
