"""The accounting controller, on an injected clock, with pods put straight into the cache."""

import asyncio
import logging
from dataclasses import replace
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
from labspawner.core.ledger.ledger import Ledger
from labspawner.core.model.cards import GpuAsk
from labspawner.core.model.hardware import Assignment, Needs
from labspawner.core.model.holdings import Workload
from labspawner.core.model.usage import UNKNOWN, Usage
from labspawner.history.database import Database
from labspawner.history.spans import SpanStore
from labspawner.history.usage_sums import UsageSums
from labspawner.operations.activity.accounting import Accounting
from tests.unit.builders import node

START = datetime(2030, 1, 1, tzinfo=UTC)
LAB = SimpleNamespace(id="id", tenant="physics", name="vision", namespace="lab-vision")
OUTSIDE = {"kind": Kind.POD, "namespace": "hub"}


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
        self.now, self.events, self.readings = START, [], UNKNOWN
        self.ledger, self.sampling = Ledger(), AsyncMock()
        self.ledger.put_node(node(cards=[24, 24]))
        self.cache = SimpleNamespace(
            known=True,
            pod_listeners=[],
            changes=Changes(),
            site=SimpleNamespace(namespace="hub"),
            ledger=self.ledger,
            labs=SimpleNamespace(
                by_name=Mock(at={LAB.namespace: LAB}.get, get={LAB.name: LAB}.get)
            ),
            api=Mock(get=AsyncMock(return_value={"items": self.events})),
        )
        self.store, self._sums = SpanStore(database), UsageSums(database)
        usage = Mock(of=lambda _: self.readings)
        self.accounting = Accounting(
            self.cache, usage, self.store, self._sums, self.clock, timedelta(days=30)
        )
        self.controller = AccountingController(
            self.cache, self.accounting, self.sampling, self.clock
        )
        self._runner = Runner(self.cache, None, logging.getLogger())

    def clock(self):
        return self.now

    async def at(self, seconds):
        """Set the clock, and do all that is due."""
        self.now = START + timedelta(seconds=seconds)
        for key in self.controller.queue.take():
            await self._runner.reconcile(self.controller, key)

    def sees(self, item, **changes):
        uid, needs = item["metadata"]["uid"], Needs(CORE, GIB, GpuAsk(1))
        workload = Workload(uid, Kind.JOB, "ana", uid, LAB.namespace, Resources(CORE, GIB), needs)
        self.ledger.put_workload(replace(workload, **changes))
        for listener in self.cache.pod_listeners:
            listener(item)
        if has_ended(item):
            self.ledger.drop_workload(uid)

    def sees_go(self, uid):
        self.ledger.drop_workload(uid)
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


async def test_a_span_keeps_its_model_and_share_when_its_node_goes(hub):
    quarter = {"assignment": Assignment("node", (("node-1", 6 * GIB),)), "is_spare": True}
    hub.sees(pod("part", 1), **quarter)
    await hub.at(2)
    hub.ledger.drop_node("node")
    hub.sees(pod("part", 1, exited=3, phase="Failed"), **quarter)
    await hub.at(4)
    (span,) = await hub.store.among(["part"])
    assert (span.model, span.cards, span.is_spare, span.is_over) == ("Card 24", 0.25, True, True)


async def test_a_span_keeps_its_cards_when_one_drops_off_its_node(hub):
    both = {"assignment": Assignment("node", (("node-0", 24 * GIB), ("node-1", 24 * GIB)))}
    hub.sees(pod("both", 1), **both)
    await hub.at(2)
    hub.ledger.put_node(node(cards=[24]))
    hub.sees(pod("both", 1, exited=3, phase="Failed"), **both)
    await hub.at(4)
    (span,) = await hub.store.among(["both"])
    assert span.cards == 2


async def test_only_time_with_a_reading_is_measured_and_only_rest_is_idle(hub):
    for seconds, readings in (
        (61, Usage(gpu_percent=90)),
        (121, Usage(vram=GIB)),
        (181, Usage(gpu_percent=0, idle_since=START)),
        # After an outage of the hub, one reading stands for two minutes at most.
        (3600, Usage(gpu_percent=0, idle_since=START)),
    ):
        hub.readings = readings
        await hub.at(seconds)
    (span,) = await hub.store.among(["first"])
    minutes = [60 * each for each in (span.measured_hours, span.idle_hours, span.load_hours)]
    assert minutes == pytest.approx([4, 3, 0.9])


async def test_a_server_outside_labs_counts_by_what_it_reserves_and_the_hubs_pods_do_not(hub):
    on_a_node = {"assignment": Assignment("node"), "scheduled": True}
    hub.sees(pod("own", 1), demand=Resources(8 * CORE, 8 * GIB), **on_a_node, **OUTSIDE)
    hub.sees(pod("proxy", 1), user=None, **OUTSIDE)
    hub.sees(pod("stranger", 1), kind=Kind.POD, namespace="lab-of-another-hub")
    await hub.at(2)
    (span,) = await hub.store.among(["own", "proxy", "stranger"])
    assert (span.pod, span.lab_id, span.tenant, span.lab, span.person) == ("own", "", "", "", "ana")
    assert span.reserved == {"cpu": 1, "memory": 1, "vram": 24, "gpus": 1}
    assert (span.model, span.cards) == ("Card 24", 1)


async def test_a_server_outside_labs_that_went_unwatched_ends_at_its_event(hub, database):
    hub.sees(pod("own", 1), **OUTSIDE)
    await hub.at(2)
    restarted = Hub(database)
    restarted.events.append({"metadata": {"creationTimestamp": written(80)}})
    await restarted.at(500)
    assert await restarted.recorded("own") == (80, True)


async def test_the_cards_are_sampled_once_a_minute(hub):
    for seconds in (30, 60, 61, 62):
        await hub.at(seconds)
    assert hub.sampling.take.await_count == 2
