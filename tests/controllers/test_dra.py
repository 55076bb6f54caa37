"""DRA's slices, claims and pods, as the cache turns them into cards and charges."""

from itertools import permutations

import pytest

from labspawner.cluster.client.api import (
    PODS,
    RESOURCE_CLAIM_TEMPLATES,
    RESOURCE_CLAIMS,
    RESOURCE_SLICES,
)
from labspawner.cluster.pods.cards import give_cards
from labspawner.core.base.resources import GIB
from labspawner.core.model.hardware import Constraints
from labspawner.core.model.request import Template
from tests.controllers.cached_world import CachedWorld
from tests.unit.builders import codes, words
from tests.unit.cluster.objects import FEATURES, GPU, container, node_object

DRIVER, NAMESPACE = "gpu.nvidia.com", "lab-vision"
ONE_GPU = {"devices": {"requests": [{"name": "gpu", "exactly": {"deviceClassName": DRIVER}}]}}


@pytest.fixture(autouse=True)
def every_object_is_read(caplog):
    yield
    assert not caplog.get_records("call")


def device(name, size=24, type="gpu", model="NVIDIA A30", **more):
    attributes = {"type": type, "productName": model, **more}
    typed = {key: {"string": value} for key, value in attributes.items()}
    capacity = {"memory": {"value": f"{size}Gi"}} if size else {}
    return {"name": name, "attributes": typed, "capacity": capacity}


def put_slice(world, *devices, name="slice", generation=1, of=1, driver=DRIVER):
    pool = {"name": "owl", "generation": generation, "resourceSliceCount": of}
    spec = {"driver": driver, "nodeName": "owl", "pool": pool, "devices": list(devices)}
    world.api.put_as_other(RESOURCE_SLICES.path(name=name), {"spec": spec})


def put_claim(world, *devices, **more):
    results = [{"driver": DRIVER, "pool": "owl", "device": each, **more} for each in devices]
    claim = {"spec": ONE_GPU, "status": {"allocation": {"devices": {"results": results}}}}
    world.api.put_as_other(RESOURCE_CLAIMS.path(NAMESPACE, "claim"), claim)


def put_template(world):
    path = RESOURCE_CLAIM_TEMPLATES.path(NAMESPACE, "template")
    world.api.put_as_other(path, {"spec": {"spec": ONE_GPU}})


def put_pod(world, name="pod", phase="Running", is_templated=False, **spec):
    claim, status = {"name": "gpu", "resourceClaimName": "claim"}, {"phase": phase}
    if is_templated:
        status["resourceClaimStatuses"] = [claim]
        claim = {"name": "gpu", "resourceClaimTemplateName": "template"}
    spec |= {"nodeName": "owl", "containers": [container({})], "resourceClaims": [claim]}
    return world.put_pod({"spec": spec, "status": status}, name, NAMESPACE)


def with_devices(*devices):
    world = CachedWorld(node_object())
    put_slice(world, *devices)
    return world


def charged(world):
    world.ledger.place_pending()
    return world.ledger.used(NAMESPACE).vram


def test_a_new_generation_is_used_only_once_all_of_its_slices_are_there():
    world = with_devices(device("gpu-0"))
    put_slice(world, device("gpu-1", 40), name="new-a", generation=2, of=2)
    assert not any(world.free)
    put_slice(world, device("gpu-2", 80), name="new-b", generation=2, of=2)
    assert world.free == [40 * GIB, 80 * GIB]


@pytest.mark.parametrize(
    ("given", "free"),
    [
        (device("gpu-0", type="vfio"), []),
        (device("gpu-0", None), [24]),
        (device("gpu-0", None, model="Unheard of"), []),
        (device("gpu-0", None, "mig", profile="1g.6gb"), [6]),
        (device("gpu-0") | {"taints": [{"key": "xid", "effect": "NoSchedule"}]}, [0]),
    ],
    ids=["vfio", "sized by its model", "no size", "a slice sized by its profile", "tainted"],
)
def test_which_devices_can_be_handed_out(given, free):
    assert with_devices(given).free == [each * GIB for each in free]


def test_a_device_of_unknown_size_is_not_taken_for_a_cluster_without_gpus():
    world = with_devices(device("gpu-0", None, model="Unheard of"))
    assert "does not know the VRAM" in words(world.check(gpus=1))


def test_another_drivers_devices_are_not_cards():
    world = CachedWorld(node_object())
    put_slice(world, device("gpu-0"), driver="gpu.example.org")
    assert world.free == []


@pytest.mark.parametrize(("units", "provider"), [(2, "whole"), (0, "dra")])
def test_cards_are_not_counted_twice_beside_a_device_plugin(units, provider):
    world = CachedWorld(node_object({GPU: units}, FEATURES))
    put_slice(world, device("gpu-0"), device("gpu-1"))
    assert [card.kind.provider for card in world.node.cards if card.healthy] == [provider] * 2


