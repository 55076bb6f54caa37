"""Runs inside a helper pod, from its source text: serves the working folder's files to the hub.

It may use only the standard library of whichever Python 3 the notebook image has. A path is
walked one name at a time from open folders, so no link leads out, even one that is swapped in
meanwhile. GET lists, sends or packs. POST takes an upload in, or only checks that it may begin.
"""

import errno
import gzip
import hmac
import io
import json
import os
import signal
import socket
import stat
import tarfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl

PORT = 8888
_SILENCE_SECONDS = 600
_BLOCK = 2**16
_MOST_LINKS = 40
_PART = ".labspawner-upload-"
_STALE_SECONDS = 24 * 3600
_COUNT_SECONDS = 2
_KINDS = {stat.S_IFDIR: "folder", stat.S_IFREG: "file", stat.S_IFLNK: "link"}


class Walk:
    """The open folders from the root to a path, and the names after them that do not exist."""

    def __init__(self) -> None:
        self._folders = [os.open(".", os.O_RDONLY)]
        self.rest: list[str] = []

    @property
    def folder(self) -> int:
        return self._folders[-1]

    def close(self) -> None:
        while self._folders:
            os.close(self._folders.pop())

    def enter(self, name: str) -> None:
        flags = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
        self._folders.append(os.open(name, flags, dir_fd=self.folder))

    def follow(self, names: "list[str]") -> None:
        """Go as far as there are folders. Raises EXDEV at a link that leads outside."""
        links, self.rest = 0, list(names)
        while self.rest:
            name = self.rest[0]
            mode = stat.S_IFDIR if name in ("", ".", "..") else _mode_of(name, self.folder)
            if stat.S_ISLNK(mode):
                links += 1
                if links > _MOST_LINKS:
                    raise OSError(errno.ELOOP, name)
                self.rest[:1] = self._target_of(name)
                continue
            if not stat.S_ISDIR(mode):
                return
            if name == "..":
                self._leave()
            elif name not in ("", "."):
                self.enter(name)
            del self.rest[0]

    def _target_of(self, link: str) -> "list[str]":
        target, home = os.readlink(link, dir_fd=self.folder), os.environ.get("MOUNTED_AT")
        if not target.startswith("/"):
            return target.split("/")
        if not home or not f"{target}/".startswith(f"{home}/"):
            raise OSError(errno.EXDEV, link)
        return [".."] * (len(self._folders) - 1) + target[len(home) :].split("/")

    def _leave(self) -> None:
        if len(self._folders) == 1:
            raise OSError(errno.EXDEV, "..")
        os.close(self._folders.pop())


def _mode_of(name: str, folder: int) -> int:
    try:
        return os.stat(name, dir_fd=folder, follow_symlinks=False).st_mode
    except FileNotFoundError:
        return 0


def _open_file(name: str, folder: int) -> Any:
    # Without blocking, since it may be a pipe.
    number = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
    if not stat.S_ISREG(os.fstat(number).st_mode):
        os.close(number)
        raise OSError(errno.ENXIO, name)
    return os.fdopen(number, "rb")


def _entry(name: str, status: os.stat_result) -> "dict[str, Any]":
    kind = _KINDS.get(stat.S_IFMT(status.st_mode), "other")
    size = status.st_size if kind == "file" else None
    return {"name": name, "kind": kind, "size": size, "modified": status.st_mtime}


def _is_hidden(name: str, folder: int) -> bool:
    is_the_disks = name == "lost+found" and os.path.samestat(os.fstat(folder), os.stat("."))  # noqa: PTH116
    return is_the_disks or name.startswith(_PART)


def listing(folder: int, query: "dict[str, str]") -> "dict[str, Any]":
    """One page of a folder. Folders come first, and only that page's entries are looked at."""

    def status(name: str) -> os.stat_result:
        return os.stat(name, dir_fd=folder, follow_symlinks=False)

    def order(entry: "os.DirEntry[str]") -> "tuple[Any, ...]":
        amount = 0.0
        if column in ("size", "modified"):
            with suppress(FileNotFoundError):
                amount = _entry(entry.name, status(entry.name))[column] or 0
        is_folder = entry.is_dir(follow_symlinks=False)
        return is_folder == is_reversed, amount, entry.name.casefold(), entry.name

    sort, words = query.get("sort", ""), query.get("search", "").casefold().split()
    column, is_reversed = sort.lstrip("-"), sort.startswith("-")
    found, items = [], []
    with os.scandir(folder) as entries:
        for each in entries:
            if each.name.startswith(_PART):
                _remove_if_stale(each.name, folder)
            if not _is_hidden(each.name, folder) and all(
                word in each.name.casefold() for word in words
            ):
                found.append(order(each))
    found.sort(reverse=is_reversed)
    offset = int(query["offset"])
    for *_order, name in found[offset : offset + int(query["limit"])]:
        with suppress(FileNotFoundError):
            items.append(_entry(name, status(name)))
    return {"items": items, "total": len(found)}


