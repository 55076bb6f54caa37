"""What a running hub tells `labspawner doctor`, through a ConfigMap that the manifests make."""

import asyncio
import json
from collections.abc import Callable

from labspawner.cluster.client.api import CONFIG_MAPS, Json, KubeApi, KubeError
from labspawner.cluster.client.labelling import Site

NAME = "labspawner-report"
VERSION = 1
_KEY = "report.json"
_POLL_SECONDS = 1
_RETRY_SECONDS = 30


async def keep_published(api: KubeApi, site: Site, report: Callable[[], Json]) -> None:
    written = None
    while True:
        text = json.dumps({"version": VERSION, **report()}, sort_keys=True)
        try:
            if text != written:
                await api.patch(CONFIG_MAPS.path(site.namespace, NAME), {"data": {_KEY: text}})
            written = text
        except KubeError:
            # The doctor says that there is no report, and the hub needs none.
            await asyncio.sleep(_RETRY_SECONDS)
        await asyncio.sleep(_POLL_SECONDS)


async def read_report(api: KubeApi, namespace: str) -> Json | None:
    found = await api.find(CONFIG_MAPS.path(namespace, NAME))
    text = found and found.get("data", {}).get(_KEY)
    report: Json | None = json.loads(text) if text else None
    return report
