"""Runs at both ends of a copy, from its source text. GET sends the home, and POST takes it in.

It may use only the standard library of whichever Python 3 the notebook image has. What is sent is
a line of JSON for each entry, a file's bytes and digest after its line, and a last line.
"""

import errno
import hashlib
import hmac
import json
import os
import socket
import stat
import time
from collections.abc import Callable, Iterator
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
        if Path(error.filename).name != "lost+found":
            faults.append(error.filename)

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
    """Write the working folder's entries to `out`, except sockets, pipes and devices."""
    faults: list[str] = []
    for path, status in _entries(faults):
        entry: dict[str, Any] = {
            "path": str(path),
            "mode": stat.S_IMODE(status.st_mode),
            "time": status.st_mtime,
        }
        entry["owner"] = [status.st_uid, status.st_gid]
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
            if path.stat().st_mtime != status.st_mtime:
                faults.append(str(path))
    out.write(_line({"faults": faults}))


def receive(source: Any) -> "dict[str, Any]":
    """Store what `send` wrote, and return the counts. It overwrites nothing, so it can be rerun."""
    files = size = faults = 0
    modes = []
    folders = {Path(): Path()}
    while "path" in (entry := json.loads(source.readline())):
        sent_path = Path(entry["path"])
        path = folders[sent_path.parent] / sent_path.name
        if "size" in entry:
            if not _take_file(source, path, entry):
                faults += 1
            files, size = files + 1, size + entry["size"]
        elif "link" in entry:
            if place := _vacant(
                path, lambda each: each.is_symlink() and str(each.readlink()) == entry["link"]
            ):
                place.symlink_to(entry["link"])
                _hand_over(place, entry)
        else:
            folders[sent_path] = next(
                each
                for each in _places(path)
                if not each.is_symlink() and (each.is_dir() or not each.exists())
            )
            if not folders[sent_path].exists():
                folders[sent_path].mkdir()
                _hand_over(folders[sent_path], entry)
                modes.append((folders[sent_path], entry["mode"]))
    # Last, since a folder may be read-only.
    for path, mode in reversed(modes):
        path.chmod(mode)
    return {"files": files, "bytes": size, "faults": faults + len(entry["faults"])}


def _take_file(source: Any, path: Path, entry: "dict[str, Any]") -> bool:
    """Store one file, and return whether it reads back from the disk as it was sent."""
    part = Path(".labspawner-part")
    try:
        with part.open("wb") as file:
            file.writelines(_blocks(source, entry["size"]))
        sent = source.read(_DIGEST_BYTES)
        if _digest(part) != sent:
            return False
        if place := _vacant(path, lambda each: _digest(each) == sent):
            _hand_over(part, entry)
            part.chmod(entry["mode"])
            os.utime(part, (entry["time"], entry["time"]))
            part.rename(place)
    except PermissionError:
        return False
    finally:
        part.unlink(missing_ok=True)
    return True


def _hand_over(path: Path, entry: "dict[str, Any]") -> None:
    """Keep an entry's owner. An image that starts as root runs Jupyter as someone else."""
    if os.geteuid() == 0:
        os.lchown(path, *entry["owner"])


def _places(path: Path) -> "Iterator[Path]":
    while True:
        yield path
        path = Path(f"{path}{_BESIDE}")


def _vacant(path: Path, is_the_same: "Callable[[Path], bool]") -> "Path | None":
    """A free path for an entry, or None if an earlier copy has brought it already."""
    place = next(each for each in _places(path) if not os.path.lexists(each) or is_the_same(each))
    return None if os.path.lexists(place) else place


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
            sizes = (each.st_size for _path, each in _entries([]) if stat.S_ISREG(each.st_mode))
            self.send_header("X-Bytes", str(sum(sizes)))
            self.end_headers()
            send(self.wfile)

    def do_POST(self) -> None:
        if self._is_the_hub():
            try:
                account = receive(self.rfile)
            except OSError as error:
                if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                    raise
                account = {"is_full": True}
                while self.rfile.read(_BLOCK):
                    pass
            self.wfile.write(_line(account))

    def _is_the_hub(self) -> bool:
        given = self.headers.get("Authorization", "")
        _Copy.is_done = hmac.compare_digest(given.encode(), os.environ["HELPER_TOKEN"].encode())
        return _Copy.is_done


if __name__ == "__main__":
    HTTPServer.address_family = socket.AF_INET6 if ":" in os.environ["POD_IP"] else socket.AF_INET
    socket.getfqdn = lambda name="": name
    server = HTTPServer((os.environ["POD_IP"], _PORT), _Copy)
    deadline = time.monotonic() + _WAIT_SECONDS
    server.timeout = 1
    while not _Copy.is_done and time.monotonic() < deadline:
        server.handle_request()
