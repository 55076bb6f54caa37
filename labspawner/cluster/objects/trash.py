"""The note that puts a claim or a lab's namespace in the trash."""

import json

from labspawner.cluster.client import labelling
from labspawner.cluster.client.api import Json
from labspawner.core.model.trash import Deletion


def read_deletion(item: Json) -> Deletion | None:
    """An object's note. With one that makes no sense, the object is not in the trash."""
    if labelling.TRASHED not in labelling.annotations_of(item):
        return None
    note: Json = labelling.json_annotation(item, labelling.TRASHED, {})
    time, until = (labelling.read_time(str(note.get(key))) for key in ("time", "until"))
    if time is None or until is None:
        return None
    by = note.get("by")
    is_from_a_backup = note.get("uid") != item["metadata"].get("uid")
    return Deletion(time, by if isinstance(by, str) else None, until, is_from_a_backup)


def deletion_note(deletion: Deletion | None, uid: str | None) -> dict[str, str | None]:
    """The annotation for the object that has this uid."""
    if deletion is None:
        return {labelling.TRASHED: None}
    times = {"time": deletion.time.isoformat(), "until": deletion.until.isoformat()}
    return {labelling.TRASHED: json.dumps({**times, "by": deletion.by, "uid": uid})}
