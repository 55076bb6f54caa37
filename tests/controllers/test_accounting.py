"""The accounting controller, on an injected clock, with pods put straight into the cache."""

import asyncio
import logging
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace
from unittest.mock import AsyncMock, Mock

import pytest

from labspawner.cluster.client.changes import Changes
from labspawner.cluster.objects.pods import has_ended
from labspawner.controllers.accounting import AccountingController
from labspawner.controllers.runner import Runner
from labspawner.core.base.refusals import Kind
from labspawner.core.base.resources import CORE, GIB, Resources
from labspawner.history.database import Database
from labspawner.history.spans import SpanStore
from labspawner.history.usage_sums import UsageSums
from labspawner.operations.activity.accounting import Accounting

START = datetime(2030, 1, 1, tzinfo=UTC)
LAB = SimpleNamespace(id="id", tenant="physics", name="vision", namespace="lab-vision")
NO_READINGS = SimpleNamespace(cpu=None, memory=None, vram=None, gpu_percent=None)


def written(seconds):
    """A time as Kubernetes writes it: to the second."""
    return (START + timedelta(seconds=seconds)).strftime("%Y-%m-%dT%H:%M:%SZ")


def pod(uid, began, *, exited=None, deleted=None, restarted=None, phase="Running"):
    metadata, container = {"uid": uid}, {}
    if exited is not None:
        container["state"] = {"terminated": {"finishedAt": written(exited)}}
    if restarted is not None:
        container["lastState"] = {"terminated": {"finishedAt": written(restarted)}}
    if deleted is not None:
        metadata |= {"deletionTimestamp": written(deleted + 30), "deletionGracePeriodSeconds": 30}
    status = {"phase": phase, "startTime": written(began), "containerStatuses": [container]}
    return {"metadata": metadata, "status": status}


class Hub:
    """One hub process. Each of its pods is ana's, and holds one GPU."""

    def __init__(self, database):
        self.now, self.events, self._workloads = START, [], {}
        self.cache = SimpleNamespace(
            known=True,
            pod_listeners=[],
            changes=Changes(),
            ledger=SimpleNamespace(ids=self._workloads.keys(), workload=self._workloads.get),
            labs=SimpleNamespace(by_name=Mock(at=lambda _: LAB, get=lambda _: LAB)),
            api=Mock(get=AsyncMock(return_value={"items": self.events})),
        )
        self.store, self._sums = SpanStore(database), UsageSums(database)
        usage = Mock(of=lambda _: NO_READINGS)
        self.accounting = Accounting(
            self.cache, usage, self.store, self._sums, self.clock, timedelta(days=30)
        )
        self.controller = AccountingController(self.cache, self.accounting, self.clock)
        self._runner = Runner(self.cache, None, logging.getLogger())

    def clock(self):
        return self.now

    async def at(self, seconds):
        """Set the clock, and do all that is due."""
        self.now = START + timedelta(seconds=seconds)
        for key in self.controller.queue.take():
            await self._runner.reconcile(self.controller, key)

    def sees(self, item):
        uid = item["metadata"]["uid"]
        self._workloads[uid] = SimpleNamespace(
            id=uid,
            kind=Kind.JOB,
            user="ana",
            name=uid,
            namespace=LAB.namespace,
            demand=Resources(CORE, GIB),
            gpus=1,
        )
        for listener in self.cache.pod_listeners:
            listener(item)
        if has_ended(item):
            del self._workloads[uid]

    def sees_go(self, uid):
        self._workloads.pop(uid, None)
        self.cache.changes.announce(("pod", f"{LAB.namespace}/{uid}"))

    async def recorded(self, uid):
        """Where its span ends, in seconds, and whether for good."""
        (span,) = await self.store.among([uid])
        return (span.until - START).total_seconds(), span.is_over

    async def peak(self):
        await self.accounting.save()
        totals, _days = await self._sums.totals_and_days("person", START, self.now, None)
        return totals["ana",]["gpus"].peak


@pytest.fixture
def database(tmp_path):
    return Database(f"sqlite:///{tmp_path}/history")


@pytest.fixture
async def hub(database):
    hub = Hub(database)
    hub.sees(pod("first", 0))
    await hub.at(1)
    return hub


ENDINGS = {
    "it exits": {"exited": 100, "phase": "Succeeded"},
    "it is deleted, and its exit is reported": {"deleted": 90, "exited": 100, "phase": "Failed"},
    "it is deleted, and exits while called running": {"deleted": 90, "exited": 100},
    "it is deleted, and no exit is reported": {"deleted": 100},
    "it is deleted long after a restart": {"deleted": 100, "restarted": 20},
}


