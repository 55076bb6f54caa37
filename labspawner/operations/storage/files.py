"""Browsing, downloading and uploading a volume's files without a notebook."""

from collections.abc import AsyncIterable, AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from secrets import token_hex
from typing import Annotated, Literal

import aiohttp
from pydantic import Field

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.client.api import KubeError
from labspawner.cluster.client.locks import KeyedLocks
from labspawner.cluster.transfer.file_calls import Download, FileCalls
from labspawner.cluster.transfer.file_servers import FileServers, Key
from labspawner.core.admission.files import why_not_read, why_not_write
from labspawner.core.base.fields import Fields, ShortText
from labspawner.core.base.refusals import Code, Failure, Kind, invalid, refuse
from labspawner.core.base.text import _, quoted
from labspawner.core.model.events import Action, Events
from labspawner.core.model.files import Entry, Listing, readable
from labspawner.core.model.holdings import Volume
from labspawner.core.model.labs import Lab, Person
from labspawner.operations.access import LabAccess, lacks_access_scope
from labspawner.operations.servers import Servers
from labspawner.operations.storage.workspaces import Workspaces

MOST_ENTRIES = 1000

_Count = Annotated[int, Field(ge=0, le=2**60, strict=False)]
_Flag = Annotated[bool, Field(strict=False)]


class Reading(Fields):
    """Which part of a folder to list, or that it is to be packed."""

    offset: _Count = 0
    limit: _Count = MOST_ENTRIES
    search: ShortText = ""
    sort: Literal["name", "-name", "size", "-size", "modified", "-modified"] = "name"
    archive: _Flag = False


class Writing(Fields):
    """With a `size`, the body is the piece at `offset` of a file that comes in several."""

    overwrite: _Flag = False
    size: _Count | None = None
    offset: _Count = 0
    upload: ShortText | None = None


@dataclass(frozen=True)
class Opened:
    """A volume whose files this person may read."""

    lab: Lab
    volume: Volume
    person: Person


@dataclass(frozen=True)
class Received:
    """How far an upload is. It has its `entry` once it is whole."""

    upload: str
    count: int
    entry: Entry | None


