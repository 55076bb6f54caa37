"""Where a volume may be mounted."""

from collections.abc import Iterable
from pathlib import PurePosixPath
from typing import Any

from labspawner.core.refusals import invalid
from labspawner.core.text import _, quoted

HOME = "/home/jovyan"

# What others write to a volume must not become part of the system that a notebook runs.
_SYSTEM = frozenset(
    {
        "bin",
        "boot",
        "dev",
        "etc",
        "lib",
        "lib32",
        "lib64",
        "libx32",
        "opt",
        "proc",
        "root",
        "run",
        "sbin",
        "sys",
        "tmp",
        "usr",
        "var",
    }
)


def is_within(path: str, folder: str) -> bool:
    return PurePosixPath(path).is_relative_to(folder)


def mount_path(given: str, field: str) -> str:
    """The path in its plain spelling. Refuses one that would hide the home or the system."""
    parts = [part for part in given.split("/") if part not in ("", ".")]
    path = "/" + "/".join(parts)
    if not given.startswith("/") or ".." in parts or ":" in given or given != given.strip():
        text = _(
            "{given} cannot be used. Give a whole path with no colon and no “..”, "
            "such as /home/jovyan/data.",
            given=quoted(given),
        )
    elif is_within(HOME, path):
        text = _(
            "A volume at {path} would hide the workspace, which is at /home/jovyan. "
            "Choose a folder such as /home/jovyan/data.",
            path=path,
        )
    elif parts[0] in _SYSTEM or path.startswith(f"{HOME}/."):
        text = _(
            "{given} is where programs or their settings live. "
            "Choose a folder such as /home/jovyan/data.",
            given=quoted(path),
        )
    else:
        return path
    raise invalid(field, text)


def overlap(one: str, other: str) -> bool:
    return is_within(one, other) or is_within(other, one)


def refuse_if_taken(path: str, operators_mounts: Iterable[str], field: str) -> None:
    for taken in operators_mounts:
        if not is_within(HOME, taken) and overlap(path, taken):
            text = _(
                "{path} clashes with {other}, which the environment already mounts.",
                path=quoted(path),
                other=quoted(taken),
            )
            raise invalid(field, text)


def volume_from_text(given: str) -> dict[str, Any]:
    """`name`, `name:path` or `name:path:ro`, as in `docker run`."""
    name, _colon, path = given.removesuffix(":ro").partition(":")
    return {
        "name": name,
        **({"mount_path": path} if path else {}),
        "read_only": given.endswith(":ro"),
    }