@pytest.mark.parametrize("decides_between", [False, True])
def test_objects_give_the_same_ledger_in_every_order(decides_between):
    steps = {
        "node": lambda world: world.put_node(node_object()),
        "slice": lambda world: put_slice(world, device("gpu-0", 80), device("gpu-1", 40)),
        "claim": lambda world: put_claim(world, "gpu-0"),
        "template": put_template,
        "pod": lambda world: put_pod(world, is_templated=True),
    }
    for order in permutations(steps):
        world = CachedWorld()
        for step in order:
            steps[step](world)
            if decides_between:
                world.ledger.place_pending()
        assert (world.free, charged(world)) == ([0, 40 * GIB], 80 * GIB), order


def test_a_pod_is_charged_by_its_template_until_its_claim_is_seen():
    world = with_devices(device("gpu-0"))
    put_template(world)
    put_pod(world, is_templated=True)
    assert (world.free, charged(world)) == ([0], 24 * GIB)


@pytest.mark.parametrize("is_deleted", [False, True])
def test_a_shared_claim_is_charged_once_and_passes_to_the_pod_that_stays(is_deleted):
    world = with_devices(device("gpu-0"), device("gpu-1"))
    put_claim(world, "gpu-1")
    for name in ("first", "second"):
        put_pod(world, name)
    for name in ("first", "second"):
        assert (world.free, charged(world)) == ([24 * GIB, 0], 24 * GIB)
        if not is_deleted:
            put_pod(world, name, "Succeeded")
        else:
            world.api.remove(PODS.path(NAMESPACE, name))
    assert (world.free, charged(world)) == ([24 * GIB] * 2, 0)


def test_a_shared_claim_is_held_while_a_pod_that_has_no_node_names_it_first():
    world = with_devices(device("gpu-0"))
    put_claim(world, "gpu-0")
    claims = [{"name": "gpu", "resourceClaimName": "claim"}]
    pending = {"spec": {"containers": [container({})], "resourceClaims": claims}}
    world.put_pod(pending, "pending", NAMESPACE)
    put_pod(world)
    assert world.free == [0]


def test_a_monitors_claim_takes_no_card():
    world = with_devices(device("gpu-0"))
    request = {"name": "all", "exactly": {"deviceClassName": DRIVER, "adminAccess": True}}
    put_claim(world, "gpu-0", adminAccess=True)
    path = RESOURCE_CLAIMS.path(NAMESPACE, "claim")
    world.api.put_as_other(path, {"spec": {"devices": {"requests": [request]}}})
    put_pod(world)
    assert (world.free, charged(world)) == ([24 * GIB], 0)


def test_a_device_of_a_pod_of_lower_priority_is_not_free():
    world = with_devices(device("gpu-0"))
    put_claim(world, "gpu-0")
    put_pod(world, priority=-10)
    urgent = Template(constraints=Constraints(priority=10))
    assert codes(world.check(template=urgent, gpus=1)) == ["cluster_full"]


def test_while_the_driver_restarts_pods_stay_charged_and_work_can_wait():
    devices = device("gpu-0"), device("gpu-1")
    world = with_devices(*devices)
    put_claim(world, "gpu-0")
    put_pod(world)
    world.api.remove(RESOURCE_SLICES.path(name="slice"))
    assert (charged(world), codes(world.check(gpus=1))) == (24 * GIB, ["cluster_full"])
    put_slice(world, *devices, name="again")
    assert (charged(world), world.free) == (24 * GIB, [0, 24 * GIB])


def test_the_quota_allows_as_many_devices_of_each_class_as_of_its_smallest():
    world = with_devices(
        device("a", 24), device("b", 80), device("c", 10, "mig", profile="1g.10gb")
    )
    quota = world.gpus.quota(50 * GIB, world.snapshot.card_kinds)
    assert {key: value for key, value in quota.items() if "deviceclass" in key} == {
        "gpu.nvidia.com.deviceclass.resource.k8s.io/devices": "2",
        "mig.nvidia.com.deviceclass.resource.k8s.io/devices": "5",
    }


def test_a_launch_claims_devices_like_those_that_it_was_charged_for():
    world = with_devices(device("a"), device("b"), device("c", 80, model="NVIDIA A100"))
    plan, main = world.launch(gpus=2, vram="8Gi"), container({"cpu": "1"})
    pod = {"metadata": {"annotations": {}, "labels": {}}, "spec": {"containers": [main]}}
    give_cards(pod, plan, world.gpus, world.ledger.fleet)
    (template,) = world.gpus.of(plan.cards[0]).objects_for(pod, plan.cards)
    (request,) = template["spec"]["spec"]["devices"]["requests"]
    same_model = 'device.attributes["gpu.nvidia.com"].productName == "NVIDIA A30"'
    assert request["exactly"] == {
        "deviceClassName": DRIVER,
        "count": 2,
        "selectors": [{"cel": {"expression": same_model}}],
    }
    (claim,) = pod["spec"]["resourceClaims"]
    assert claim["resourceClaimTemplateName"] == template["metadata"]["name"]
    assert main["resources"] == {"limits": {"cpu": "1"}, "claims": [{"name": claim["name"]}]}
    assert plan.demand.vram == 48 * GIB
