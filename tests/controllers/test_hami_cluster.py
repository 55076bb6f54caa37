"""What fits on HAMi's nodes, from the objects that the cache is shown."""

import pytest

from labspawner.cluster.gpus.hami import ALLOCATED, USE_CARDS
from labspawner.core.base.resources import GIB, MIB
from labspawner.core.model.hardware import Constraints
from labspawner.core.model.request import Template
from tests.controllers.cached_world import CachedWorld
from tests.unit.builders import codes, words
from tests.unit.cluster.objects import (
    CORES,
    FEATURES,
    GPU,
    MEMORY,
    container,
    hami_node,
    hami_pod,
    share,
)

RENAMED = {"count": "nvidia.com/vgpu", "memory": "nvidia.com/vmem"}
SMALL = {"gpus": 1, "vram": "2Gi"}


def limits(world, plan):
    return world.gpus.limits(plan.cards[0], plan.gpu)


@pytest.mark.parametrize(
    ("taken", "asked", "refused"),
    [(100, 0, True), (80, 30, True), (70, 30, False), (80, 0, False), (0, 100, True)],
)
def test_a_card_with_free_vram_is_full_if_its_cores_are_taken(taken, asked, refused):
    world = CachedWorld(hami_node(24))
    world.put_pod(hami_pod(4, cores=taken))
    verdict = world.check(template=Template(gpu_cores=asked), **SMALL)
    assert codes(verdict) == ["cluster_full"] * refused


def test_the_fourth_launch_of_30_percent_is_refused_and_told_why():
    world, template = CachedWorld(hami_node(24)), Template(gpu_cores=30)
    plans = [world.launch(name=name, template=template, **SMALL) for name in "abc"]
    assert limits(world, plans[0]) == {GPU: "1", MEMORY: "2048", CORES: "30"}
    assert "reserves 30 percent" in words(world.check(template=template, **SMALL))
    world.stop(plans[0])
    assert codes(world.check(template=template, **SMALL)) == []


@pytest.mark.parametrize(("card", "free"), [("GPU-0", [6, 24]), ("GPU-1", [10, 20])])
def test_a_pod_that_was_pinned_before_a_restart_counts_on_its_card(card, free):
    world = CachedWorld(hami_node(24, 24))
    world.put_pod(hami_pod(14))
    pending = {
        "metadata": {"annotations": {USE_CARDS: card}},
        "spec": {"containers": [container(share(4))]},
        "status": {"phase": "Pending"},
    }
    world.put_pod(pending, "ours", world.cache.site.namespace)
    assert world.free == [each * GIB for each in free]


def test_a_pod_of_lower_priority_gives_up_its_cpu_but_not_its_vram():
    world, template = CachedWorld(hami_node(24)), Template(constraints=Constraints(priority=10))
    world.put_pod(hami_pod(24, limits=share(24) | {"cpu": 64}, priority=-10))
    assert codes(world.check(template=template, gpus=0)) == []
    assert codes(world.check(template=template, **SMALL)) == ["cluster_full"]


@pytest.mark.parametrize("capacity", [0, 10])
def test_registered_cards_with_nothing_allocatable_can_be_waited_for(capacity):
    node = hami_node(24, units={GPU: capacity})
    node["status"]["allocatable"][GPU] = 0
    refusal = CachedWorld(node).check(**SMALL)
    assert (codes(refusal), refusal.retryable) == (["cluster_full"], True)
    assert "out of service" in words(refusal)


@pytest.mark.parametrize(
    ("units", "labels", "provider"),
    [
        (20, {}, "hami"),
        (2, {}, "whole"),
        (8, {f"{GPU}.replicas": "4", f"{GPU}.sharing-strategy": "time-slicing"}, "time-slicing"),
    ],
)
def test_the_register_is_not_believed_once_nvidias_plugin_has_the_node(units, labels, provider):
    world = CachedWorld(hami_node(24, 24, units={GPU: units}, labels=FEATURES | labels))
    assert {card.kind.provider for card in world.node.cards} == {provider}