@dataclass(frozen=True)
class Files:
    cache: ClusterCache
    access: LabAccess
    workspaces: Workspaces
    file_servers: FileServers
    locks: KeyedLocks
    servers: Servers
    events: Events

    def open(self, caller: Person, lab_name: str, name: str, *, may_open_own: bool) -> Opened:
        """`may_open_own` is whether the caller's token could open their notebooks."""
        own = (each for each in self.workspaces.of(caller) if each[0].name == lab_name)
        lab = next((lab for lab, each in own if each.name == name), None)
        lab = lab or self.access.lab(caller, lab_name)
        if not (volume := lab.id and self.cache.ledger.volume(lab.namespace, name)):
            text = _("Lab {lab} has no volume named {name}.", lab=lab.name, name=quoted(name))
            raise refuse(Code.NOT_FOUND, text)
        if why := why_not_read(lab, caller, volume):
            raise refuse(Code.NOT_ALLOWED, why)
        if volume.kind is Kind.WORKSPACE and not may_open_own:
            raise lacks_access_scope()
        return Opened(lab, volume, caller)

    @asynccontextmanager
    async def read(
        self, opened: Opened, path: tuple[str, ...], asked: Reading, *, only_lists: bool = False
    ) -> AsyncIterator[Listing | Download]:
        """A folder's listing or archive, or a file's bytes, which `only_lists` leaves out."""
        volume = opened.volume
        if self._is_unmade(volume) and not asked.archive:
            if path:
                name = quoted(readable("/".join(path)))
                text = _("{volume} has nothing at {name}.", volume=volume.label, name=name)
                raise refuse(Code.NOT_FOUND, text)
            yield Listing([], 0, 0, volume.size)
            return
        query = asked.model_dump(exclude={"archive"}) | {"limit": min(asked.limit, MOST_ENTRIES)}
        if asked.archive:
            query["archive"] = path[-1] if path else volume.label
        if only_lists:
            query["listing"] = 1
        is_transfer = bool(path or asked.archive) and not only_lists
        async with (
            self._calls(opened, path, is_transfer=is_transfer) as calls,
            calls.read(**query) as found,
        ):
            if asked.archive and not path:
                self._note_download(opened)
            yield found

    @asynccontextmanager
    async def download_workspace(self, opened: Opened) -> AsyncIterator[Listing | Download]:
        """A whole workspace, one at a time for each person, by a pod that goes afterwards."""
        turn = ("", "download", opened.volume.user or "")
        if self.locks.is_held(*turn):
            raise refuse(Code.HUB_BUSY, _("You have another download under way. Let it finish."))
        async with (
            self.locks.held(*turn),
            self._calls(opened, (), is_transfer=True, keep=False) as calls,
            calls.read(archive=opened.volume.label) as found,
        ):
            self._note_download(opened)
            yield found

    async def write(
        self,
        opened: Opened,
        path: tuple[str, ...],
        asked: Writing,
        length: int | None,
        chunks: AsyncIterable[bytes],
    ) -> Received:
        """Store a file or a piece of one. No chunk is asked for before all has been checked."""
        if why := why_not_write(opened.lab, opened.person, opened.volume):
            raise refuse(Code.NOT_ALLOWED, why)
        if not path:
            raise invalid("path", _("It is required."))
        if asked.offset and not (asked.upload and asked.size):
            raise invalid("offset", _("A later piece needs its upload's id and size."))
        query: dict[str, str | int] = {"overwrite": 1} if asked.overwrite else {}
        upload = (asked.upload or "") if asked.offset else token_hex(8)
        async with self._calls(opened, path, is_transfer=True, is_writable=True) as calls:
            if not asked.offset:
                await calls.check_upload(**query, size=asked.size or length or 0)
            if asked.size is not None:
                query["size"] = asked.size
            calls.server.paused.pop(upload, None)
            count, entry = await calls.write(chunks, **query, upload=upload, offset=asked.offset)
            if entry is None:
                calls.server.expect_another_piece(upload)
        return Received(upload, count, entry)

    def _is_unmade(self, volume: Volume) -> bool:
        """Whether no pod has had it yet. A look inside would tie it to whichever node that got."""
        storage_class = self.cache.snapshot().storage_classes.get(volume.storage_class or "")
        return bool(storage_class and storage_class.binds_late and not volume.backing)

    def _note_download(self, opened: Opened) -> None:
        volume, actor = opened.volume, opened.person.name
        if volume.kind is Kind.WORKSPACE:
            details = {"name": volume.label, "user": volume.user}
            self.events.publish(Action.WORKSPACE_DOWNLOADED, actor, opened.lab.name, **details)

    @asynccontextmanager
    async def _calls(
        self,
        opened: Opened,
        path: tuple[str, ...],
        *,
        is_transfer: bool,
        is_writable: bool = False,
        keep: bool = True,
    ) -> AsyncIterator[FileCalls]:
        lab, volume, user = opened.lab, opened.volume, opened.person.name or ""
        key = Key(volume.namespace, volume.claim, user, is_writable)
        basics = partial(self.servers.file_server_basics, user, lab.namespace, volume.kind)
        try:
            async with self.file_servers.use(
                key, lab.name, volume, basics, is_transfer=is_transfer, keep=keep
            ) as server:
                yield FileCalls(server, volume, path)
        except (Failure, KubeError, TimeoutError, aiohttp.ClientError) as error:
            # Only the kind of error: its text can repeat the pod's token.
            cause = error.problem.code if isinstance(error, Failure) else type(error).__name__
            self.cache.log.warning("Cannot reach %s of lab %s: %s", volume.name, lab.name, cause)
            text = _("The files could not be reached. Try again, or tell an administrator.")
            raise refuse(Code.CLUSTER_UNREACHABLE, text) from None
