"""Reading a volume's files through a short-lived pod, since the hub cannot mount a lab's claims."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import aiohttp

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.client.api import Json
from labspawner.cluster.transfer.helper_pods import PATIENCE, Helper
from labspawner.core.model.holdings import Volume


@asynccontextmanager
async def open_archive(
    cache: ClusterCache, lab: str, volume: Volume, basics: Json
) -> AsyncIterator[AsyncIterator[bytes]]:
    """A volume's files, as the chunks of a .tar.gz."""
    helper = Helper(cache, "download", "archive_server.py", volume, basics)
    async with (
        helper.running(
            cache.site.labels(lab), {"readOnly": True}, DOWNLOAD_ROOT=volume.label
        ) as url,
        aiohttp.request(
            "GET", url, headers=helper.headers, timeout=PATIENCE, raise_for_status=True
        ) as response,
    ):
        yield response.content.iter_any()
