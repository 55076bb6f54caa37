"""Where a volume may be mounted."""

from collections.abc import Iterable, Sequence

from labspawner.core.base.refusals import invalid
from labspawner.core.base.text import _, quoted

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
# Images keep homes in /root, /opt and /var, so only these are closed to a workspace.
_PROGRAMS = (
    *(f"/{name}" for name in _SYSTEM - {"opt", "root", "tmp", "var"}),
    "/opt/conda",
    "/srv/conda",
    "/var/run",
)


def is_within(path: str, folder: str) -> bool:
    """Whether a path is a folder or lies below it. Both are in their plain spelling."""
    return path == folder or path.startswith(folder.rstrip("/") + "/")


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


def can_hold_workspace(folder: str) -> bool:
    """Whether a volume at this folder leaves the image's programs in place."""
    is_known = folder.startswith("/") and "$(" not in folder
    return is_known and not any(overlap(folder, each) for each in _PROGRAMS)


def moved(path: str, old: str, new: str) -> str:
    """The same path with the folder `old` renamed to `new`. A path outside `old` is unchanged."""
    return new + path.removeprefix(old) if is_within(path, old) else path


def refuse_if_taken(path: str, homes: Sequence[str], mounts: Iterable[str], field: str) -> None:
    """Refuse a path that would hide a home or its settings, or that overlaps another mount."""
    hidden = [home for home in homes if is_within(home, path) or path.startswith(f"{home}/.")]
    paths = {path, moved(path, HOME, homes[0])}
    overlapped = [
        taken
        for taken in mounts
        if not any(is_within(home, taken) for home in homes)
        and any(overlap(each, taken) for each in paths)
    ]
    for other in (*hidden, *overlapped):
        text = _(
            "{path} clashes with {other}, which the environment already mounts.",
            path=quoted(path),
            other=quoted(other),
        )
        raise invalid(field, text)