def _remove_if_stale(part: str, folder: int) -> None:
    """Remove what a helper left that was killed in an upload."""
    with suppress(OSError):
        written = os.stat(part, dir_fd=folder, follow_symlinks=False).st_mtime
        if time.time() - written > _STALE_SECONDS:
            os.unlink(part, dir_fd=folder)


class Fullness:
    """How much a volume holds. One that is a folder of a larger disk has to be counted."""

    def __init__(self) -> None:
        self.counted: int | None = None
        self._good_until = 0.0
        self._counting = threading.Thread()

    def of(self, size: int) -> "dict[str, int | None]":
        disk = os.statvfs(".")
        whole, free = disk.f_blocks * disk.f_frsize, disk.f_bavail * disk.f_frsize
        if 0 < whole < 1.5 * size:
            used = whole - disk.f_bfree * disk.f_frsize
            return {"used": used, "free": free}
        if time.monotonic() >= self._good_until and not self._counting.is_alive():
            counting = threading.Thread(target=self._count, daemon=True)
            counting.start()
            self._counting = counting
            counting.join(_COUNT_SECONDS)
        return {"used": self.counted, "free": max(0, size - (self.counted or 0))}

    def _count(self) -> None:
        began, total = time.monotonic(), 0
        for _path, _folders, files, folder in os.fwalk("."):
            for name in files:
                with suppress(OSError):
                    total += 512 * os.stat(name, dir_fd=folder, follow_symlinks=False).st_blocks
        # A tenth of the time at most goes into counting.
        self.counted, self._good_until = total, began + 10 * (time.monotonic() - began)


class _Padded:
    """A file that reads to its stated size, even if it is cut short meanwhile."""

    def __init__(self, file: Any) -> None:
        self._file = file
        self.was_short = False

    def read(self, size: int) -> bytes:
        block: bytes = self._file.read(size)
        self.was_short |= len(block) < size
        return block.ljust(size, b"\0")


def pack(archive: tarfile.TarFile, top: int, root: str) -> None:
    """Add a folder's files and links. Those that could not be read whole are listed beside it."""
    unread: list[str] = []
    first_names: dict[int, str] = {}
    for path, folders, files, folder in os.fwalk(".", dir_fd=top):
        folders[:] = [name for name in folders if not _is_hidden(name, folder)]
        for name in sorted(each for each in folders + files if not _is_hidden(each, folder)):
            inner = os.path.normpath(f"{path}/{name}")
            if not _add(archive, f"{root}/{inner}", name, folder, first_names):
                unread.append(inner)
            # It would keep a record of each entry.
            archive.members.clear()  # type: ignore[attr-defined]
    if unread:
        names = os.fsencode("\n".join(unread))
        entry = tarfile.TarInfo(f"{root}-unreadable-files.txt")
        entry.size = len(names)
        archive.addfile(entry, io.BytesIO(names))


def _add(
    archive: tarfile.TarFile, path: str, name: str, folder: int, first_names: "dict[int, str]"
) -> bool:
    """Add one entry, and return whether it is whole. `first_names` are hard links', by inode."""
    entry = tarfile.TarInfo(path)
    with ExitStack() as opened:
        try:
            status = os.stat(name, dir_fd=folder, follow_symlinks=False)
            if stat.S_ISLNK(status.st_mode):
                entry.type, entry.linkname = tarfile.SYMTYPE, os.readlink(name, dir_fd=folder)
            elif stat.S_ISDIR(status.st_mode):
                entry.type = tarfile.DIRTYPE
            elif status.st_ino in first_names:
                entry.type, entry.linkname = tarfile.LNKTYPE, first_names[status.st_ino]
            elif stat.S_ISREG(status.st_mode):
                entry.size, file = status.st_size, opened.enter_context(_open_file(name, folder))
                if status.st_nlink > 1:
                    first_names[status.st_ino] = path
            else:
                return True
        except OSError as error:
            return error.errno == errno.ENOENT
        entry.mode, entry.mtime = stat.S_IMODE(status.st_mode), int(status.st_mtime)
        entry.uid, entry.gid = status.st_uid, status.st_gid
        if not entry.isreg():
            archive.addfile(entry)
            return not entry.isdir() or os.access(name, os.R_OK | os.X_OK, dir_fd=folder)
        content: Any = _Padded(file)
        archive.addfile(entry, content)
        return not content.was_short