@pytest.mark.parametrize("ahead", [0.7, 5], ids=["clocks agree", "the hub's clock is ahead"])
@pytest.mark.parametrize("ending", ENDINGS)
async def test_a_gpu_that_changes_hands_has_a_peak_of_one(hub, ending, ahead):
    await hub.at(100 + ahead)
    hub.sees(pod("first", 0, **ENDINGS[ending]))
    hub.sees_go("first")
    hub.sees(pod("second", 100))
    assert await hub.peak() == 1
    assert await hub.recorded("first") == (100, True)


async def test_a_pod_that_vanishes_ends_no_later_than_the_next_begins(hub):
    await hub.at(100.4)
    hub.sees_go("first")
    hub.sees(pod("second", 100.6))
    await hub.at(102)
    assert await hub.peak() == 1
    assert await hub.recorded("first") == (100, True)


async def test_two_pods_at_once_have_a_peak_of_two(hub):
    hub.sees(pod("second", 1))
    await hub.at(3)
    assert await hub.peak() == 2


async def test_a_pod_counts_for_as_long_as_it_is_being_deleted(hub):
    hub.sees(pod("first", 0, deleted=50))
    await hub.at(70)
    assert await hub.recorded("first") == (70, False)


async def test_a_start_and_an_end_are_written_within_a_second(hub):
    hub.sees(pod("second", 1))
    await hub.at(2)
    assert await hub.recorded("second") == (2, False)
    hub.sees(pod("second", 1, deleted=2))
    await hub.at(3)
    hub.sees_go("second")
    await hub.at(4)
    assert await hub.recorded("second") == (2, True)


async def test_running_pods_are_written_once_a_minute(hub):
    await hub.at(60)
    assert await hub.recorded("first") == (1, False)
    await hub.at(61)
    assert await hub.recorded("first") == (61, False)


async def test_gpu_hours_are_those_of_the_last_week(hub):
    await hub.at(2 * 3600)
    assert hub.accounting.gpu_hours == {"ana": 2}
    await hub.at(10 * 24 * 3600)
    assert hub.accounting.gpu_hours == {"ana": 7 * 24}


@pytest.mark.parametrize(("killed", "end"), [([80], 80), ([], 61)], ids=["its event", "last seen"])
async def test_a_pod_that_went_while_the_hub_was_down_ends_at_its_last_sign(
    hub, database, killed, end
):
    await hub.at(61.5)
    restarted = Hub(database)
    restarted.events += [{"metadata": {"creationTimestamp": written(each)}} for each in killed]
    await restarted.at(500)
    assert await restarted.recorded("first") == (end, True)


async def test_an_end_is_written_once_the_database_is_back(hub):
    hub.store.save, save = AsyncMock(side_effect=OSError), hub.store.save
    hub.sees(pod("first", 0, exited=2, phase="Succeeded"))
    await hub.at(3)
    assert hub.controller.queue.failing == 1
    hub.store.save = save
    await hub.at(4)
    assert (await hub.recorded("first"), hub.controller.queue.failing) == ((2, True), 0)


async def test_spans_are_forgotten_after_the_retention_period(hub):
    hub.sees(pod("first", 0, exited=2, phase="Succeeded"))
    await hub.at(3)
    await hub.at(31 * 24 * 3600)
    assert await hub.store.among(["first"]) == []


async def test_a_hub_without_the_lease_keeps_its_own_record(hub):
    hub.sees(pod("first", 0, exited=2, phase="Succeeded"))
    hub.now += timedelta(seconds=2)
    runner = Runner(hub.cache, SimpleNamespace(is_held=False), logging.getLogger())
    running = asyncio.create_task(runner.run(hub.controller))
    async with asyncio.timeout(60):
        while await hub.recorded("first") != (2, True):
            assert not running.done()
    running.cancel()


async def test_gpu_hours_are_summed_at_the_start_and_then_every_ten_minutes(hub):
    await hub.at(2)
    first = hub.accounting.gpu_hours["ana"]
    for seconds in (70, 71, 590, 591):
        await hub.at(seconds)
    assert hub.accounting.gpu_hours["ana"] == first
    await hub.at(603)
    assert hub.accounting.gpu_hours["ana"] == pytest.approx(590 / 3600, abs=0.005)
