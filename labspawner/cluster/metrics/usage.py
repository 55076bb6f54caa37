"""Asks metrics-server and Prometheus now and then, so that no page ever waits for them."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import replace
from datetime import datetime
from statistics import fmean

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.client import labelling
from labspawner.cluster.client.api import POD_METRICS, KubeError
from labspawner.cluster.client.pacing import yielding
from labspawner.cluster.client.quantities import millicores, whole
from labspawner.cluster.metrics import prometheus
from labspawner.cluster.metrics.idleness import loads_of_cards, unexplained_cards
from labspawner.cluster.metrics.prometheus import (
    Prometheus,
    PrometheusError,
    Readings,
    Series,
    first,
)
from labspawner.core.model.cards import Card, Vendor
from labspawner.core.model.events import Clock
from labspawner.core.model.holdings import Workload
from labspawner.core.model.usage import NOTABLY_IDLE, UNKNOWN, Usage

_LOAD = prometheus.HAMI_LOAD | prometheus.DCGM_LOAD


class UsageMonitor:
    def __init__(
        self, cache: ClusterCache, source: Prometheus | None, seconds: float, clock: Clock
    ) -> None:
        self.troubles: dict[str, str | None] = {}
        """For each source that has been asked, why it gave nothing, or None."""
        self.version = 0
        """Changes with each reading."""
        self.listeners: list[Callable[[], None]] = []
        """Told after each reading."""
        self._cache = cache
        self._prometheus = source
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
            for listener in self.listeners:
                listener()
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
        readings = await self._prometheus.now(2 * self._seconds + 1)
        now, unexplained = self._clock(), unexplained_cards(readings)
        measured, last_busy = {}, {}
        with_gpus = [each for each in self._cache.ledger.all_workloads if each.needs.gpu]
        async for workload in yielding(with_gpus):
            is_ours = workload.scheduled and workload.pod_key in self._cache.pods
            if not (is_ours and (reading := self._read(workload, readings, unexplained))):
                continue
            usage, at_rest = reading
            since = await self._idle_since(workload, at_rest, now) if at_rest else None
            measured[workload.id] = replace(usage, idle_since=since)
            last_busy[workload.id] = since or now
        self._of_cards, self._last_busy = measured, last_busy
        if measured or not any(
            self._should_be_reported(each, now) for each in self._cache.ledger.all_workloads
        ):
            return None
        return "no series of DCGM or HAMi names any of the running GPU notebooks"

    def _read(
        self, workload: Workload, readings: Readings, unexplained: set[str]
    ) -> tuple[Usage, list[Series]] | None:
        """Its use, and if it is idle, the series that show it. None if nothing reports on it."""
        series, cards = readings.pods.get(workload.pod_key, {}), self._cards_of(workload)
        shared = [card.id for card in cards if card.kind.divisible]
        of_cards = loads_of_cards(readings, shared)
        if not (series or of_cards):
            return None
        # DCGM's VRAM is the whole card's.
        is_alone = cards and not any(card.kind.divisible or card.part_of for card in cards)
        vram = first(series, prometheus.DCGM_VRAM if is_alone else prometheus.HAMI_VRAM)
        usage = Usage(vram=round(sum(vram.values.values())) if vram else None)
        load = first(series, _LOAD)
        percent = round(fmean(load.values.values())) if load else 0
        if load and load.peak >= prometheus.BUSY_PERCENT:
            return replace(usage, gpu_percent=percent), []
        if not unexplained.isdisjoint(shared) or (series and not load):
            return usage, []
        if not series and all(each.name in prometheus.HAMI_CARD_LOAD for each in of_cards):
            # HAMi's monitor is there, and it has never touched CUDA.
            usage = replace(usage, vram=0)
        return replace(usage, gpu_percent=percent), [*filter(None, [load]), *of_cards]

    def _should_be_reported(self, workload: Workload, now: datetime) -> bool:
        ask = workload.needs.gpu
        started = workload.started
        is_nvidia = ask is not None and self._cache.gpus.vendor_of(ask.resource) is Vendor.NVIDIA
        is_ours = is_nvidia and workload.pod_key in self._cache.pods
        return is_ours and started is not None and now - started > NOTABLY_IDLE

    async def _idle_since(
        self, workload: Workload, loads: Iterable[Series], now: datetime
    ) -> datetime:
        """When a pod's GPU was last busy. Prometheus' record is searched once for each pod."""
        assert self._prometheus is not None
        if known := self._last_busy.get(workload.id):
            return known
        pod = self._cache.pods.get(workload.pod_key, {"status": {}})
        started = labelling.read_time(pod["status"].get("startTime")) or now
        if now - started < NOTABLY_IDLE:
            return now
        return max([await self._prometheus.idle_since(each, started, now) for each in loads])

    def _cards_of(self, workload: Workload) -> list[Card]:
        assignment = workload.assignment
        node = self._cache.ledger.nodes.get(assignment.node) if assignment else None
        taken = dict(assignment.cards) if assignment else {}
        return [card for card in node.cards if card.id in taken] if node else []

    def _forget_cards(self) -> None:
        self._of_cards, self._last_busy = {}, {}
