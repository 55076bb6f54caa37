"""Writes the fixture of a release: `python -m tests.integration.release.record VERSION`."""

import argparse
import json
import shutil
import tempfile
from pathlib import Path

from tests.integration.release.answers import metrics
from tests.integration.release.installation import Installation
from tests.integration.release.releases import RELEASES, surface_of
from tests.integration.release.world import World
from tests.rig.openapi import answers_follow


def record(release, scratch):
    tree = release.unpack(scratch / "released")
    release.folder.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(tree / "docs" / "openapi.yaml", release.folder / "openapi.yaml")
    parts = surface_of(tree)
    parts["pages"] = sorted({each for pattern in parts["pages"] for each in examples(pattern)})
    # The other methods are upstream's, and its to change.
    python = parts["python"]
    python["calls"] = {name: python["calls"][name] for name in python.pop("own")}
    with Installation(scratch, tree) as hub, answers_follow(release.openapi):
        World(hub)
        parts["metrics"] = metrics(hub)
    for name, part in parts.items():
        (release.folder / f"{name}.json").write_text(json.dumps(part, indent=1) + "\n")


def examples(pattern):
    """Addresses that a page's pattern matches, with "x" for every name."""
    address = pattern.replace("([^/]+)", "x")
    return {address.replace("/?", ""), address.replace("/?", "/")}


if __name__ == "__main__":
    releases = {each.version: each for each in RELEASES}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("version", choices=releases)
    with tempfile.TemporaryDirectory() as scratch:
        record(releases[parser.parse_args().version], Path(scratch))
