"""Keeps the record of what each pod in a lab, and each server outside labs, holds and uses."""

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
from labspawner.core.base.refusals import Kind
from labspawner.core.base.resources import CORE, GIB
from labspawner.core.ledger.card_shares import cards_held
from labspawner.core.model.events import Clock
from labspawner.core.model.holdings import Workload
from labspawner.core.model.spans import Span
from labspawner.history.spans import SpanStore
from labspawner.history.usage_sums import UsageSums

LATELY = timedelta(days=7)
SAVE_EVERY = timedelta(minutes=1)
_BATCH = 100
_HOUR = timedelta(hours=1)


@dataclass(frozen=True)
class _Sighting:
    """A pod as the watch last showed it."""

    workload: Workload
    seen: datetime
    began: datetime
    end: datetime | None
    """When it ended or, while it is being deleted, the end that counts once it has gone."""


class Accounting:
    """Writes a span for each pod.

    Both ends of a span are Kubernetes' own times. So an outage of the hub leaves no hole in it,
    and it never overlaps the span of the pod that took its place.
    """

    def __init__(
        self,
        cache: ClusterCache,
        usage: UsageMonitor,
        store: SpanStore,
        sums: UsageSums,
        clock: Clock,
        retention: timedelta,
    ) -> None:
        self.gpu_hours: dict[str, float] = {}
        """Each user's GPU-hours over the last `LATELY`."""
        self._cache = cache
        self._usage = usage
        self._store = store
        self._sums = sums
        self._clock = clock
        self._retention = retention
        self._seen: dict[str, _Sighting] = {}
        self._unsaved: set[str] = set()
        self._saving = asyncio.Lock()
        cache.pod_listeners.append(self._see)

    async def save(self, namespace: str | None = None) -> None:
        """Bring the record up to now, for one lab or for all."""
        seen = self._seen.items()
        await self._save(
            [uid for uid, each in seen if namespace in (None, each.workload.namespace)]
        )

    async def save_starts_and_ends(self) -> None:
        gone = self._seen.keys() - self._cache.ledger.ids
        await self._save(list(self._unsaved | gone))

    async def close_unseen(self) -> None:
        """End the spans of pods that went while the hub was down."""
        for pod in await self._store.unfinished() - self._seen.keys():
            async with self._saving:
                for span in await self._store.among([pod]):
                    if self._cache.known and not span.is_over and pod not in self._seen:
                        span.until = await self._last_sign_of(span, span.until)
                        span.is_over = True
                        await self._store.save([span])

    async def forget_old(self) -> None:
        await self._store.forget_before(self._clock() - self._retention)

    async def sum_gpu_hours(self) -> None:
        now = self._clock()
        self.gpu_hours = await self._sums.gpu_hours(now - LATELY, now)

    def _see(self, pod: Json) -> None:
        uid = pod["metadata"]["uid"]
        now = self._clock()
        began = labelling.read_time(pod.get("status", {}).get("startTime"))
        workload = self._cache.ledger.workload(uid)
        if began is None or workload is None:
            return
        if workload.namespace == self._cache.site.namespace and not self._is_outside(workload):
            return
        if uid not in self._seen:
            self._unsaved.add(uid)
        self._seen[uid] = _Sighting(workload, now, began, _end_of(pod, now))

    def _is_outside(self, workload: Workload) -> bool:
        """Whether it is a user's server in no lab. The hub's own pods beside it have no user."""
        is_beside_the_hub = workload.namespace == self._cache.site.namespace
        return is_beside_the_hub and workload.kind is Kind.POD and bool(workload.user)

    async def _save(self, uids: list[str]) -> None:
        """Write these pods' spans, a few at a time so that other work gets its turn."""
        for at in range(0, len(uids), _BATCH):
            async with self._saving:
                await self._save_batch([uid for uid in uids[at : at + _BATCH] if uid in self._seen])

    async def _save_batch(self, uids: list[str]) -> None:
        earlier = {span.pod: span for span in await self._store.among(uids)}
        spans, gone = [], []
        # A device plugin names no cards, so a pod that we did not place has none until this.
        self._cache.ledger.place_pending()
        for uid in uids:
            sighting = self._seen[uid]
            running = self._cache.ledger.workload(uid)
            if running is None:
                gone.append(uid)
            span = earlier.get(uid) or self._new_span(sighting)
            if span is None or span.is_over:
                continue
            ended = None
            if running is None:
                last_seen = max(span.until, sighting.seen)
                ended = sighting.end or await self._last_sign_of(span, last_seen)
            spans.append(self._extended(span, running or sighting.workload, ended, self._clock()))
        await self._store.save(spans)
        self._unsaved.difference_update(uids)
        for uid in gone:
            del self._seen[uid]

    def _new_span(self, sighting: _Sighting) -> Span | None:
        workload = sighting.workload
        lab = self._cache.labs.by_name.at(workload.namespace)
        if lab and lab.id:
            lab_id, tenant, name = lab.id, lab.tenant, lab.name
        elif self._is_outside(workload):
            lab_id = tenant = name = ""
        else:
            return None
        return Span(
            pod=workload.id,
            lab_id=lab_id,
            tenant=tenant,
            lab=name,
            person=workload.user or "",
            kind=workload.kind.value,
            name=workload.name,
            began=sighting.began,
            until=sighting.began,
        )

    def _extended(
        self, span: Span, workload: Workload, ended: datetime | None, now: datetime
    ) -> Span:
        demand = workload.demand
        if self._is_outside(workload):
            # It counts by what it reserves, as a lab's notebook does, and not by its limits.
            demand = replace(demand, cpu=workload.needs.cpu, memory=workload.needs.memory)
        usage = self._usage.of(workload)
        until = max(span.began, ended or now)
        # A reading says nothing of an outage before it.
        hours = min(max(until - span.until, timedelta()), 2 * SAVE_EVERY) / _HOUR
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
        if usage.gpu_percent is not None:
            span.measured_hours += hours
            span.load_hours += hours * usage.gpu_percent / 100
            if usage.idle_since:
                span.idle_hours += hours
        # Its node or some of its cards may have gone by now, and then what was known stays.
        held = cards_held(self._cache.ledger.fleet, workload)
        if held and held[1] >= (span.cards or 0):
            span.model, span.cards = held
        span.is_spare = workload.is_spare
        span.reserved = {
            "cpu": demand.cpu / CORE,
            "memory": demand.memory / GIB,
            "vram": demand.vram / GIB,
            "gpus": workload.gpus,
        }
        span.until = until
        span.is_over = ended is not None
        return span

    async def _last_sign_of(self, span: Span, last_seen: datetime) -> datetime:
        """The end of a pod that went unwatched. Its kubelet's event tells that, for an hour."""
        times: list[datetime | None] = [_to_the_second(last_seen)]
        lab = self._cache.labs.by_name.get(span.lab)
        if lab or not span.lab_id:
            namespace = lab.namespace if lab else self._cache.site.namespace
            about = f"involvedObject.uid={span.pod},reason=Killing"
            with suppress(KubeError):
                events = await self._cache.api.get(EVENTS.path(namespace), fieldSelector=about)
                for event in events["items"]:
                    times.append(labelling.read_time(event["metadata"]["creationTimestamp"]))
        return max(filter(None, times))


def _end_of(pod: Json, now: datetime) -> datetime | None:
    """When a pod's last container exited or, failing that, when its deletion was asked for."""
    exits = (latest_exit(each).get("finishedAt") for each in container_statuses(pod))
    exited = max(filter(None, map(labelling.read_time, exits)), default=None)
    metadata = pod["metadata"]
    if deleted := labelling.read_time(metadata.get("deletionTimestamp")):
        deleted -= timedelta(seconds=metadata.get("deletionGracePeriodSeconds", 0))
    if has_ended(pod):
        return exited or deleted or _to_the_second(now)
    # An exit before the deletion was only a restart.
    return max(deleted, exited or deleted) if deleted else None


def _to_the_second(time: datetime) -> datetime:
    """A time of the hub's, cut as Kubernetes cuts its own, so that the two stay in order."""
    return time.replace(microsecond=0)
