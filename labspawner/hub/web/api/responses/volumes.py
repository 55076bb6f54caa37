"""Volumes and workspaces as JSON."""

from collections.abc import Sequence
from typing import Literal, NotRequired

from typing_extensions import TypedDict

from labspawner.core.admission.storage import ONE_NODE_WARNING, kept_until
from labspawner.core.base.refusals import Kind
from labspawner.core.base.resources import Resource
from labspawner.core.base.text import Language
from labspawner.core.ledger.snapshot import Snapshot
from labspawner.core.model.holdings import DEFAULT_NOTEBOOK, Access, Volume
from labspawner.core.model.labs import Lab
from labspawner.hub.web.api.responses.common import HolderModel, holder_model, time_or_none
from labspawner.operations.admin.abandoned import Unused
from labspawner.operations.storage.home_copies import CopyState
from labspawner.operations.storage.volumes import Listed


class CopyModel(TypedDict):
    """The progress of copying a home into a workspace."""

    state: Literal["copying", "done", "failed"]
    percent: int
    message: str


class VolumeModel(TypedDict):
    """A data volume, with `read_only` and `warning`, or a workspace, with the keys after those."""

    name: str
    claim: str
    size: float
    kind: Literal["workspace", "data"]
    storage_class: str | None
    access_mode: str
    deleting: bool
    mounted_by: list[HolderModel]
    read_only: NotRequired[bool]
    warning: NotRequired[str | None]
    label: NotRequired[str]
    user: NotRequired[str | None]
    notebook: NotRequired[str]
    kept: NotRequired[bool]
    kept_until: NotRequired[str | None]
    copy: NotRequired[CopyModel | None]


class OwnWorkspaceModel(TypedDict):
    lab: str
    name: str
    label: str
    size: float
    kept_until: str | None


class UnusedModel(TypedDict):
    """A volume that was not used for long, or with a null `volume`, a whole lab."""

    lab: str
    volume: str | None
    people: Sequence[str]
    size: float
    last_used: str


class DeletedModel(TypedDict):
    deleted: int


def volume_model(listed: Listed, language: Language) -> VolumeModel:
    volume = listed.volume
    model: VolumeModel = {
        "name": volume.name,
        "claim": volume.claim,
        "size": Resource.DISK.public(volume.size),
        "kind": "data" if volume.kind is Kind.DATA else "workspace",
        "storage_class": volume.storage_class,
        "access_mode": volume.access,
        "deleting": volume.deleting,
        "mounted_by": [holder_model(workload) for workload in listed.mounted_by],
    }
    if volume.kind is Kind.DATA:
        warning = None if volume.access is Access.MANY_NODES else language.say(ONE_NODE_WARNING)
        return {**model, "read_only": volume.locked, "warning": warning}
    return {
        **model,
        "label": volume.label,
        "user": volume.user,
        "notebook": volume.notebook or DEFAULT_NOTEBOOK,
        "kept": listed.kept,
        "kept_until": time_or_none(listed.kept_until),
        "copy": _copy_model(listed.copy, language) if listed.copy else None,
    }


def own_workspace_model(lab: Lab, volume: Volume, snapshot: Snapshot) -> OwnWorkspaceModel:
    return {
        "lab": lab.name,
        "name": volume.name,
        "label": volume.label,
        "size": Resource.DISK.public(volume.size),
        "kept_until": time_or_none(kept_until(snapshot, volume)),
    }


def unused_model(unused: Unused) -> UnusedModel:
    volume = unused.volume
    return {
        "lab": unused.lab.name,
        "volume": unused.key[1],
        "people": [volume.user] if volume and volume.user else unused.lab.owners,
        "size": Resource.DISK.public(unused.size),
        "last_used": unused.last_used.date().isoformat(),
    }


def _copy_model(copy: CopyState, language: Language) -> CopyModel:
    return {"state": copy.state, "percent": copy.percent, "message": language.say(copy.text)}
