"""Routes for a volume's files. Their bytes pass through no faster than the other end takes them."""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager
from typing import Any, TypeVar
from urllib.parse import quote

from tornado.iostream import StreamClosedError
from tornado.web import stream_request_body

from labspawner.cluster.transfer.file_calls import Download
from labspawner.core.base.fields import Fields, read
from labspawner.core.base.refusals import Refusal
from labspawner.core.model.files import Listing, read_path, readable
from labspawner.hub.web.api.base import LabsAPIHandler
from labspawner.hub.web.api.operation import BYTES, PAGING, Query, operation
from labspawner.hub.web.api.responses.files import (
    FolderModel,
    UploadModel,
    folder_model,
    upload_model,
)
from labspawner.operations.storage.files import MOST_ENTRIES, Files, Reading, Writing
from labspawner.operations.storage.workspaces import Workspaces

Asked = TypeVar("Asked", bound=Fields)

_READING = (
    *PAGING,
    Query("search", "Part of a name."),
    Query("sort", "`name`, `size` or `modified`, after a `-` for the reverse."),
    Query("archive", "`true`: a folder's files as a .tar.gz, in place of its listing."),
)
_WRITING = (
    Query("overwrite", "`true`: replace a file that is there."),
    Query("size", "The whole file's bytes, if it comes in several pieces.", "integer"),
    Query("offset", "Where this piece begins.", "integer"),
    Query("upload", "The id that the first piece was answered with."),
)
_SILENCE_SECONDS = 120
# A refused body up to this size is read to its end, since few clients hear an earlier answer.
_MOST_DRAINED = 64 * 2**20


class _Sender(LabsAPIHandler):
    async def send(
        self, reading: AbstractAsyncContextManager[Listing | Download], name: str
    ) -> Listing | None:
        """Send what is read as an attachment, unless it is a listing."""
        has_begun = False
        try:
            async with reading as found:
                if isinstance(found, Listing):
                    return found
                self._describe(found, name)
                async for chunk in found.chunks:
                    has_begun = True
                    self.write(chunk)
                    await self.flush()
                    # Neither end waits while both keep up, and nor would the loop get a turn.
                    await asyncio.sleep(0)
        except StreamClosedError:
            pass
        except Refusal:
            if not has_begun:
                raise
            # Ending the answer properly would pass a part off as the whole.
            self.request.connection.close()
        return None

    def compute_etag(self) -> None:
        """Give no ETag, since Tornado's would be of the last chunk alone."""

    def _describe(self, download: Download, name: str) -> None:
        """Whatever a file holds, no browser may show it as a page of the hub's."""
        if download.size is None:
            name += ".tar.gz"
            self.set_header("Content-Type", "application/gzip")
        else:
            self.set_header("Content-Type", BYTES)
            self.set_header("Content-Length", download.size)
        plain = re.sub(r"[^\w. -]", "_", readable(name), flags=re.ASCII)
        exact = "" if plain == name else f"; filename*=UTF-8''{quote(readable(name), safe='')}"
        self.set_header("Content-Disposition", f'attachment; filename="{plain}"{exact}')
        self.set_header("X-Content-Type-Options", "nosniff")
        self.set_header("Content-Security-Policy", "sandbox; default-src 'none'")
        self.set_header("Cache-Control", "no-store")


class ArchiveHandler(_Sender):
    @operation("A workspace's files", media="application/gzip")
    async def get(self, lab: str, name: str) -> None:
        self.use(Workspaces).find(self.caller, lab, name)
        files = self.use(Files)
        opened = files.open(self.caller, lab, name, may_open_own=self.may_open_files)
        await self.send(files.download_workspace(opened), name)


@stream_request_body
class FileHandler(_Sender):
    """Tornado calls `prepare`, `data_received` and then `put`. One task spans the three."""

    _storing: asyncio.Task[UploadModel] | None = None

    @operation("A folder's listing or archive, or a file's bytes", query=_READING, media=BYTES)
    async def get(self, lab: str, name: str, given: str | None) -> FolderModel | None:
        files = self.use(Files)
        opened = files.open(self.caller, lab, name, may_open_own=self.may_open_files)
        path, asked = read_path(given), self._asked(Reading)
        listing = await self.send(files.read(opened, path, asked), (opened.volume.label, *path)[-1])
        end = asked.offset + min(asked.limit, MOST_ENTRIES)
        return folder_model(listing, path, end) if listing else None

    @operation("Upload a file, or a piece of one", query=_WRITING, body=BYTES, status=201)
    async def put(self, _lab: str, _name: str, _given: str | None) -> UploadModel:
        assert self._storing is not None
        await self.data_received(b"")
        return await self._storing

    async def prepare(self) -> None:
        if self.request.method != "PUT":
            await super().prepare()
            return
        self._chunks: asyncio.Queue[bytes] = asyncio.Queue(1)
        self._is_wanted = asyncio.Event()
        self._storing = asyncio.create_task(self._store())
        self._storing.add_done_callback(self._stop_taking)
        await self._is_wanted.wait()
        is_short = self._length is not None and self._length <= _MOST_DRAINED
        if self._storing.done() and ("Expect" in self.request.headers or not is_short):
            self._storing.result()
        self.request.connection.set_max_body_size(2**60)

    async def data_received(self, chunk: bytes) -> None:
        """An empty chunk ends the body."""
        if self._storing and not self._storing.done():
            await self._chunks.put(chunk)

    def write_error(self, status_code: int, **kwargs: Any) -> None:
        # Tornado hangs up if the body is unread, and the proxy must not count on the connection.
        self.set_header("Connection", "close")
        super().write_error(status_code, **kwargs)

    def on_connection_close(self) -> None:
        super().on_connection_close()
        if self._storing:
            self._storing.cancel()

    @property
    def _length(self) -> int | None:
        given = self.request.headers.get("Content-Length", "")
        return int(given) if given.isdecimal() and len(given) < 19 else None

    async def _store(self) -> UploadModel:
        await super().prepare()
        files, (lab, name, given) = self.use(Files), self.path_args
        opened = files.open(self.caller, lab, name, may_open_own=self.may_open_files)
        path, asked = read_path(given), self._asked(Writing)
        received = await files.write(opened, path, asked, self._length, self._body())
        return upload_model(received, path)

    async def _body(self) -> AsyncIterator[bytes]:
        self._is_wanted.set()
        while True:
            async with asyncio.timeout(_SILENCE_SECONDS):
                chunk = await self._chunks.get()
            if not chunk:
                return
            yield chunk

    def _stop_taking(self, task: asyncio.Task[UploadModel]) -> None:
        # If the client has gone, nobody else will look at it.
        if not task.cancelled():
            task.exception()
        self._is_wanted.set()
        if self._chunks.full():
            self._chunks.get_nowait()

    def _asked(self, kind: type[Asked]) -> Asked:
        given = self.request.query_arguments.keys() & kind.model_fields.keys()
        return read(kind, {key: self.get_query_argument(key) for key in given})
