"""Keeps the record of what each pod in a lab holds and uses."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.client import labelling
from labspawner.cluster.client.api import EVENTS, Json, KubeError
from labspawner.cluster.metrics.usage import UsageMonitor
from labspawner.cluster.objects.pods import has_ended
from labspawner.cluster.pods.diagnosis.status import container_statuses, latest_exit
from labspawner.core.base.resources import CORE, GIB
from labspawner.core.model.events import Clock
from labspawner.core.model.holdings import Workload
from labspawner.core.model.spans import Span, totals
from labspawner.history.spans import SpanStore

LATELY = timedelta(days=7)
_GLANCE_SECONDS = 1
_BATCH = 100
_SAVE_EVERY = timedelta(minutes=1)
_HOUR = timedelta(hours=1)


@dataclass
class _Sighting:
    workload: Workload
    began: datetime
    ended: datetime | None


class Accounting:
    """A span runs between Kubernetes' own times, so an outage of the hub leaves no hole in it."""

    def __init__(
        self,
        cache: ClusterCache,
        usage: UsageMonitor,
        store: SpanStore,
        clock: Clock,
        retention: timedelta,
    ) -> None:
        self.gpu_hours: dict[str, float] = {}
        """Each person's, lately."""
        self.store = store
        self._cache = cache
        self._usage = usage
        self._clock = clock
        self._retention = retention
        self._seen: dict[str, _Sighting] = {}
        self._saved_at: datetime | None = None
        self._summed_at: datetime | None = None
        self._news: set[str] = set()
        self._saving = asyncio.Lock()
        cache.pod_listeners.append(self._see)

    async def run(self) -> None:
        complaint = None
        while True:
            await self._cache.until_known()
            try:
                await self._reconcile(self._clock())
            except Exception as error:
                if complaint != (complaint := str(getattr(error, "orig", error))):
                    self._cache.log.warning("Cannot record usage yet: %s", complaint)
            await asyncio.sleep(_GLANCE_SECONDS)

    async def save(self, namespace: str | None = None) -> None:
        """Bring the record up to now, for one lab or for all."""
        seen = self._seen.items()
        await self._save(
            [uid for uid, each in seen if namespace in (None, each.workload.namespace)]
        )

    async def _reconcile(self, now: datetime) -> None:
        for uid in self._seen.keys() - self._cache.ledger.ids:
            self._seen[uid].ended = self._seen[uid].ended or now
            self._news.add(uid)
        await self._save(list(self._news))
        if self._saved_at is None or now - self._saved_at > _SAVE_EVERY:
            await self.save()
            await self._end_unseen()
            await self.store.forget_before(now - self._retention)
            self._saved_at = now
        # Only the waitlist's order needs these.
        is_outdated = self._summed_at is None or now - self._summed_at > _SAVE_EVERY
        if is_outdated and (self._summed_at is None or self._cache.workloads.waiting):
            self.gpu_hours = await self.store.sum_up(now - LATELY, None, self._by_person)
            self._summed_at = now

    async def _save(self, uids: list[str]) -> None:
        """A few at a time, since the database's thread competes with the hub's."""
        for at in range(0, len(uids), _BATCH):
            async with self._saving:
                seen = {uid: self._seen[uid] for uid in uids[at : at + _BATCH] if uid in self._seen}
                ends = {uid: each.ended for uid, each in seen.items()}
                earlier = {span.pod: span for span in await self.store.among(seen)}
                spans = (self._span(earlier.get(uid), seen[uid], ends[uid]) for uid in seen)
                await self.store.save([span for span in spans if span])
                for uid, ended in ends.items():
                    if ended or not self._seen[uid].ended:
                        self._news.discard(uid)
                    if ended:
                        del self._seen[uid]

    def _span(self, span: Span | None, sighting: _Sighting, ended: datetime | None) -> Span | None:
        workload = self._cache.ledger.workload(sighting.workload.id) or sighting.workload
        lab = self._cache.labs.by_name.at(workload.namespace)
        if span is None and lab and lab.id:
            who = workload.user or "", workload.kind.value, workload.name
            span = Span(
                workload.id, lab.id, lab.tenant, lab.name, *who, sighting.began, sighting.began
            )
        if span is None or span.is_over:
            return None
        return self._extended(span, workload, ended, self._clock())

    async def _end_unseen(self) -> None:
        async with self._saving:
            unseen = await self.store.unfinished() - self._seen.keys()
            for pod in unseen if self._cache.known else ():
                (span,) = await self.store.among([pod])
                span.until = max(span.until, await self._killed_at(span) or span.until)
                await self.store.save([replace(span, is_over=True)])

    def _see(self, pod: Json) -> None:
        uid, status = pod["metadata"]["uid"], pod.get("status", {})
        began, workload = (
            labelling.read_time(status.get("startTime")),
            self._cache.ledger.workload(uid),
        )
        if began is None or workload is None:
            return
        ended = None
        if has_ended(pod):
            exits = (
                labelling.read_time(latest_exit(each).get("finishedAt"))
                for each in container_statuses(pod)
            )
            ended = max(filter(None, exits), default=self._clock())
        if uid not in self._seen or ended is not None:
            self._news.add(uid)
        self._seen[uid] = _Sighting(workload, began, ended)

    def _extended(
        self, span: Span, workload: Workload, ended: datetime | None, now: datetime
    ) -> Span:
        demand, usage, until = (
            workload.demand,
            self._usage.of(workload),
            max(span.began, ended or now),
        )
        # A reading says nothing of an outage before it.
        hours = min(max(until - span.until, timedelta()), 2 * _SAVE_EVERY) / _HOUR
        readings = {
            "cpu": (usage.cpu, 1 / CORE),
            "memory": (usage.memory, 1 / GIB),
            "vram": (usage.vram, 1 / GIB),
            "gpus": (usage.gpu_percent, workload.gpus / 100),
        }
        for measure, (reading, unit) in readings.items():
            if reading is not None:
                total, peak = span.used.get(measure, (0, 0))
                span.used[measure] = [total + hours * reading * unit, max(peak, reading * unit)]
        span.reserved = {
            "cpu": demand.cpu / CORE,
            "memory": demand.memory / GIB,
            "vram": demand.vram / GIB,
            "gpus": workload.gpus,
        }
        span.until, span.is_over = until, ended is not None
        return span

    async def _killed_at(self, span: Span) -> datetime | None:
        """Of a pod that went while the hub was down, an event is all that is left, for an hour."""
        with suppress(KubeError):
            lab = self._cache.labs.by_name.get(span.lab)
            about = f"involvedObject.uid={span.pod},reason=Killing"
            events = (
                lab
                and (await self._cache.api.get(EVENTS.path(lab.namespace), fieldSelector=about))[
                    "items"
                ]
            )
            return max(
                filter(
                    None,
                    (
                        labelling.read_time(each["metadata"]["creationTimestamp"])
                        for each in events or ()
                    ),
                ),
                default=None,
            )
        return None

    def _by_person(self, spans: list[Span]) -> dict[str, float]:
        now = self._clock()
        return {
            key[0]: sums["gpus"].reserved
            for key, sums in totals(spans, "person", now - LATELY, now).items()
        }
