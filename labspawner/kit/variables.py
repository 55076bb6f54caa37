"""A person's variables and secrets, as their own processes get them.

The container's environment only says where they are. An image's entry point may run as root, and
must not act on them.
"""

import json
import os
import zlib
from pathlib import Path


def secrets_given() -> "dict[str, str]":
    folder = os.environ.get("LAB_SECRETS")
    # Kubernetes keeps folders of its own there, whose names begin with dots.
    paths = Path(folder).glob("[!.]*") if folder else ()
    return {path.name: os.fsdecode(path.read_bytes()) for path in paths}


def environment_for_work() -> "dict[str, str]":
    """The variables to add. The kit's folders come last, so that the image's own programs win."""
    added = {**json.loads(os.environ.get("LAB_ENV", "{}")), **secrets_given()}
    kit = os.environ.get("LAB_KIT")
    folders = {"PATH": "bin", "PYTHONPATH": "python", "JUPYTER_PATH": "jupyter"} if kit else {}
    for name, folder in folders.items():
        listed = added.get(name, os.environ.get(name, os.defpath if name == "PATH" else ""))
        paths = [each for each in listed.split(":") if each]
        added[name] = ":".join(dict.fromkeys([*paths, f"{kit}/{folder}"]))
    marks = (_mark(*each) for each in {**os.environ, **added}.items())
    return {**added, "LAB_BEGAN_WITH": " ".join(marks)}


def changed_since_the_start() -> "dict[str, str]":
    """The variables that the user has set or changed, and not the image, the site or a secret."""
    marks = set(os.environ.get("LAB_BEGAN_WITH", "").split())
    return {name: value for name, value in os.environ.items() if _mark(name, value) not in marks}


def _mark(name: str, value: str) -> str:
    return f"{zlib.crc32(os.fsencode(f'{name}={value}')):x}"
