"""The Kubernetes Lease by which one hub process acts at a time, as when two overlap."""

import asyncio
import logging
import os
import socket
from contextlib import suppress
from datetime import datetime, timedelta

from labspawner.cluster.client.api import LEASES, Json, KubeApi, KubeError
from labspawner.cluster.install.manifests import LEASE_NAME
from labspawner.core.model.events import Clock

DURATION = timedelta(seconds=15)
# It stops acting well before another hub could take over.
_ACTS_FOR = timedelta(seconds=10)
_RENEW_SECONDS = 3
_RETRY_SECONDS = 0.5
_RELEASE_SECONDS = 2


class Lease:
    """As in client-go, a holder has lapsed when its record is seen unchanged for the duration.

    So the hubs' clocks need not agree.
    """

    def __init__(self, api: KubeApi, namespace: str, clock: Clock, log: logging.Logger) -> None:
        self.identity = f"{socket.gethostname()}_{os.getpid()}"
        self.is_anothers = False
        """Whether another hub had it when it was last read."""
        self.is_failing = False
        """Whether errors have kept it from being read or written for as long as a renewal lasts."""
        self._api = api
        self._namespace = namespace
        self._path = LEASES.path(namespace, LEASE_NAME)
        self._clock = clock
        self._log = log
        self._renewed: datetime | None = None
        self._taken = asyncio.Event()
        self._seen: tuple[str, datetime] | None = None
        self._is_forbidden = False
        self._errors_since: datetime | None = None

    @property
    def is_held(self) -> bool:
        return self._renewed is not None and self._clock() - self._renewed < _ACTS_FOR

    async def until_held(self) -> None:
        while not self.is_held:
            self._taken.clear()
            await self._taken.wait()

    async def run(self) -> None:
        while True:
            is_renewed = await self.renew()
            await asyncio.sleep(_RENEW_SECONDS if is_renewed else _RETRY_SECONDS)

    async def renew(self) -> bool:
        """Take or keep the Lease. False if another hub has it, or nothing could be written."""
        now = self._clock()
        try:
            found = await self._api.find(self._path)
            self.is_anothers = found is not None and not self._is_free(found, now)
            if self.is_anothers:
                self._renewed = None
                self._errors_since, self.is_failing = None, False
                return False
            await self._write(found, self.identity, now)
        except KubeError as error:
            if error.status != 403:
                self._note_error(error, now)
                return False
            # With an earlier release's manifests, acting is better than doing nothing.
            if not self._is_forbidden:
                self._log.warning("Apply the manifests again. The hub may not use its Lease.")
            self._is_forbidden, self.is_anothers = True, False
        self._renewed = now
        self._errors_since, self.is_failing = None, False
        self._taken.set()
        return True

    async def release(self) -> None:
        """Let the next hub act at once. If this cannot be written soon, the Lease lapses."""
        self._renewed = None
        with suppress(KubeError, TimeoutError):
            async with asyncio.timeout(_RELEASE_SECONDS):
                found = await self._api.find(self._path)
                if found and found["spec"].get("holderIdentity") == self.identity:
                    await self._write(found, None, self._clock())

    def _note_error(self, error: KubeError, now: datetime) -> None:
        self._errors_since = self._errors_since or now
        if not self.is_failing and now - self._errors_since >= _ACTS_FOR:
            self.is_failing = True
            self._log.warning("The controllers wait, since the hub cannot use its Lease: %s", error)

    def _is_free(self, found: Json, now: datetime) -> bool:
        holder, version = found["spec"].get("holderIdentity"), found["metadata"]["resourceVersion"]
        if self._seen is None or self._seen[0] != version:
            self._seen = version, now
        has_lapsed = now - self._seen[1] >= DURATION
        return holder in (None, "", self.identity) or has_lapsed or _has_exited(holder)

    async def _write(self, found: Json | None, holder: str | None, now: datetime) -> None:
        spec = {
            "holderIdentity": holder,
            "leaseDurationSeconds": int(DURATION.total_seconds()),
            "renewTime": f"{now:%Y-%m-%dT%H:%M:%S.%fZ}",
        }
        if found is None:
            lease = {"metadata": {"name": LEASE_NAME}, "spec": spec}
            await self._api.create(LEASES.path(self._namespace), lease)
        else:
            version = {"resourceVersion": found["metadata"]["resourceVersion"]}
            await self._api.patch(self._path, {"metadata": version, "spec": spec})


def _has_exited(holder: str) -> bool:
    """Whether the holder was a process of this host that is gone, as after a crash of the hub."""
    host, _separator, pid = holder.rpartition("_")
    if host != socket.gethostname() or not pid.isdecimal():
        return False
    try:
        os.kill(int(pid), 0)
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False