def test_renamed_resources_are_used_only_if_the_hub_is_told_of_them():
    node = hami_node(24, units={RENAMED["count"]: 10})
    assert codes(CachedWorld(node).check(**SMALL)) == ["no_such_hardware"]
    world = CachedWorld(node, hami_resources=RENAMED)
    assert limits(world, world.launch(**SMALL)) == {
        RENAMED["count"]: "1",
        RENAMED["memory"]: "2048",
    }
    assert world.gpus.quota(GIB, world.snapshot.card_kinds) == {
        "requests.nvidia.com/vmem": "1024",
        "limits.nvidia.com/vmem": "1024",
    }


@pytest.mark.parametrize("names", [{}, RENAMED], ids=["not told", "told"])
def test_a_strangers_share_counts_under_any_resource_name(names):
    world = CachedWorld(hami_node(24, units={names.get("count", GPU): 10}), hami_resources=names)
    world.put_pod(hami_pod(20, limits={RENAMED["count"]: 1, RENAMED["memory"]: 20480}))
    assert (world.free, world.ledger.used("others").vram) == ([4 * GIB], 20 * GIB)


@pytest.mark.parametrize(("asked", "units"), [(2048, 2), (2049, 3)])
def test_with_a_memory_factor_a_launch_is_charged_the_whole_units_that_it_gets(asked, units):
    world = CachedWorld(hami_node(24), hami_memory_factor=1024)
    plan = world.launch(gpus=1, vram=f"{asked}Mi")
    assert (limits(world, plan)[MEMORY], plan.demand.vram) == (str(units), units * GIB)
    assert world.gpus.asked(limits(world, plan)).vram == units * GIB
    assert world.gpus.quota(12 * GIB + MIB, [])[f"limits.{MEMORY}"] == "12"


def test_all_of_a_card_is_never_more_units_than_it_has():
    world = CachedWorld(hami_node(24), hami_memory_factor=10)
    assert "no_such_hardware" in codes(world.check(gpus=1, vram="24577Mi"))
    assert limits(world, world.launch(gpus=1, vram="24Gi"))[MEMORY] == "2457"


@pytest.mark.parametrize(
    ("node", "settings", "size"),
    [
        (hami_node(48, model="Unheard of", labels=FEATURES), {}, 24),
        (hami_node(48), {}, 24),
        (hami_node(80, model="NVIDIA A100-SXM4-40GB"), {}, 40),
        (hami_node(48, model="Unheard of"), {"hami_memory_scaling": 2}, 24),
        (hami_node(48), {"hami_memory_scaling": 2}, 24),
        (hami_node(48, labels=FEATURES), {"hami_oversubscribe": True}, 48),
        (hami_node(12), {}, 12),
        (hami_node(12, model="Unheard of"), {"hami_memory_scaling": 0.5}, 12),
    ],
    ids=[
        "by its label",
        "by its model",
        "by the size in its name",
        "by the setting",
        "not divided twice",
        "oversubscribed",
        "scaled down",
        "scaled down by the setting",
    ],
)
def test_a_scaled_card_counts_as_no_more_than_its_real_size(node, settings, size):
    assert CachedWorld(node, **settings).free == [size * GIB]


@pytest.mark.parametrize(
    ("size", "more", "phase", "held"),
    [
        (12, {}, "Pending", 12),
        (12, {}, "Running", 12),
        (20, {}, "Pending", 20),
        (20, {}, "Running", 12),
        (8, {"restartPolicy": "Always"}, "Running", 20),
    ],
)
def test_an_init_containers_share_adds_up_only_if_it_is_a_sidecar(size, more, phase, held):
    world = CachedWorld(hami_node(24))
    pod = hami_pod(12, initContainers=[container(share(size), "init", **more)])
    notes = pod["metadata"]["annotations"]
    notes[ALLOCATED] = f"GPU-0,NVIDIA,{size * 1024},0:;{notes[ALLOCATED]}"
    world.put_pod(pod | {"status": {"phase": phase}})
    assert world.free == [(24 - held) * GIB]
