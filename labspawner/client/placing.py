"""Passing on the hub's advice before a job is submitted, and moving its folder to a volume."""

from __future__ import annotations

import shutil
import sys
import time
from pathlib import Path
from typing import Any

from labspawner.client.hub import HubError
from labspawner.client.lab import Lab
from labspawner.client.output import printable

_COPIER = "import sys, labclient; labclient.copy_folder(*sys.argv[1:])"
_LITTLE: dict[str, Any] = {"cpu": 0.1, "memory": "256Mi", "gpus": 0}


def advised(
    lab: Lab, body: dict[str, Any], advice: dict[str, Any], program: str, copy_to: str | None
) -> dict[str, Any]:
    """Warn of what the hub foresees, and return the job to submit, which may now run in a copy."""

    def tell(line: str) -> None:
        print(f"{program}: {printable(line)}", file=sys.stderr)

    volumes = advice["shared_volumes"]
    if copy_to is None:
        for warning in advice["warnings"]:
            tell(warning)
        if not (advice["is_tied"] and "working_folder" in body):
            return body
        if not volumes:
            tell("It could start now from a many-node data volume, but the lab has none.")
            return body
        offer = (
            f"From a copy of this folder on {volumes[0]}, which the lab can read, it can start now."
        )
        if not (sys.stdin.isatty() and sys.stderr.isatty()):
            tell(f"{offer} Add: --copy-to {volumes[0]}")
            return body
        tell(f"{offer} Copy it? [y/N]")
        if not sys.stdin.readline().lower().startswith("y"):
            return body
        copy_to = volumes[0]
    if copy_to not in volumes or "working_folder" not in body:
        choices = ", ".join(volumes) or "none"
        text = f"--copy-to takes a notebook's folder to a many-node volume. There are: {choices}."
        raise HubError({"message": text})
    moved = _in_a_copy(lab, body, copy_to)
    tell(f"It runs in {moved['working_folder']}, and has nothing else of the workspace.")
    return moved


def _in_a_copy(lab: Lab, body: dict[str, Any], volume: str) -> dict[str, Any]:
    run, home = lab.this_run(), Path.home()
    mounts = {
        each["name"]: {**each, "read_only": False} if each["name"] == volume else each
        for each in body.get("volumes", ())
    }
    mounts.setdefault(volume, {"name": volume})
    paths = {
        name: each.get("mount_path") or f"/home/jovyan/{name}" for name, each in mounts.items()
    }
    source = home / body["working_folder"]
    folder = f"{source.name}-{time.strftime('%Y%m%d-%H%M%S')}"
    copy = Path(paths[volume], "jobs", run["user"].replace("/", "-"), folder)
    copying = [str(source), str(copy), *paths.values()]
    moved = {key: body[key] for key in body if key != "workspace_of"}
    moved.update(volumes=list(mounts.values()), working_folder=str(copy))
    if "slurm" in moved:
        moved["slurm"] = {**moved["slurm"], "submit_dir": str(copy)}
    here = run["job_options"].get("volumes", ())
    if any(each["name"] == volume and not each.get("read_only") for each in here):
        try:
            copy_folder(*copying)
        except OSError as error:
            raise HubError({"message": f"The folder could not be copied: {error}"}) from None
        return moved
    # This notebook does not mount the volume, so a small job beside it does.
    helper = lab.run(
        ["python3", "-c", _COPIER, *copying], volumes=moved["volumes"], title="copy", **_LITTLE
    )
    earlier = moved.get("after", [])
    return {
        **moved,
        "after": [helper["name"], *([earlier] if isinstance(earlier, str) else earlier)],
    }


def copy_folder(source: str, copy: str, *mounted: str) -> None:
    """Copy a folder, without the volumes inside it. A home's hidden files hold keys, and stay."""

    def left_out(folder: str, names: list[str]) -> list[str]:
        is_home = Path(folder) == Path.home()
        return [
            name
            for name in names
            if str(Path(folder, name)) in mounted or (is_home and name.startswith("."))
        ]

    shutil.copytree(source, copy, symlinks=True, ignore=left_out)
