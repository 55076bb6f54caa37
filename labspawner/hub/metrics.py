"""Our series on the hub's own /hub/metrics. Amounts are cores or bytes."""

from collections import Counter as Tally
from collections.abc import Iterator

from prometheus_client import REGISTRY, Counter, Histogram
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.controllers.runner import Runner
from labspawner.core.base.refusals import Code
from labspawner.core.base.resources import CORE, Resource
from labspawner.core.ledger.capacity import Capacity
from labspawner.core.ledger.promises import Promises
from labspawner.core.ledger.snapshot import Snapshot
from labspawner.core.model.bookings import BookingState
from labspawner.core.model.events import Action, Event
from labspawner.core.model.jobs import GAVE_WAY
from labspawner.core.model.labs import LabState

_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1)


class Metrics(Collector):
    """Gauges are read when they are scraped. While usage is unknown they are absent, not zero."""

    def __init__(self, cache: ClusterCache, runner: Runner) -> None:
        self._runner = runner
        self._cache = cache
        self._launches = Counter("labspawner_launches", "Launches that were admitted")
        self._refusals = Counter("labspawner_refusals", "Refusals, by their first code", ["code"])
        self._failures = Counter("labspawner_failures", "Notebooks that failed or died", ["code"])
        self._evictions = Counter("labspawner_spare_evictions", "Spare jobs that gave way")
        self.decisions = Histogram(
            "labspawner_decision_seconds",
            "The time that a check takes, with its fixes",
            buckets=_BUCKETS,
        )
        # A series that starts at one would hide that first refusal from increase().
        for code in Code:
            self._refusals.labels(code)
        REGISTRY.register(self)

    def hear(self, event: Event) -> None:
        if event.action is Action.LAUNCHED:
            self._launches.inc()
        elif event.action is Action.JOB_REQUEUED and event.details["code"] == GAVE_WAY.code:
            self._evictions.inc()
        elif event.action in (Action.REFUSED, Action.FAILED):
            counter = self._refusals if event.action is Action.REFUSED else self._failures
            counter.labels(event.details["code"]).inc()

    def collect(self) -> Iterator[GaugeMetricFamily]:
        up = _gauge("watch_up", "Whether every watch on this resource is current", "resource")
        health: dict[str, bool] = {}
        for watch in self._cache.watches:
            resource = watch.path.rpartition("/")[2]
            health[resource] = health.get(resource, True) and watch.fresh
        for resource, is_up in health.items():
            up.add_metric([resource], is_up)
        yield up
        failing = _gauge("controller_failing", "Keys whose last attempt failed", "controller")
        for name, number in self._runner.failing().items():
            failing.add_metric([name], number)
        leader = _gauge("leader", "Whether this hub holds the Lease, and so runs the controllers")
        leader.add_metric([], self._runner.lease.is_held)
        yield from (failing, leader)
        if self._cache.known:
            snapshot = self._cache.snapshot()
            yield from _of_labs(snapshot)
            yield from _of_the_whole(Capacity(snapshot))
            yield from _of_promises(snapshot.promises)


def _of_labs(snapshot: Snapshot) -> Iterator[GaugeMetricFamily]:
    used = _gauge("lab_used", "What a lab's pods and volumes hold", "lab", "tenant", "resource")
    cap = _gauge("lab_cap", "A lab's budget", "lab", "tenant", "resource")
    spare = _gauge("lab_spare", "What a lab's spare jobs hold", "lab", "tenant", "resource")
    booked = _gauge("lab_booked", "What a lab's booked work holds", "lab", "tenant", "resource")
    for lab in snapshot.labs.values():
        for gauge, beyond in ((spare, snapshot.spare(lab)), (booked, snapshot.booked(lab))):
            for resource in (each for each in Resource if beyond[each]):
                gauge.add_metric(
                    [lab.name, lab.tenant, resource], _base(resource, beyond[resource])
                )
        holds = snapshot.used(lab)
        for resource in Resource:
            used.add_metric([lab.name, lab.tenant, resource], _base(resource, holds[resource]))
            cap.add_metric([lab.name, lab.tenant, resource], _base(resource, lab.budget[resource]))
    labs, states = (
        _gauge("labs", "Labs, by state", "state"),
        Tally(lab.state for lab in snapshot.labs.values()),
    )
    for state in LabState:
        labs.add_metric([state], states[state])
    yield from (used, cap, spare, booked, labs)


def _of_the_whole(capacity: Capacity) -> Iterator[GaugeMetricFamily]:
    used = _gauge("tenant_used", "What a tenant's labs hold", "tenant", "resource")
    cap = _gauge("tenant_cap", "A tenant's cap, where it has one", "tenant", "resource")
    for tenant in capacity.tenants:
        for resource in Resource:
            used.add_metric([tenant.name, resource], _base(resource, tenant.used[resource]))
        for resource, limit in tenant.limit.items():
            cap.add_metric([tenant.name, resource], _base(resource, limit))
    taken = _gauge(
        "cluster_used", "What pods but spare jobs hold of the nodes in service", "resource"
    )
    there = _gauge("cluster_cap", "What the nodes in service have", "resource")
    for gauge, amounts in zip((taken, there), capacity.totals, strict=True):
        for resource in (Resource.CPU, Resource.MEMORY, Resource.VRAM):
            gauge.add_metric([resource], _base(resource, amounts[resource]))
    yield from (used, cap, taken, there)


def _of_promises(promises: Promises) -> Iterator[GaugeMetricFamily]:
    cards = _gauge(
        "guarantee_cards", "The cards of a guarantee that are in force", "tenant", "model"
    )
    short = _gauge("guarantee_short", "Those of them that others still hold", "tenant", "model")
    for guarantee in promises.guarantees:
        cards.add_metric([guarantee.tenant, guarantee.model], guarantee.in_force)
        short.add_metric([guarantee.tenant, guarantee.model], guarantee.short)
    bookings = _gauge("bookings", "Bookings that have not ended, by state", "state")
    states = Tally(each.state(promises.now) for each in promises.booked.values())
    for state in BookingState:
        bookings.add_metric([state], states[state])
    yield from (cards, short, bookings)


def _gauge(name: str, meaning: str, *labels: str) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"labspawner_{name}", meaning, labels=labels)


def _base(resource: Resource, amount: int) -> float:
    return amount / CORE if resource is Resource.CPU else amount
