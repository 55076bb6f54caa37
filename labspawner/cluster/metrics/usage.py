"""Asks metrics-server and Prometheus now and then, so that no page ever waits for them."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import replace
from datetime import datetime
from statistics import fmean

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.client import labelling
from labspawner.cluster.client.api import POD_METRICS, Json, KubeError
from labspawner.cluster.client.pacing import yielding
from labspawner.cluster.client.quantities import millicores, whole
from labspawner.cluster.gpus.resources import vendor_of
from labspawner.cluster.metrics import prometheus
from labspawner.cluster.metrics.prometheus import Prometheus, PrometheusError, Series
from labspawner.core.model.cards import Vendor
from labspawner.core.model.events import Clock
from labspawner.core.model.holdings import Workload
from labspawner.core.model.usage import NOTABLY_IDLE, UNKNOWN, Usage

_LOAD = prometheus.HAMI_LOAD | prometheus.DCGM_LOAD


class UsageMonitor:
    def __init__(self, cache: ClusterCache, url: str, seconds: float, clock: Clock) -> None:
        self.troubles: dict[str, str | None] = {}
        """For each source that has been asked, why it gave nothing, or None."""
        self.version = 0
        """Changes with each reading."""
        self._cache = cache
        self._prometheus = Prometheus(url) if url else None
        self._seconds = seconds
        self._clock = clock
        self._of_containers: dict[str, Usage] = {}
        self._of_cards: dict[str, Usage] = {}
        self._last_busy: dict[str, datetime] = {}

    def of(self, workload: Workload) -> Usage:
        containers = self._of_containers.get(workload.id, UNKNOWN)
        cards = self._of_cards.get(workload.id, UNKNOWN)
        return replace(cards, cpu=containers.cpu, memory=containers.memory)

    async def run(self) -> None:
        polls = [self._poll("metrics_server", self._read_containers, self._of_containers.clear)]
        if self._prometheus:
            polls.append(self._poll("prometheus", self._read_cards, self._forget_cards))
        await asyncio.gather(*polls)

    async def _poll(
        self, source: str, read: Callable[[], Awaitable[str | None]], forget: Callable[[], None]
    ) -> None:
        while True:
            await self._cache.until_known()
            try:
                trouble = await read()
            except Exception as error:
                forget()
                trouble = (
                    str(error) if isinstance(error, KubeError | PrometheusError) else repr(error)
                )
            if trouble and trouble != self.troubles.get(source):
                self._cache.log.info("Real use is unknown, as far as %s goes: %s", source, trouble)
            if trouble is None or trouble != self.troubles.get(source):
                self.version += 1
            self.troubles[source] = trouble
            await asyncio.sleep(self._seconds)

    async def _read_containers(self) -> None:
        selector = f"{labelling.HUB}={self._cache.site.namespace}"
        answer = await self._cache.api.get(POD_METRICS.path(), labelSelector=selector)
        measured = {}
        async for item in yielding(answer["items"]):
            key = f"{item['metadata']['namespace']}/{item['metadata']['name']}"
            used = [container["usage"] for container in item.get("containers") or ()]
            if used and (pod := self._cache.pods.get(key)):
                measured[pod["metadata"]["uid"]] = Usage(
                    sum(millicores(each["cpu"]) for each in used),
                    sum(whole(each["memory"]) for each in used),
                )
        self._of_containers.clear()
        self._of_containers |= measured

    async def _read_cards(self) -> str | None:
        assert self._prometheus is not None
        found = await self._prometheus.now()
        now = self._clock()
        loads = {name for series in found.values() for name in series if name in _LOAD}
        busy = await self._prometheus.busy_within(loads, 2 * self._seconds + 1)
        measured, last_busy = {}, {}
        async for key, series in yielding(found.items()):
            pod = self._cache.pods.get(key)
            workload = pod and self._cache.ledger.workload(pod["metadata"]["uid"])
            if not (pod and workload and workload.needs.gpu):
                continue
            vram, load = _first(series, self._vram_metrics(workload)), _first(series, _LOAD)
            usage = Usage(vram=round(sum(vram.values.values())) if vram else None)
            if load:
                is_busy = key in busy or max(load.values.values()) >= prometheus.BUSY_PERCENT
                since = now if is_busy else await self._idle_since(pod, load, now)
                last_busy[workload.id] = since
                percent = round(fmean(load.values.values()))
                usage = replace(usage, gpu_percent=percent, idle_since=None if is_busy else since)
            measured[workload.id] = usage
        self._of_cards, self._last_busy = measured, last_busy
        if measured or not any(
            self._should_be_reported(each, now) for each in self._cache.ledger.all_workloads
        ):
            return None
        return "no series of DCGM or HAMi names any of the running GPU notebooks"

    def _should_be_reported(self, workload: Workload, now: datetime) -> bool:
        ask = workload.needs.gpu
        started = workload.started
        is_nvidia = ask is not None and vendor_of(ask.resource or "") is Vendor.NVIDIA
        is_ours = is_nvidia and workload.pod_key in self._cache.pods
        return is_ours and started is not None and now - started > NOTABLY_IDLE

    async def _idle_since(self, pod: Json, load: Series, now: datetime) -> datetime:
        """When a pod's GPU was last busy. Prometheus' record is searched once for each pod."""
        assert self._prometheus is not None
        if known := self._last_busy.get(pod["metadata"]["uid"]):
            return known
        started = labelling.read_time(pod["status"].get("startTime")) or now
        if now - started < NOTABLY_IDLE:
            return now
        return await self._prometheus.idle_since(load, started, now)

    def _vram_metrics(self, workload: Workload) -> Iterable[str]:
        """The metrics that give this pod's VRAM. DCGM's is the whole card's, so not if shared."""
        assignment = workload.assignment
        node = assignment and self._cache.ledger.nodes.get(assignment.node)
        cards = (
            [card for card in node.cards if card.id in dict(assignment.cards)]
            if assignment and node
            else []
        )
        is_alone = cards and not any(card.kind.divisible or card.part_of for card in cards)
        return prometheus.DCGM_VRAM if is_alone else prometheus.HAMI_VRAM

    def _forget_cards(self) -> None:
        self._of_cards, self._last_busy = {}, {}


def _first(series: Mapping[str, Series], names: Iterable[str]) -> Series | None:
    return next((series[name] for name in names if name in series), None)
