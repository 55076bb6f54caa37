"""The hub's requests to a file server, and its errors in words."""

from collections.abc import AsyncIterable, AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from urllib.parse import urlencode

import aiohttp
from yarl import URL

from labspawner.cluster.client.api import Json
from labspawner.cluster.transfer.file_servers import FileServer
from labspawner.cluster.transfer.helper_pods import PATIENCE
from labspawner.core.base.refusals import Code, Fix, FixKind, Objection, Refusal, bad_field
from labspawner.core.base.text import Text, _, quoted
from labspawner.core.model.files import Entry, Listing, readable
from labspawner.core.model.holdings import Volume

_LATEST_SECOND = datetime(9999, 1, 1, tzinfo=UTC).timestamp()
_OVERWRITE = Fix(_("Replace it"), _("replace it"), {"overwrite": True}, FixKind.OVERWRITE)
_IS_FULL = _("{volume} has no room for {name}. Grow it, or delete some files from a notebook.")
_IS_DENIED = _("The permissions of {name} do not let you do that.")
_ERRORS: dict[str, tuple[Code, Text]] = {
    "ENOENT": (Code.NOT_FOUND, _("{volume} has nothing at {name}.")),
    "ENOTDIR": (Code.NAME_TAKEN, _("Part of {name} is a file, not a folder.")),
    "EISDIR": (Code.NAME_TAKEN, _("{name} is a folder.")),
    "EEXIST": (Code.NAME_TAKEN, _("{name} is there already. It was not overwritten.")),
    "EXDEV": (Code.NOT_ALLOWED, _("{name} is a link that leads outside {volume}.")),
    "ELOOP": (Code.NOT_FOUND, _("{name} is a link that leads to itself.")),
    "ENXIO": (Code.NOT_ALLOWED, _("{name} is neither a file nor a folder.")),
    "EACCES": (Code.NOT_ALLOWED, _IS_DENIED),
    "EPERM": (Code.NOT_ALLOWED, _IS_DENIED),
    "EROFS": (Code.NOT_ALLOWED, _IS_DENIED),
    "ENOSPC": (Code.VOLUME_FULL, _IS_FULL),
    "EDQUOT": (Code.VOLUME_FULL, _IS_FULL),
    "ESPIPE": (Code.NOT_FOUND, _("The upload of {name} was interrupted. Upload it again.")),
}


@dataclass(frozen=True)
class Download:
    """A file's bytes, or with no `size` those of a folder's archive."""

    size: int | None
    chunks: AsyncIterator[bytes]


@dataclass(frozen=True)
class FileCalls:
    server: FileServer
    volume: Volume
    path: tuple[str, ...]

    @asynccontextmanager
    async def read(self, **query: str | int) -> AsyncIterator[Listing | Download]:
        async with self._call("GET", query) as response:
            if response.headers["X-Kind"] != "json":
                yield Download(response.content_length, response.content.iter_any())
                return
            page = await response.json(content_type=None)
        yield Listing(list(map(_entry, page["items"])), page["total"], page["used"], page["free"])

    async def check_upload(self, **query: str | int) -> None:
        async with self._call("POST", query):
            pass

    async def write(
        self, chunks: AsyncIterable[bytes], **query: str | int
    ) -> tuple[int, Entry | None]:
        """Send a file or a piece. Returns the bytes received so far, and the file once whole."""
        async with self._call("POST", query, chunks) as response:
            answer = await response.json(content_type=None)
        return answer["received"], answer["entry"] and _entry(answer["entry"])

    @asynccontextmanager
    async def _call(
        self, method: str, query: Json, body: AsyncIterable[bytes] | None = None
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        assert self.server.helper is not None
        query = {**query, "path": "/".join(self.path), "capacity": self.volume.size}
        url = URL(f"{self.server.url}?{urlencode(query, errors='surrogateescape')}", encoded=True)
        headers = self.server.helper.headers
        async with aiohttp.request(
            method, url, headers=headers, data=body, timeout=PATIENCE
        ) as response:
            if response.status == 409:
                self._refuse((await response.json(content_type=None))["error"])
            response.raise_for_status()
            yield response

    def _refuse(self, error: str) -> None:
        if error in ("ENAMETOOLONG", "EINVAL", "EILSEQ"):
            raise Refusal([bad_field("path", _("This volume cannot have a file of that name."))])
        if error in _ERRORS:
            code, text = _ERRORS[error]
            values = {"volume": self.volume.label, "name": quoted(readable("/".join(self.path)))}
            fixes = [_OVERWRITE] if error == "EEXIST" else []
            raise Refusal([Objection(code, Text(text.message, values))], fixes)


def _entry(given: Json) -> Entry:
    modified = datetime.fromtimestamp(min(max(0, given["modified"]), _LATEST_SECOND), UTC)
    return Entry(given["name"], given["kind"], given["size"], modified)
