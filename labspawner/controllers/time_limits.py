"""Warning of, and then stopping, notebooks whose lease, booking, time or idle limit runs out."""

from datetime import datetime, timedelta

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.client import labelling
from labspawner.cluster.client.api import Json
from labspawner.cluster.metrics.usage import UsageMonitor
from labspawner.cluster.stores.pods import PodStore
from labspawner.cluster.stores.writes import redone_if_outdated
from labspawner.controllers.evictions import EvictionController
from labspawner.controllers.runner import Controller
from labspawner.core.base.refusals import Kind, Problem
from labspawner.core.base.text import Text, _, moment, written
from labspawner.core.model.causes import Cause, CauseKind, run_id
from labspawner.core.model.events import Clock
from labspawner.core.model.holdings import Workload
from labspawner.core.model.jobs import BOOKING_ENDED
from labspawner.core.model.leases import has_lease, lease_end, limit_end
from labspawner.operations.activity.notifier import Notifier
from labspawner.operations.queue.manager import QueueManager

# A GPU's use changes, and a waiter leaves, without a word to this controller.
_POLL = timedelta(seconds=1)
# Until a hub has read the waitlist and made its forecast, nobody seems to want anything.
_FIRST_FORECAST = timedelta(minutes=1)


class TimeLimitController(Controller[str]):
    """Keyed by the id of a notebook's pod."""

    name = "time_limits"

    def __init__(
        self,
        cache: ClusterCache,
        pods: PodStore,
        usage: UsageMonitor,
        waitlist: QueueManager,
        evictions: EvictionController,
        notifier: Notifier,
        clock: Clock,
    ) -> None:
        super().__init__(clock)
        self._cache = cache
        self._policy = cache.policy
        self._pods = pods
        self._usage = usage
        self._waitlist = waitlist
        self._evictions = evictions
        self._notifier = notifier
        self._acting_since: datetime | None = None
        self._warned: dict[str, dict[CauseKind, datetime]] = {}
        """For each pod, the end that its user was told of for each cause."""
        self._minds_all = bool(
            self._policy.lease or self._policy.idle_limit or self._policy.partitions
        )
        cache.pod_listeners.append(self._see)
        waitlist.in_the_way_listeners.append(self.queue.add_all)
        self.queue.add_all(
            each.id
            for each in cache.ledger.all_workloads
            if each.started and (self._minds_all or each.booked_until)
        )

    @redone_if_outdated
    async def reconcile(self, id: str) -> timedelta | None:
        self._acting_since = self._acting_since or self.clock()
        workload = self._cache.ledger.workload(id)
        if not (workload and workload.kind is Kind.NOTEBOOK and workload.started):
            self._warned.pop(id, None)
            return None
        if self._cache.labs.by_name.at(workload.namespace) is None:
            # Its lab is lost, and may be restored.
            return _POLL
        times = [self._mind_time_limit(workload), self._mind_idle_limit(workload)]
        is_wanted = workload.lease_ends or self._waitlist.is_in_the_way(id)
        if is_wanted and has_lease(self._policy, workload):
            await self._mind_lease(workload)
            times.append(_POLL)
        if (soonest := min(filter(None, times), default=None)) is None:
            self._warned.pop(id, None)
        return soonest

    def _see(self, pod: Json) -> None:
        if self._minds_all or labelling.BOOKED_UNTIL in labelling.annotations_of(pod):
            self.queue.add(pod["metadata"]["uid"])

    def _mind_time_limit(self, workload: Workload) -> timedelta | None:
        if (end := limit_end(workload)) is None:
            return None
        left, is_booked = end - self.clock(), end == workload.booked_until
        if left > self._policy.warning:
            return left - self._policy.warning
        if left <= timedelta():
            reason = Problem("time_limit", _("It reached its time limit."))
            self._evictions.evict(workload, BOOKING_ENDED if is_booked else reason)
            return _POLL
        text = _(
            "{name} reaches its time limit at {time}, and stops then.",
            name=_name(workload),
            time=moment(end),
        )
        if is_booked:
            text = _(
                "{name} runs on a booking, and stops at {time}, as that ends.",
                name=_name(workload),
                time=moment(end),
            )
        self._warn_once(workload, CauseKind.TIME_LIMIT, end, text)
        return left

    def _mind_idle_limit(self, workload: Workload) -> timedelta | None:
        limit, now = self._policy.idle_limit, self.clock()
        if limit is None or not workload.gpus:
            return None
        notice = min(self._policy.warning, limit / 2)
        warned = self._warned.get(workload.id, {})
        if (idle_since := self._usage.of(workload).idle_since) is None:
            warned.pop(CauseKind.IDLE, None)
        elif CauseKind.IDLE in warned:
            if now >= warned[CauseKind.IDLE]:
                reason = Problem("idle", _("Its GPU was idle for too long."))
                self._evictions.evict(workload, reason)
        elif now >= idle_since + limit - notice:
            # Counted from the warning, which after a restart may come long after the limit.
            text = _(
                "The GPU of {name} is idle. Unless it is used, the notebook stops at {time}.",
                name=_name(workload),
                time=moment(now + notice),
            )
            self._warn_once(workload, CauseKind.IDLE, now + notice, text)
        return _POLL

    async def _mind_lease(self, workload: Workload) -> None:
        now = self.clock()
        is_wanted = self._waitlist.is_in_the_way(workload.id)
        end = lease_end(self._policy, workload, now) if is_wanted else None
        if end and workload.lease_ends and now >= end:
            text = _("Its lease ended while someone was waiting for what it held.")
            self._evictions.evict(workload, Problem("lease_ended", text))
        elif end != workload.lease_ends and (end or self._knows_who_waits()):
            # On the pod, so that a restart of the hub moves no end that was announced.
            note = {labelling.LEASE_ENDS: end.isoformat() if end else None}
            await self._pods.annotate(workload, note)
            if end:
                text = _(
                    "Someone is waiting for what {name} holds. Its lease ends at {time}, and "
                    "it stops then. Its files are kept.",
                    name=_name(workload),
                    time=moment(end),
                )
                self._warn_once(workload, CauseKind.LEASE, end, text)
            else:
                # The warning is withdrawn, so the same end would have to be announced again.
                self._warned.get(workload.id, {}).pop(CauseKind.LEASE, None)

    def _knows_who_waits(self) -> bool:
        now = self.clock()
        is_settled = now - (self._acting_since or now) >= _FIRST_FORECAST
        return is_settled or not self._cache.workloads.entries

    def _warn_once(self, workload: Workload, kind: CauseKind, end: datetime, text: Text) -> None:
        warned = self._warned.setdefault(workload.id, {})
        lab = self._cache.labs.by_name.at(workload.namespace)
        if lab and warned.get(kind) != end:
            warned[kind] = end
            cause = Cause(kind, workload.name, run_id(workload), terms=written(end))
            self._notifier.send(workload.user or "", text, lab.name, cause, notebook=workload.name)


def _name(workload: Workload) -> str | Text:
    return workload.name or _("default")
