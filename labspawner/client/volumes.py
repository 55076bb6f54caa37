"""A volume to mount, as flags and links write it."""

from __future__ import annotations

from typing import Any


def volume_from_text(given: str) -> dict[str, Any]:
    """A volume's options from `name`, `name:path` or `name:path:ro`, as in `docker run`."""
    read_only = given.endswith(":ro")
    name, _colon, path = (given[: -len(":ro")] if read_only else given).partition(":")
    return {"name": name, **({"mount_path": path} if path else {}), "read_only": read_only}
