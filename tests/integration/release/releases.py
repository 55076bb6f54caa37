"""The table of releases, and each one's code and recorded surface."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[2]


@dataclass(frozen=True)
class Release:
    version: str
    commit: str

    def __str__(self):
        return self.version

    @property
    def folder(self):
        return HERE / "fixtures" / self.version

    @property
    def openapi(self):
        return yaml.safe_load((self.folder / "openapi.yaml").read_text())

    def recorded(self, part):
        return json.loads((self.folder / f"{part}.json").read_text())

    def unpack(self, folder):
        """Its tree, from git's history. A clone without it skips the test, except in CI."""
        archive = subprocess.run(["git", "archive", self.commit], cwd=ROOT, capture_output=True)
        if archive.returncode:
            give_up = pytest.fail if os.environ.get("CI") else pytest.skip
            give_up(
                f"Release {self} is commit {self.commit[:7]}, which needs a full git clone "
                f"(git fetch --unshallow). git said: {archive.stderr.decode().strip()}"
            )
        folder.mkdir()
        subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
        return folder


RELEASES = [
    Release("0.1.0", "5411868127e4af85f2239dfb8bb432d5c5282fd2"),
]


def run_python(tree, *arguments):
    """What Python prints with that tree's labspawner."""
    # Two flags take their defaults from the environment.
    env = {**os.environ, "PYTHONPATH": str(tree), "XDG_STATE_HOME": "/state", "LABSPAWNER_URL": ""}
    done = subprocess.run(
        [sys.executable, "-P", *arguments], env=env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def surface_of(tree):
    return json.loads(run_python(tree, HERE / "surface.py", tree))
