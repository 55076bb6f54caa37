"""A volume's files as JSON."""

from typing import Literal

from typing_extensions import TypedDict

from labspawner.core.base.text import written
from labspawner.core.model.files import Entry, Listing, href, readable
from labspawner.operations.storage.files import Received


class EntryModel(TypedDict):
    """A name in a folder. `size` is a file's bytes, and `href` its exact path for an address."""

    name: str
    kind: Literal["file", "folder", "link", "other"]
    size: int | None
    modified: str
    href: str


class FolderModel(TypedDict):
    """Part of a folder's `total` entries. `used_bytes` is null while they are being counted."""

    items: list[EntryModel]
    total: int
    next_offset: int | None
    used_bytes: int | None
    free_bytes: int


class UploadModel(TypedDict):
    """An upload's id and its bytes so far. It has its `file` once it is whole."""

    upload: str
    received: int
    file: EntryModel | None


def folder_model(listing: Listing, path: tuple[str, ...], end: int) -> FolderModel:
    """`end` is the offset after this page."""
    return {
        "items": [_entry_model(each, path) for each in listing.entries],
        "total": listing.total,
        "next_offset": end if end < listing.total else None,
        "used_bytes": listing.used,
        "free_bytes": listing.free,
    }


def upload_model(received: Received, path: tuple[str, ...]) -> UploadModel:
    entry = _entry_model(received.entry, path[:-1]) if received.entry else None
    return {"upload": received.upload, "received": received.count, "file": entry}


def _entry_model(entry: Entry, folder: tuple[str, ...]) -> EntryModel:
    return {
        "name": readable(entry.name),
        "kind": entry.kind,
        "size": entry.size,
        "modified": written(entry.modified),
        "href": href((*folder, entry.name)),
    }
