"""Copying a home into a workspace. No pod can mount both, so the hub passes the bytes along."""

import asyncio
import json
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from urllib.parse import urlsplit

import aiohttp

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.client.api import Json
from labspawner.cluster.transfer.helper_pods import PATIENCE, Helper
from labspawner.core.base.refusals import DISK_FULL, Failure, Kind, Problem
from labspawner.core.base.resources import MIB, Resource
from labspawner.core.base.text import _
from labspawner.core.model.holdings import Volume

_SCRIPT = "copy_agent.py"


async def copy_home(
    cache: ClusterCache,
    lab: str,
    home: tuple[Volume, str],
    workspace: Volume,
    basics: Json,
    on_progress: Callable[[int], None],
) -> Json:
    """Copy `home`, a claim and a folder in it, and return the receiving end's counts."""
    claim, folder = home
    theirs = replace(claim, user=workspace.user)
    writer = Helper(cache, Kind.COPY.value, _SCRIPT, workspace, basics, is_writable=True)
    reader = Helper(cache, Kind.COPY.value, _SCRIPT, theirs, basics, folder=folder)
    async with (
        writer.running(cache.site.labels(lab)) as destination,
        # With a notebook's labels, by which the chart's network policies let the hub reach it.
        reader.running(cache.namespace_settings.notebook_labels) as origin,
        aiohttp.request(
            "GET", origin, headers=reader.headers, timeout=PATIENCE, raise_for_status=True
        ) as sent,
    ):
        total = int(sent.headers["X-Bytes"])
        done = 0
        address = urlsplit(destination)
        if total > workspace.size:
            text = _(
                "The home holds {size}, which is more than the workspace. Grow that, and copy "
                "again.",
                size=Resource.DISK.in_words(-(-total // MIB) * MIB),
            )
            raise Failure(Problem(DISK_FULL, text))
        # A bare stream, since its length is unknown and Python's own server reads no chunks.
        answer, out = await asyncio.open_connection(address.hostname, address.port)
        with closing(out):
            out.write(f"POST / HTTP/1.0\r\nAuthorization: {writer.token}\r\n\r\n".encode())
            async for chunk in sent.content.iter_any():
                out.write(chunk)
                await asyncio.wait_for(out.drain(), PATIENCE.sock_read)
                done += len(chunk)
                on_progress(min(99, 100 * done // max(total, 1)))
            out.write_eof()
            account: Json = json.loads(
                await asyncio.wait_for(answer.readline(), PATIENCE.sock_read)
            )
    if account.get("is_full"):
        raise Failure(Problem(DISK_FULL, _("The workspace is full. Grow it, and copy again.")))
    return account