class Upload:
    """A file on its way in. It has a hidden name until it is whole, and no new folders before."""

    def __init__(self, names: "list[str]", overwrite: bool) -> None:
        self.names, self.received = names, 0
        self.heard = time.monotonic()
        self._overwrite = overwrite
        self._part = f"{_PART}{os.urandom(8).hex()}"
        self._walk = Walk()
        self._file: Any = None

    def check(self) -> None:
        """Raise the error that it would end in, as far as that can be told now."""
        if any(name.startswith(_PART) for name in self.names):
            raise OSError(errno.EINVAL, "")
        walk = self._walk
        walk.follow(self.names[:-1])
        mode = _mode_of(walk.rest[0] if walk.rest else self.names[-1], walk.folder)
        if ".." in walk.rest or (walk.rest and mode):
            raise OSError(errno.ENOTDIR, "")
        if mode and (stat.S_ISDIR(mode) or not self._overwrite):
            raise OSError(errno.EISDIR if stat.S_ISDIR(mode) else errno.EEXIST, "")
        if not os.access(".", os.W_OK, dir_fd=walk.folder):
            raise OSError(errno.EACCES, "")

    def begin(self) -> None:
        self.check()
        self._home = os.dup(self._walk.folder)
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
        self._file = os.fdopen(os.open(self._part, flags, 0o664, dir_fd=self._home), "wb")

    def write(self, block: bytes) -> None:
        self._file.write(block)
        self.received, self.heard = self.received + len(block), time.monotonic()

    def finish(self) -> "dict[str, Any]":
        walk, name, file = self._walk, self.names[-1], self._file.fileno()
        self._file.flush()
        os.fsync(file)
        for each in filter(None, walk.rest):
            with suppress(FileExistsError):
                os.mkdir(each, 0o775, dir_fd=walk.folder)
            walk.enter(each)
        if not self._overwrite:
            # Takes the name, or fails. Not every file system has hard links.
            os.close(os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, dir_fd=walk.folder))
        elif stat.S_ISREG(mode := _mode_of(name, walk.folder)):
            with suppress(PermissionError):
                os.fchmod(file, mode & 0o777)
        try:
            os.rename(self._part, name, src_dir_fd=self._home, dst_dir_fd=walk.folder)
        except OSError:
            if not self._overwrite:
                os.unlink(name, dir_fd=walk.folder)
            raise
        return _entry(name, os.fstat(file))

    def close(self) -> None:
        """Let go of it, and remove it unless it was finished."""
        if file := self._file:
            self._file = None
            with suppress(OSError):
                os.unlink(self._part, dir_fd=self._home)
            with suppress(OSError):
                file.close()
            os.close(self._home)
        self._walk.close()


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


fullness = Fullness()
under_way: "set[Upload]" = set()
paused: "dict[str, Upload]" = {}
"""Those of them that wait for their next piece, by id."""


