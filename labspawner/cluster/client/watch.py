"""List, then watch, for ever."""

import asyncio
import logging
import random
from collections.abc import Callable
from typing import NamedTuple

from labspawner.cluster.client.api import Json, KubeApi, KubeError
from labspawner.cluster.client.backoff import pauses

# Small pages keep each stall of the event loop short.
_PAGE_SIZE = 100
_EXPIRED = 410
_ABSENT = (403, 404)
_ABSENT_SECONDS = 60


class Ref(NamedTuple):
    namespace: str
    name: str
    uid: str

    @classmethod
    def of(cls, item: Json) -> "Ref":
        metadata = item["metadata"]
        return cls(metadata.get("namespace", ""), metadata["name"], metadata["uid"])


class Watch:
    """Reports every object that appears, changes or goes, across any outage.

    A silent API server is noticed when a watch fails to end on time, so within `seconds`
    and a margin. If it `is_optional`, an API that the cluster lacks or denies has no objects.
    """

    def __init__(
        self,
        api: KubeApi,
        path: str,
        on_put: Callable[[Json], None],
        on_gone: Callable[[Ref], None],
        log: logging.Logger,
        *,
        selector: str = "",
        fields: str = "",
        seconds: int = 240,
        is_optional: bool = False,
        on_health: Callable[[], None] = lambda: None,
    ) -> None:
        self.path = path
        self.fresh = False
        self.has_synced = False
        self._api = api
        self._on_put = on_put
        self._on_gone = on_gone
        self._on_health = on_health
        self._log = log
        self._query = {"labelSelector": selector, "fieldSelector": fields}
        self._seconds = seconds
        self._is_optional = is_optional
        self._seen: dict[tuple[str, str], tuple[Ref, str]] = {}
        self._version: str | None = None
        self._complaint: str | None = None

    async def run(self) -> None:
        waits = pauses(0.1)
        while True:
            try:
                if self._version is None:
                    await self._list()
                await self._follow()
                waits = pauses(0.1)
            except Exception as error:
                self._version = None
                status = error.status if isinstance(error, KubeError) else None
                # Objects that were seen do not go because a right was taken away.
                if self._is_optional and status in _ABSENT and not (self._seen and status == 403):
                    await self._do_without(error)
                    continue
                if status != _EXPIRED:
                    self._report(error)
                await asyncio.sleep(next(waits))

    async def _do_without(self, error: Exception) -> None:
        if not self.has_synced:
            self._log.info("Doing without %s: %s", self.path, error)
        for key in list(self._seen):
            self._remove(key)
        self._report(None)
        await asyncio.sleep(_ABSENT_SECONDS)

    async def _list(self) -> None:
        missing = set(self._seen)
        cursor = ""
        while True:
            query = {**self._query, "continue": cursor}
            page = await self._api.get(self.path, limit=_PAGE_SIZE, **query)
            for item in page["items"]:
                missing.discard(Ref.of(item)[:2])
                self._put(item)
            if not (cursor := page["metadata"].get("continue")):
                break
        for key in missing:
            self._remove(key)
        self._version = page["metadata"]["resourceVersion"]

    async def _follow(self) -> None:
        assert self._version is not None
        seconds = random.randint(self._seconds * 3 // 4, self._seconds)
        events = self._api.watch(self.path, seconds, resourceVersion=self._version, **self._query)
        async for event in events:
            match event["type"]:
                case "OPENED":
                    self._report(None)
                    continue
                case "ERROR":
                    raise KubeError.from_status(event["object"])
                case "DELETED":
                    self._remove(Ref.of(event["object"])[:2])
                case "ADDED" | "MODIFIED":
                    self._put(event["object"])
            self._version = event["object"]["metadata"]["resourceVersion"]
            # Buffered lines arrive without a pause, and a burst must not hold up requests.
            await asyncio.sleep(0)

    def _put(self, item: Json) -> None:
        ref = Ref.of(item)
        version = item["metadata"]["resourceVersion"]
        if earlier := self._seen.get(ref[:2]):
            if earlier == (ref, version):
                return
            if earlier[0] != ref:
                self._remove(ref[:2])
        self._seen[ref[:2]] = ref, version
        item["metadata"].pop("managedFields", None)
        try:
            self._on_put(item)
        except Exception:
            # One object that we cannot read must not blind us to the rest.
            self._log.exception("Could not read %s/%s of %s", ref.namespace, ref.name, self.path)

    def _remove(self, key: tuple[str, str]) -> None:
        if earlier := self._seen.pop(key, None):
            self._on_gone(earlier[0])

    def _report(self, error: Exception | None) -> None:
        complaint = None if error is None else str(error)
        if complaint != self._complaint:
            if error is None:
                self._log.info("Watching %s again", self.path)
            else:
                self._log.warning("Cannot watch %s, retrying: %s%s", self.path, error, _hint(error))
        self._complaint = complaint
        if self.fresh != (error is None):
            self.fresh = error is None
            self.has_synced |= self.fresh
            self._on_health()


class Tail(Watch):
    """Reports only what appears or changes from now on, and remembers nothing."""

    beginnings = 0
    """How many times the watch has begun afresh. Before each, something may have been missed."""

    async def _list(self) -> None:
        page = await self._api.get(self.path, limit=1)
        self._version = page["metadata"]["resourceVersion"]
        self.beginnings += 1

    def _put(self, item: Json) -> None:
        self._on_put(item)


def _hint(error: Exception) -> str:
    if isinstance(error, KubeError) and error.status in (403, 404):
        return ". Apply the output of `labspawner manifests` for this hub's namespace."
    return ""
