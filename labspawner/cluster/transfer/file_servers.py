"""The helper pods that serve volumes' files: started on demand, and kept for a minute after use.

One that is only kept, or only lists, is in nobody's way: its volume does not count as mounted, and
a launch or a deletion removes it. While it moves a file, it holds the volume as a notebook would.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.client import labelling
from labspawner.cluster.client.api import Json
from labspawner.cluster.client.locks import KeyedLocks
from labspawner.cluster.pods.removal import launch_of, remove_idle_helpers
from labspawner.cluster.transfer.helper_pods import Helper
from labspawner.core.admission.storage import refuse_if_changing, refuse_if_mounted
from labspawner.core.base.paths import HOME
from labspawner.core.base.refusals import Code, Kind, refuse
from labspawner.core.base.text import _
from labspawner.core.model.holdings import Access, Volume
from labspawner.core.model.labs import Person

MOST_FOR_ONE_PERSON = 4
_KEPT_SECONDS = 60
_BETWEEN_PIECES_SECONDS = 15
_UPLOAD_SECONDS = 600
_PLACEMENT_SECONDS = 10

Basics = Callable[[], AbstractAsyncContextManager[Json]]


class Key(NamedTuple):
    """What tells one file server from another. Each runs as its one user."""

    namespace: str
    claim: str
    user: str
    is_writable: bool


@dataclass
class FileServer:
    url: str = ""
    helper: Helper | None = None
    task: asyncio.Task[None] = field(init=False)
    is_up: asyncio.Event = field(default_factory=asyncio.Event)
    """Set also when it has failed to start."""
    changed: asyncio.Event = field(default_factory=asyncio.Event)
    users: int = 0
    transfers: int = 0
    paused: dict[str, float] = field(default_factory=dict)
    """When each upload that waits for another piece had its last."""
    kept_until: float = 0
    is_closing: bool = False

    def expect_another_piece(self, upload: str) -> None:
        self.paused[upload] = time.monotonic()

    def had_a_piece_within(self, seconds: float) -> bool:
        return any(time.monotonic() - each < seconds for each in self.paused.values())

    @property
    def is_needed(self) -> bool:
        return bool(self.users) or self.had_a_piece_within(_UPLOAD_SECONDS)

    def close(self) -> None:
        self.is_closing = True
        self.changed.set()


class FileServers:
    def __init__(self, cache: ClusterCache) -> None:
        self._cache = cache
        self._starts = KeyedLocks()
        self._servers: dict[Key, FileServer] = {}

    @asynccontextmanager
    async def use(
        self,
        key: Key,
        lab: str,
        volume: Volume,
        basics: Basics,
        *,
        is_transfer: bool,
        keep: bool = True,
    ) -> AsyncIterator[FileServer]:
        """A running pod for the length of the block. Without `keep`, it goes after that."""
        server = await self._running(key, lab, volume, basics)
        server.users += 1
        server.transfers += is_transfer
        self._note_use(server)
        try:
            yield server
        finally:
            server.users -= 1
            server.transfers -= is_transfer
            self._note_use(server)
            if keep:
                server.kept_until = time.monotonic() + _KEPT_SECONDS
            elif not server.is_needed:
                server.close()
                await asyncio.wait([server.task])

    async def _running(self, key: Key, lab: str, volume: Volume, basics: Basics) -> FileServer:
        """Waits for the pod, which goes on starting if the caller gives up."""
        while True:
            await self._until_placed(volume)
            # One that can write also reads.
            writing = key._replace(is_writable=True)
            key = writing if writing in self._servers else key
            server = self._servers.get(key) or self._start(key, lab, volume, basics)
            await server.is_up.wait()
            if server.is_closing or server.task.done() or not self._is_there(server):
                server.close()
                await asyncio.wait([server.task])
                if self._servers.get(key) is server:
                    del self._servers[key]
                if not server.url:
                    server.task.result()
            elif self._is_placed(volume):
                return server

    async def _until_placed(self, volume: Volume) -> None:
        """Wait until it is known on which node a single-node volume is in use."""
        deadline = time.monotonic() + _PLACEMENT_SECONDS
        while not self._is_placed(volume):
            if time.monotonic() > deadline:
                text = _(
                    "A notebook or job that mounts {volume} is starting. Try again in a moment.",
                    volume=volume.label,
                )
                raise refuse(Code.VOLUME_BUSY, text)
            await asyncio.sleep(0.2)

    def _is_placed(self, volume: Volume) -> bool:
        snapshot = self._cache.snapshot()
        now = snapshot.ledger.claim(volume.namespace, volume.claim)
        if now is None or now.deletion or now.uid != volume.uid:
            raise refuse(Code.NOT_FOUND, _("It no longer exists."))
        refuse_if_changing(snapshot, now)
        have_nodes = [each.scheduled for each in snapshot.mounted_by(volume)]
        return volume.access is Access.MANY_NODES or not have_nodes or any(have_nodes)

    def _is_there(self, server: FileServer) -> bool:
        helper = server.helper
        pod = self._cache.pods.get(helper.pod_key) if helper else None
        if helper is None or pod is None or launch_of(pod) != helper.launch:
            return False
        is_running = pod["status"].get("phase") == "Running" and not labelling.is_deleting(pod)
        return is_running and helper.launch in self._cache.followed

    def _start(self, key: Key, lab: str, volume: Volume, basics: Basics) -> FileServer:
        if volume.access is Access.ONE_POD:
            refuse_if_mounted(self._cache.snapshot(), volume, Person(key.user))
        # No budget is charged for them, so their number is what limits them.
        theirs = [
            server
            for other, server in self._servers.items()
            if other.user == key.user and not (server.is_closing or server.task.done())
        ]
        if len(theirs) >= MOST_FOR_ONE_PERSON:
            unused = [each for each in theirs if each.url and not each.is_needed]
            if not unused:
                text = _("You are using too many volumes' files at once. Let a transfer finish.")
                raise refuse(Code.HUB_BUSY, text)
            min(unused, key=lambda each: each.kept_until).close()
        server = self._servers[key] = FileServer()
        server.task = asyncio.create_task(self._run(key, server, lab, volume, basics))
        server.task.add_done_callback(lambda task: self._ended(key, server))
        return server

    async def _run(
        self, key: Key, server: FileServer, lab: str, volume: Volume, basics: Basics
    ) -> None:
        cache = self._cache
        async with basics() as spec, AsyncExitStack() as running:
            helper = server.helper = Helper(
                cache,
                "download",
                "file_server.py",
                replace(volume, user=key.user),
                spec,
                is_writable=key.is_writable,
            )
            cache.ledger.idle_helpers.add(helper.launch)
            running.callback(cache.ledger.idle_helpers.discard, helper.launch)
            home = {"MOUNTED_AT": HOME} if volume.kind is Kind.WORKSPACE else {}
            # One at a time for a single-node volume, so that the next goes to the first one's node.
            is_shared = volume.access is Access.MANY_NODES
            async with self._starts.held(*(map(str, key) if is_shared else key[:2])):
                if volume.access is Access.ONE_POD:
                    await remove_idle_helpers(cache, [volume])
                pod = helper.running(cache.site.labels(lab), **home)
                server.url = await running.enter_async_context(pod)
            server.kept_until = time.monotonic() + _KEPT_SECONDS
            server.is_up.set()
            await self._until_unused(server)

    async def _until_unused(self, server: FileServer) -> None:
        while not server.is_closing and (server.is_needed or time.monotonic() < server.kept_until):
            server.changed.clear()
            with suppress(TimeoutError):
                await asyncio.wait_for(server.changed.wait(), _BETWEEN_PIECES_SECONDS)
            self._note_use(server)
        server.close()

    def _note_use(self, server: FileServer) -> None:
        if server.helper and not server.task.done():
            idle = self._cache.ledger.idle_helpers
            if server.transfers or server.had_a_piece_within(_BETWEEN_PIECES_SECONDS):
                idle.discard(server.helper.launch)
            else:
                idle.add(server.helper.launch)

    def _ended(self, key: Key, server: FileServer) -> None:
        """Forget it. One that failed to start stays a while, for a page's next poll to hear."""
        server.is_up.set()
        has_failed = not server.task.cancelled() and server.task.exception() and not server.url

        def forget() -> None:
            if self._servers.get(key) is server:
                del self._servers[key]

        asyncio.get_running_loop().call_later(_BETWEEN_PIECES_SECONDS if has_failed else 0, forget)
