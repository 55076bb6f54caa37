"""Nodes that are away for a while, and nodes whose cards only a cloud's labels describe."""

import pytest

from labspawner.core.base.resources import GIB, MIB
from labspawner.core.model.cards import Enforcement
from tests.controllers.cached_world import CachedWorld
from tests.unit.builders import codes, words
from tests.unit.cluster.objects import FEATURES, GPU, node_object

GKE = {"cloud.google.com/gke-accelerator": "nvidia-l4"}
AWS = {
    "karpenter.k8s.aws/instance-gpu-name": "a10g",
    "karpenter.k8s.aws/instance-gpu-memory": "22888",
}
AMD = {"amd.com/gpu.vram": "192G"}


@pytest.mark.parametrize(
    ("taint", "passing", "code"),
    [
        ("karpenter.sh/disrupted", [], "cluster_full"),
        ("ToBeDeletedByClusterAutoscaler", [], "cluster_full"),
        ("node.cilium.io/agent-not-ready", [], "cluster_full"),
        ("example.org/burn-in", ["example.org/"], "cluster_full"),
        ("example.org/burn-in", [], "no_such_hardware"),
    ],
)
def test_work_can_wait_for_a_tainted_node_only_if_the_taint_passes(taint, passing, code):
    world = CachedWorld(node_object({GPU: 2}, FEATURES, taints=[taint]), passing_taints=passing)
    assert codes(world.check(gpus=1)) == [code]


@pytest.mark.parametrize(
    ("before", "labels"),
    [(None, FEATURES), (FEATURES, dict.fromkeys(FEATURES)), (GKE, GKE), (None, GKE), (None, AWS)],
    ids=[
        "known by its labels",
        "remembered when its labels go",
        "remembered on a cloud",
        "known by GKE's labels",
        "known by Karpenter's labels",
    ],
)
def test_work_can_wait_for_a_device_plugin_that_is_away(before, labels):
    world = CachedWorld(*([node_object({GPU: 2}, before)] if before else []))
    world.put_node(node_object({GPU: 0}, labels))
    refusal = world.check(gpus=1)
    assert codes(refusal) == ["cluster_full"]
    assert "out of service" in words(refusal)
    world.put_node(node_object({GPU: 2}, before or labels))
    assert codes(world.check(gpus=1)) == []


@pytest.mark.parametrize(
    ("units", "labels", "expected"),
    [
        ({GPU: 1}, GKE, ("NVIDIA L4", 23034, Enforcement.HARDWARE)),
        (
            {GPU: 2},
            GKE | {"cloud.google.com/gke-max-shared-clients-per-gpu": "2"},
            ("NVIDIA L4", 11517, Enforcement.NONE),
        ),
        (
            {GPU: 7},
            {
                "cloud.google.com/gke-accelerator": "nvidia-tesla-a100",
                "cloud.google.com/gke-gpu-partition-size": "1g.5gb",
            },
            ("NVIDIA Tesla A100 MIG 1g.5gb", 5120, Enforcement.HARDWARE),
        ),
        ({GPU: 1}, AWS, ("NVIDIA A10G", 22888, Enforcement.HARDWARE)),
        (
            {GPU: 4},
            AWS | {"karpenter.k8s.aws/instance-gpu-count": "1"},
            ("NVIDIA A10G", 5722, Enforcement.NONE),
        ),
        ({GPU: 8}, FEATURES | {f"{GPU}.replicas": "1"}, ("NVIDIA A30", 6144, Enforcement.NONE)),
        ({"amd.com/spx_nps1": 8}, AMD, ("AMD GPU 192GB", 196608, Enforcement.HARDWARE)),
    ],
    ids=[
        "GKE",
        "GKE's sharing",
        "GKE's slices",
        "Karpenter",
        "Karpenter with sharing",
        "sharing that the labels omit",
        "an unpartitioned AMD card",
    ],
)
def test_labels_that_tell_the_vram_are_used(units, labels, expected):
    ((kind, number),) = CachedWorld(node_object(units, labels)).node.kinds.items()
    assert (kind.model, kind.vram // MIB, kind.enforcement) == expected
    assert {kind.resource: number} == units


@pytest.mark.parametrize(
    "node",
    [
        node_object({GPU: 1}, {"cloud.google.com/gke-accelerator": "nvidia-unheard-of"}),
        node_object({GPU: 5}, FEATURES),
        node_object({GPU: 20}, FEATURES, {"hami.io/node-handshake": "Requesting"}),
        node_object({"amd.com/cpx_nps4": 64}, AMD),
    ],
    ids=["an unknown model", "uneven shares", "HAMi before it registers", "AMD's partitions"],
)
def test_vram_that_nothing_tells_is_not_guessed(node):
    assert "does not know the VRAM" in words(CachedWorld(node).check(gpus=1))


def test_the_operators_description_beats_a_clouds_labels_but_not_feature_discoverys():
    described = [{"labels": GKE, "vram": "20Gi"}]
    sizes = [
        CachedWorld(node_object({GPU: 2}, labels), gpu_nodes=described).free
        for labels in (GKE, GKE | FEATURES)
    ]
    assert sizes == [[20 * GIB] * 2, [24 * GIB] * 2]


def test_work_can_wait_for_the_plugin_of_a_node_that_the_operator_described():
    world = CachedWorld(node_object({GPU: 0}), gpu_nodes=[{"vram": "20Gi"}])
    assert codes(world.check(gpus=1)) == ["cluster_full"]