class Files(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    timeout = _SILENCE_SECONDS
    heard = time.monotonic()

    def do_GET(self) -> None:
        self._serve(self._read)

    def do_POST(self) -> None:
        # Not PUT, which a client may send again after a break, with what is left of its body.
        self._serve(self._write)

    def log_message(self, *_arguments: Any) -> None:
        """Files' names are private."""

    def _serve(self, method: "Callable[[list[str]], None]") -> None:
        self.close_connection, self._has_answered = True, False
        given = self.headers.get("Authorization", "")
        if not hmac.compare_digest(given.encode(), os.environ["HELPER_TOKEN"].encode()):
            self.send_error(403)
            return
        Files.heard = time.monotonic()
        self.query = dict(parse_qsl(self.path.partition("?")[2], errors="surrogateescape"))
        self._body = self._blocks() if "upload" in self.query else iter(())
        with suppress(EOFError, ConnectionError):
            try:
                method([name for name in self.query.get("path", "").split("/") if name])
            except OSError as error:
                if self._has_answered:
                    raise
                # The hub reads the answer once it has sent all.
                for _block in self._body:
                    pass
                self._answer(409, {"error": errno.errorcode.get(error.errno or 0)})

        Files.heard = time.monotonic()

    def _read(self, names: "list[str]") -> None:
        with ExitStack() as opened:
            walk = Walk()
            opened.callback(walk.close)
            walk.follow(names)
            if len(walk.rest) > 1:
                raise OSError(errno.ENOENT, "")
            if walk.rest:
                file = opened.enter_context(_open_file(walk.rest[0], walk.folder))
                size = os.fstat(file.fileno()).st_size
                self._begin(200, "file", "Content-Length", size)
                if size and "listing" not in self.query:
                    self.connection.sendfile(file, 0, size)
            elif "archive" in self.query:
                self._send_archive(walk.folder)
            else:
                held = fullness.of(int(self.query["capacity"]))
                self._answer(200, {**listing(walk.folder, self.query), **held})

    def _send_archive(self, folder: int) -> None:
        self._begin(200, "archive", "Transfer-Encoding", "chunked")
        chunks = io.BufferedWriter(_Chunks(self.wfile), _BLOCK)
        with gzip.open(chunks, "wb", 1) as packed, tarfile.open(fileobj=packed, mode="w|") as tar:
            pack(tar, folder, self.query["archive"])
        chunks.flush()
        self.wfile.write(b"0\r\n\r\n")

    def _check(self, names: "list[str]") -> None:
        upload = Upload(names, "overwrite" in self.query)
        try:
            upload.check()
        finally:
            upload.close()
        self._refuse_beyond(self._free(), int(self.query.get("size", 0)))
        self._answer(200, {})

    def _write(self, names: "list[str]") -> None:
        """Take a file, or a piece of one of `size` bytes. Whatever goes wrong ends the upload."""
        if "upload" not in self.query:
            self._check(names)
            return
        id, offset, size = self.query["upload"], int(self.query["offset"]), self.query.get("size")
        upload = paused.pop(id, None) or Upload(names, "overwrite" in self.query)
        is_open, free = False, self._free()
        try:
            if (upload.names, upload.received) != (names, offset):
                raise OSError(errno.ESPIPE, "")
            if offset == 0:
                upload.begin()
            under_way.add(upload)
            for block in self._body:
                upload.write(block)
                self._refuse_beyond(free, upload.received - offset)
            if size is not None and upload.received > int(size):
                raise OSError(errno.ESPIPE, "")
            is_open = size is not None and upload.received < int(size)
            entry = None if is_open else upload.finish()
        finally:
            if is_open:
                paused[id] = upload
            else:
                under_way.discard(upload)
                upload.close()
        if fullness.counted is not None:
            fullness.counted += upload.received - offset
        self._answer(200, {"received": upload.received, "entry": entry})

    def _free(self) -> int:
        return fullness.of(int(self.query["capacity"]))["free"] or 0

    def _refuse_beyond(self, free: int, size: int) -> None:
        if size > free:
            raise OSError(errno.ENOSPC, "")

    def _blocks(self) -> "Iterator[bytes]":
        """The chunks of the request's body. Raises `EOFError` if it breaks off."""
        while True:
            line = self.rfile.readline()
            size = int(line, 16) if line.endswith(b"\n") else -1
            block = self.rfile.read(size + 2)
            if size < 0 or len(block) < size + 2:
                raise EOFError
            if size == 0:
                return
            yield block[:size]

    def _answer(self, status: int, content: "dict[str, Any]") -> None:
        body = json.dumps(content).encode()
        self._begin(status, "json", "Content-Length", len(body))
        self.wfile.write(body)

    def _begin(self, status: int, kind: str, header: str, value: object) -> None:
        self._has_answered = True
        self.send_response(status)
        self.send_header("X-Kind", kind)
        self.send_header("Connection", "close")
        self.send_header(header, str(value))
        self.end_headers()


def _exit(*_signal: Any) -> None:
    for upload in list(under_way):
        upload.close()
    os._exit(0)


def _serve() -> None:
    """Serve until the pod is deleted, or until a hub that has gone has long been silent."""
    address = os.environ["POD_IP"]
    ThreadingHTTPServer.address_family = socket.AF_INET6 if ":" in address else socket.AF_INET
    ThreadingHTTPServer.request_queue_size = 64
    # Naming the server would ask DNS about the address, which can take many seconds.
    socket.getfqdn = lambda name="": name
    # What one member uploads, the others' notebooks can change.
    os.umask(0o002)
    signal.signal(signal.SIGTERM, _exit)
    server = ThreadingHTTPServer((address, PORT), Files)
    server.timeout = 5
    while time.monotonic() - Files.heard < _SILENCE_SECONDS or threading.active_count() > 1:
        server.handle_request()
        for id, upload in list(paused.items()):
            if time.monotonic() - upload.heard > _SILENCE_SECONDS:
                paused.pop(id, None)
                under_way.discard(upload)
                upload.close()
    _exit()


if __name__ == "__main__":
    _serve()
