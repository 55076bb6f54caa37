"""Runs at both ends of a copy, from its source text. GET sends the home, and POST takes it in.

It may use only the standard library of whichever Python 3 the notebook image has. What is sent is
a line of JSON for each entry, a file's bytes and digest after its line, and a last line.
"""

import hashlib
import hmac
import json
import os
import socket
import stat
import time
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any

_PORT = 8888
_WAIT_SECONDS = 600
_BLOCK = 2**20
_DIGEST_BYTES = 32
_BESIDE = ".from-home"


def _entries(faults: "list[str]") -> "Iterator[tuple[Path, os.stat_result]]":
    def note(error: OSError) -> None:
        faults.extend([error.filename] * (Path(error.filename).name != "lost+found"))

    for folder, folders, files in os.walk(".", onerror=note):
        for path in (Path(folder, name) for name in sorted(folders + files)):
            try:
                yield path, path.lstat()
            except OSError as error:
                note(error)


def _blocks(source: Any, size: int) -> "Iterator[bytes]":
    while size and (block := source.read(min(size, _BLOCK))):
        size -= len(block)
        yield block
    if size:
        raise EOFError


def send(out: Any) -> None:
    """Sockets, pipes and devices hold no data, and are left out."""
    faults: list[str] = []
    for path, status in _entries(faults):
        entry = {"path": str(path), "mode": stat.S_IMODE(status.st_mode), "time": status.st_mtime}
        if stat.S_ISLNK(status.st_mode):
            out.write(_line({**entry, "link": str(path.readlink())}))
        elif stat.S_ISDIR(status.st_mode):
            out.write(_line(entry))
        elif stat.S_ISREG(status.st_mode) and not os.access(path, os.R_OK):
            faults.append(str(path))
        elif stat.S_ISREG(status.st_mode):
            out.write(_line({**entry, "size": status.st_size}))
            digest = hashlib.sha256()
            with path.open("rb") as file:
                for block in _blocks(file, status.st_size):
                    digest.update(block)
                    out.write(block)
            out.write(digest.digest())
            faults.extend([str(path)] * (path.stat().st_mtime != status.st_mtime))
    out.write(_line({"faults": faults}))


def receive(source: Any) -> "dict[str, Any]":
    """Overwrites nothing, so it can be run again, or into a workspace that is in use."""
    files, size, faults, modes = 0, 0, [], []
    while "path" in (entry := json.loads(source.readline())):
        path = Path(entry["path"])
        if "size" in entry:
            faults.extend([str(path)] * (not _take_file(source, path, entry)))
            files, size = files + 1, size + entry["size"]
        elif "link" not in entry:
            modes.extend([(path, entry["mode"])] * (not path.exists()))
            path.mkdir(exist_ok=True)
        elif not (path.is_symlink() and str(path.readlink()) == entry["link"]):
            _vacant(path).symlink_to(entry["link"])
    # Last, since a folder may be read-only.
    for path, mode in reversed(modes):
        path.chmod(mode)
    faults += entry["faults"]
    return {"files": files, "bytes": size, "faults": len(faults)}


def _take_file(source: Any, path: Path, entry: "dict[str, Any]") -> bool:
    """Whether it reads back from the disk as it was sent."""
    part = path.with_name(".labspawner-part")
    with part.open("wb") as file:
        file.writelines(_blocks(source, entry["size"]))
    sent = source.read(_DIGEST_BYTES)
    is_whole: bool = _digest(part) == sent
    if not is_whole or sent in (_digest(path), _digest(Path(f"{path}{_BESIDE}"))):
        part.unlink()
    else:
        part.chmod(entry["mode"])
        os.utime(part, (entry["time"], entry["time"]))
        part.rename(_vacant(path))
    return is_whole


def _vacant(path: Path) -> Path:
    while os.path.lexists(path):
        path = Path(f"{path}{_BESIDE}")
    return path


def _digest(path: Path) -> "bytes | None":
    if path.is_symlink() or not path.is_file():
        return None
    digest = hashlib.sha256()
    with path.open("rb") as file:
        for block in _blocks(file, path.stat().st_size):
            digest.update(block)
    return digest.digest()


def _line(entry: "dict[str, Any]") -> bytes:
    return json.dumps(entry).encode() + b"\n"


class _Copy(BaseHTTPRequestHandler):
    timeout = _WAIT_SECONDS
    is_done = False

    def do_GET(self) -> None:
        if self._is_the_hub():
            self.send_response(200)
            self.send_header(
                "X-Bytes",
                str(
                    sum(
                        status.st_size
                        for _path, status in _entries([])
                        if stat.S_ISREG(status.st_mode)
                    )
                ),
            )
            self.end_headers()
            send(self.wfile)

    def do_POST(self) -> None:
        if self._is_the_hub():
            self.wfile.write(_line(receive(self.rfile)))

    def _is_the_hub(self) -> bool:
        given = self.headers.get("Authorization", "")
        _Copy.is_done = hmac.compare_digest(given.encode(), os.environ["HELPER_TOKEN"].encode())
        return _Copy.is_done


if __name__ == "__main__":
    HTTPServer.address_family = socket.AF_INET6 if ":" in os.environ["POD_IP"] else socket.AF_INET
    socket.getfqdn = lambda name="": name
    server, deadline = (
        HTTPServer((os.environ["POD_IP"], _PORT), _Copy),
        time.monotonic() + _WAIT_SECONDS,
    )
    server.timeout = 1
    while not _Copy.is_done and time.monotonic() < deadline:
        server.handle_request()
