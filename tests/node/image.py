"""Notebooks' images and a pause image, as an archive for containerd. No registry is needed."""

import hashlib
import io
import json
import platform
import re
import subprocess
import tarfile
from pathlib import Path

from tests.node import JUPYTER, NO_PYTHON
from tests.rig.sandbox import programs

NOTEBOOK, PAUSE = "example.org/notebook:test", "example.org/pause:test"
WEB_SERVER = "example.org/web-server:test"
_SERVES_A_SECRET = """
const secret = require("fs").readFileSync("/run/labspawner/secrets/KEY");
require("http").createServer((request, answer) => answer.end(secret)).listen(8888);
"""
_PASSWD = "root:x:0:0::/root:/bin/sh\njovyan:x:1000:100::/home/jovyan:/bin/sh\n"
_GLIBC = ("dl.so.2", "m.so.6", "pthread.so.0", "resolv.so.2", "rt.so.1", "util.so.1")


def write_images(folder):
    commands = {
        JUPYTER: {
            NOTEBOOK: ["jupyterhub-singleuser"],
            PAUSE: ["python", "-Sc", "import signal as s; s.signal(15, print); s.pause()"],
        },
        NO_PYTHON: {WEB_SERVER: ["node", "-e", _SERVES_A_SECRET]},
    }
    manifest = []
    with tarfile.open(folder / "images.tar", "w") as archive:
        for packages, images in commands.items():
            binaries, layer = programs(packages), folder / f"layer-{len(manifest)}.tar"
            _write_layer(layer, binaries.parent)
            with layer.open("rb") as file:
                digest = hashlib.file_digest(file, "sha256").hexdigest()
            archive.add(layer, layer.name)
            layer.unlink()
            for name, command in images.items():
                image = {
                    "os": "linux",
                    "architecture": {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()],
                    "config": {"Cmd": command, "Env": [f"PATH={binaries}"]},
                    "rootfs": {"type": "layers", "diff_ids": [f"sha256:{digest}"]},
                }
                config = f"{len(manifest)}.json"
                _add(archive, config, json.dumps(image))
                manifest.append({"Config": config, "RepoTags": [name], "Layers": [layer.name]})
        _add(archive, "manifest.json", json.dumps(manifest))
    return folder / "images.tar"


def _write_layer(path, environment):
    """A conda environment at its own path, and this machine's C library."""
    linked = subprocess.run(["ldd", "/bin/sh"], capture_output=True, text=True, check=True).stdout
    libraries = [Path(each) for each in re.findall(r"/\S+", linked)]
    libraries += [libraries[0].with_name(f"lib{name}") for name in _GLIBC]
    with tarfile.open(path, "w") as layer:
        layer.add(environment)
        for file in (Path("/bin/sh"), Path("/usr/bin/env"), *libraries):
            layer.add(file.resolve(), str(file))
        _add(layer, "etc/passwd", _PASSWD)
        scratch = tarfile.TarInfo("tmp")
        scratch.type, scratch.mode = tarfile.DIRTYPE, 0o1777
        layer.addfile(scratch)


def _add(archive, name, text):
    entry = tarfile.TarInfo(name)
    entry.size = len(text)
    archive.addfile(entry, io.BytesIO(text.encode()))
