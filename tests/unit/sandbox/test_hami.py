"""The sandbox's HAMi chooses, refuses and completes pods as the real one does."""

from unittest.mock import Mock

import pytest

from labspawner.sandbox.description import HamiSettings
from labspawner.sandbox.hami.devices import NoFit, Share, allocate, devices_of
from labspawner.sandbox.hami.webhook import admit
from tests.unit.cluster.objects import CORES, GPU, MEMORY, container, hami_node, share

PERCENT = "nvidia.com/gpumem-percentage"
BINPACK = {"hami.io/gpu-scheduler-policy": "binpack"}
PRIVILEGED = {"securityContext": {"privileged": True}}


def two_cards():
    devices = devices_of(hami_node(24, 24))
    devices[0].type = "NVIDIA A100"
    return devices


def allocated(devices, limits, notes=None, quota=10**6, settings=None, **spec):
    spec["containers"] = [container(limits)]
    pod = {"metadata": {"annotations": notes or {}}, "spec": spec}
    return allocate(pod, devices, settings or HamiSettings(), lambda mib: mib <= quota)


def card(devices, limits, notes=None):
    ((only,),) = allocated(devices, limits, notes)
    return only.card


def denial(spec):
    scheduler = Mock(settings=HamiSettings(), is_in_quota=lambda _namespace, mib: mib <= 12288)
    return admit(spec, "lab", scheduler)


def test_it_spreads_by_default_so_that_a_large_pod_finds_no_card():
    devices = two_cards()
    assert [card(devices, share(8)) for _pod in range(2)] == ["GPU-1", "GPU-0"]
    with pytest.raises(NoFit, match=r"^2/2 CardInsufficientMemory$"):
        card(devices, share(24))


def test_it_packs_pods_that_ask_for_that():
    devices = two_cards()
    cards = [card(devices, share(size), BINPACK) for size in (8, 8, 24)]
    assert cards == ["GPU-1", "GPU-1", "GPU-0"]


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("use-gpuuuid", "GPU-9, GPU-0"),
        ("nouse-gpuuuid", "GPU-1"),
        ("use-gputype", "a10"),
        ("nouse-gputype", "T4,A30"),
    ],
)
def test_annotations_steer_a_pod_from_the_card_that_it_would_get(key, value):
    assert card(two_cards(), share(8), {f"nvidia.com/{key}": value}) == "GPU-0"


@pytest.mark.parametrize(
    ("state", "limits", "more", "verdict"),
    [
        ({}, {GPU: 3}, {}, "NodeInsufficientDevice"),
        ({"is_healthy": False}, share(1), {}, "2/2 CardNotHealth"),
        ({"used_slots": 10}, share(1), {}, "2/2 CardTimeSlicingExhausted"),
        ({"used_cores": 80}, share(1, 30), {}, "2/2 CardInsufficientCore"),
        ({"used_cores": 100}, share(1), {}, "2/2 CardComputeUnitsExhausted"),
        ({"used_slots": 1}, share(1, 100), {}, "2/2 ExclusiveDeviceAllocateConflict"),
        ({}, share(8), {"quota": 8191}, "2/2 ResourceQuotaNotFit"),
        ({}, share(1), {"notes": {"nvidia.com/use-gputype": "T4"}}, "2/2 CardTypeMismatch"),
        (
            {},
            share(1) | {GPU: 2},
            {"notes": {"nvidia.com/use-gpuuuid": "GPU-0"}},
            "1/2 AllocatedCardsInsufficientRequest, 1/2 CardUuidMismatch",
        ),
    ],
)
def test_it_refuses_in_hamis_words(state, limits, more, verdict):
    devices = two_cards()
    for device in devices:
        vars(device).update(state)
    with pytest.raises(NoFit) as raised:
        allocated(devices, limits, **more)
    assert str(raised.value) == verdict


@pytest.mark.parametrize(
    ("limits", "factor", "mib"),
    [({GPU: 1}, 1, 24576), ({GPU: 1, PERCENT: 25}, 1, 6144), ({GPU: 1, MEMORY: 3}, 1024, 3072)],
)
def test_how_much_memory_a_request_stands_for(limits, factor, mib):
    settings = HamiSettings(memory_factor=factor)
    assert allocated(two_cards(), limits, settings=settings) == [[Share("GPU-1", mib, 0)]]


def test_an_init_container_uses_the_room_and_quota_of_the_main_one():
    inits, devices = [container(share(20), "init")], devices_of(hami_node(24))
    shares = allocated(devices, share(20), quota=20480, initContainers=inits)
    assert shares == [[Share("GPU-0", 20480, 0)]] * 2


@pytest.mark.parametrize(
    ("given", "added"),
    [
        ({GPU: 1}, {CORES: "100"}),
        ({GPU: 1, PERCENT: 100}, {CORES: "100"}),
        ({GPU: 1, PERCENT: 50}, {}),
        ({MEMORY: 1024}, {GPU: "1"}),
        ({CORES: 30}, {GPU: "1"}),
    ],
)
def test_the_webhook_completes_a_request_and_sends_it_to_hami(given, added):
    spec = {"containers": [container(given)]}
    assert denial(spec) is None
    assert spec == {"containers": [container(given | added)], "schedulerName": "hami-scheduler"}


def test_the_webhook_leaves_a_pod_without_a_gpu_alone():
    spec = {"containers": [container({"cpu": 1}, **PRIVILEGED)], "nodeName": "owl"}
    assert (denial(spec), spec.keys()) == (None, {"containers", "nodeName"})


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ({"containers": [container(share(1), **PRIVILEGED)]}, "container main is privileged"),
        ({"containers": [container(share(1))], "nodeName": "owl"}, "pod has node assigned"),
        ({"containers": [container(share(8))] * 2}, "exceeding resource quota"),
        ({"containers": [container(share(8) | {GPU: 2})]}, "exceeding resource quota"),
        ({"containers": [container(share(8))], "initContainers": [container(share(8))]}, None),
    ],
)
def test_what_the_webhook_denies(spec, expected):
    assert denial(spec) == expected
