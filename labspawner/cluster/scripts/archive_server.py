"""Runs inside a download pod, from its source text: serves the home once, as a .tar.gz.

It may use only the standard library of whichever Python 3 the notebook image has.
"""

import gzip
import hmac
import io
import os
import socket
import tarfile
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any

PORT = 8888
_WAIT_SECONDS = 120


class _Chunks(io.RawIOBase):
    """A chunked HTTP body, so that the hub can tell a truncated archive from a whole one."""

    def __init__(self, connection: Any) -> None:
        self._connection = connection

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        if len(data):
            self._connection.write(b"%x\r\n%s\r\n" % (len(data), bytes(data)))
        return len(data)


def _add_all(archive: tarfile.TarFile, root: str) -> None:
    unread = []
    for folder, folders, files in os.walk(".", onerror=lambda error: unread.append(error.filename)):
        for path in (Path(folder, name) for name in sorted(folders + files)):
            if path.is_symlink() or os.access(path, os.R_OK):
                archive.add(path, f"{root}/{path}", recursive=False)
            elif not path.is_dir():
                unread.append(str(path))
    if unread := [path for path in unread if Path(path).name != "lost+found"]:
        listing = os.fsencode("\n".join(unread))
        entry = tarfile.TarInfo(f"{root}-unreadable-files.txt")
        entry.size = len(listing)
        archive.addfile(entry, io.BytesIO(listing))


class _Download(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    timeout = _WAIT_SECONDS
    is_done = False

    def do_GET(self) -> None:
        given = self.headers.get("Authorization", "")
        if not hmac.compare_digest(given.encode(), os.environ["HELPER_TOKEN"].encode()):
            self.send_error(403)
            return
        _Download.is_done = self.close_connection = True
        self.send_response(200)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        chunks = io.BufferedWriter(_Chunks(self.wfile), 2**16)
        with gzip.open(chunks, "wb", 1) as packed, tarfile.open(fileobj=packed, mode="w|") as tar:
            _add_all(tar, os.environ["DOWNLOAD_ROOT"])
        chunks.flush()
        self.wfile.write(b"0\r\n\r\n")


def _serve_once() -> None:
    address = os.environ["POD_IP"]
    HTTPServer.address_family = socket.AF_INET6 if ":" in address else socket.AF_INET
    # Naming the server would ask DNS about the address, which can take many seconds.
    socket.getfqdn = lambda name="": name
    server = HTTPServer((address, PORT), _Download)
    server.timeout = 1
    deadline = time.monotonic() + _WAIT_SECONDS
    while not _Download.is_done and time.monotonic() < deadline:
        server.handle_request()


if __name__ == "__main__":
    _serve_once()
