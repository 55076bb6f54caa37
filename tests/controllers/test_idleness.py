"""A notebook on a shared card is idle only if the card's own load agrees."""

import pytest

from labspawner.cluster.client import labelling
from labspawner.cluster.metrics.prometheus import Prometheus
from labspawner.cluster.metrics.usage import UsageMonitor
from labspawner.core.base.refusals import Kind
from tests.controllers.cached_world import CachedWorld
from tests.controllers.rig import HOUR, NAMESPACE, SITE, START
from tests.unit.cluster.fake_prometheus import serving
from tests.unit.cluster.objects import hami_node, hami_pod

OF_CONTAINER, OF_CARD = "hami_container_device_utilization_ratio", "hami_host_gpu_utilization_ratio"
OURS = {"namespace": NAMESPACE, "pod": "notebook"}
THEIRS = {"namespace": "others", "pod": "neighbour"}


class Watched:
    """One notebook on GPU-0, and the monitor that reads its use."""

    def __init__(self, server):
        self.server, self.world, pod = server, CachedWorld(hami_node(24, 24)), hami_pod(8)
        pod["metadata"]["labels"] = SITE.labels("vision") | {labelling.KIND: Kind.NOTEBOOK.value}
        self._id = self.world.put_pod(pod, OURS["pod"], NAMESPACE)
        self._monitor = UsageMonitor(self.world.cache, Prometheus(server.url), 30, self.world.clock)

    def show(self, own=None, neighbour=None, card=None):
        self.server.series.clear()
        loads = (OF_CONTAINER, own, OURS), (OF_CONTAINER, neighbour, THEIRS), (OF_CARD, card, {})
        for name, load, labels in loads:
            if load is not None:
                self.server.add(name, load, device_uuid="GPU-0", **labels)

    async def usage(self):
        await self._monitor._read_cards()
        return self._monitor.of(self.world.ledger.workload(self._id))


@pytest.fixture
async def notebook():
    async with serving() as server:
        yield Watched(server)


@pytest.mark.parametrize(
    ("loads", "percent", "is_idle"),
    [
        ({"own": 0, "card": 0}, 0, True),
        ({"own": 0}, 0, True),
        ({"own": 60, "card": 60}, 60, False),
        ({"own": 0, "card": 100}, None, False),
        ({"own": 0, "card": 100, "neighbour": 0}, None, False),
        ({"own": 0, "card": 100, "neighbour": 30}, None, False),
        ({"own": 0, "card": 100, "neighbour": 95}, 0, True),
        ({"card": 0}, 0, True),
        ({"card": 100, "neighbour": 95}, 0, True),
        ({"card": 100}, None, False),
        ({"neighbour": 0}, None, False),
        ({}, None, False),
    ],
    ids=str,
)
async def test_it_is_idle_only_if_no_reading_contradicts_that(notebook, loads, percent, is_idle):
    notebook.show(**loads)
    usage = await notebook.usage()
    assert (usage.gpu_percent, usage.idle_since is not None) == (percent, is_idle)


@pytest.mark.parametrize(
    ("name", "labels", "is_idle"),
    [
        (OF_CARD, {"device_uuid": "GPU-0"}, False),
        ("HostCoreUtilization", {"deviceuuid": "GPU-0"}, False),
        ("DCGM_FI_DEV_GPU_UTIL", {"UUID": "GPU-0", "gpu": "0"}, False),
        (OF_CARD, {"device_uuid": "GPU-1"}, True),
    ],
)
async def test_a_burst_on_its_own_card_between_two_readings_counts(notebook, name, labels, is_idle):
    notebook.show(own=0)
    notebook.server.add(name, 0, peak=100, **labels)
    assert ((await notebook.usage()).idle_since is not None) == is_idle


async def test_a_contradicted_reading_begins_the_idle_time_anew(notebook):
    seen = []
    for card in (0, 0, 100, 0):
        notebook.show(own=0, card=card)
        seen.append((await notebook.usage()).idle_since)
        notebook.world.clock.now += HOUR
    assert seen == [START, START, None, START + 2 * HOUR]
