"""The files of a volume, and the paths that name them."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal
from urllib.parse import quote

from labspawner.core.base.refusals import invalid
from labspawner.core.base.text import _

_LONGEST_PATH = 4096
# JupyterHub's proxy takes only UTF-8 in an address, so any other byte is a private character there.
_STAND_INS = {0xDC00 + byte: 0xEF00 + byte for byte in range(0x80, 0x100)}
_BYTES = {stand_in: surrogate for surrogate, stand_in in _STAND_INS.items()}
_IN_AN_ADDRESS: dict[int, int | str] = {
    **_STAND_INS,
    **{each: "".join(chr(0xEF00 + byte) for byte in chr(each).encode()) for each in _BYTES},
}


@dataclass(frozen=True)
class Entry:
    """A name in a folder. Bytes in it that are not UTF-8 are surrogates, as `os` has them."""

    name: str
    kind: Literal["file", "folder", "link", "other"]
    size: int | None
    modified: datetime


@dataclass(frozen=True)
class Listing:
    """A page of a folder's entries. The volume's `used` bytes are None while they are counted."""

    entries: list[Entry]
    total: int
    used: int | None
    free: int


def read_path(given: str | None) -> tuple[str, ...]:
    """The names in a path from a volume's top."""
    names = tuple(name for name in (given or "").split("/") if name not in ("", "."))
    if ".." in names or "\0" in (given or ""):
        raise invalid("path", _("It must lead from the volume's top, with no “..” in it."))
    if len(given or "") > _LONGEST_PATH:
        raise invalid("path", _("It is too long."))
    return tuple(name.translate(_BYTES) for name in names)


def href(path: tuple[str, ...]) -> str:
    """A path as part of an address, which `read_path` reads back exactly."""
    return "/".join(quote(name.translate(_IN_AN_ADDRESS), safe="") for name in path)


def readable(name: str) -> str:
    return name.encode(errors="surrogateescape").decode(errors="replace")
