"""How a pod is held to its cards and kept off nodes, with and without Karpenter."""

from dataclasses import replace

import pytest

from labspawner.cluster.client.scheduling import keep_off_nodes, read_constraints
from labspawner.cluster.gpus import Providers
from labspawner.cluster.gpus.hami import USE_CARDS, Hami
from labspawner.cluster.pods.binding import confine, pin_to_cards, prefer_its_node
from labspawner.core.model.hardware import HOST_NAME, Pool, Taint
from tests.unit.builders import World, lab, node
from tests.unit.cluster.objects import container, share

GPUS = Providers.standard(Hami())
KARPENTER = {"karpenter.sh/nodepool": "gpus"}


def host(name, labels=None, **more):
    return node(name, labels={HOST_NAME: name, **(labels or {})}, **more)


def world_of(*nodes, **policy):
    return World(nodes, [lab(size="XXL")], **policy)


def pod_with(annotations=None, **spec):
    spec = {"containers": [container(share(8))], **spec}
    return {"metadata": {"annotations": dict(annotations or {})}, "spec": spec}


def allowed(pod, world):
    constraints = read_constraints(pod["spec"], {})
    return [name for name, each in world.ledger.nodes.items() if constraints.allow(each)]


def node_affinity(pod):
    return pod["spec"]["affinity"]["nodeAffinity"]


def only_prefers(operator, name):
    line = {"key": HOST_NAME, "operator": operator, "values": [name]}
    preference = {"weight": 100, "preference": {"matchExpressions": [line]}}
    return {"preferredDuringSchedulingIgnoredDuringExecution": [preference]}


@pytest.mark.parametrize("make", [host, node], ids=["by its label", "by its name"])
def test_a_pinned_pod_names_its_cards_and_can_land_only_on_their_node(make):
    world, pod = world_of(make("large", cards=(80, 80)), make("small")), pod_with()
    assert pin_to_cards(pod, world.launch(gpus=2, vram="8Gi"), GPUS, world.ledger.fleet)
    assert pod["metadata"]["annotations"] == {USE_CARDS: "small-0,small-1"}
    assert allowed(pod, world) == ["small"]
    assert ("matchFields" in str(pod)) == (make is node)


@pytest.mark.parametrize(
    "pod",
    [
        pod_with({"nvidia.com/use-gputype": "A30"}),
        pod_with({"nvidia.com/nouse-gputype": "A30"}),
        pod_with({"nvidia.com/use-gpuuuid": "GPU-theirs"}),
        pod_with({"nvidia.com/nouse-gpuuuid": "node-0"}),
        pod_with({"nvidia.com/numa-bind": "true"}),
        pod_with(initContainers=[container(share(4), "init")]),
    ],
)
def test_a_pod_with_wishes_that_the_ledger_does_not_read_is_left_as_it_is(pod):
    world, before = world_of(host("node")), str(pod)
    assert not pin_to_cards(pod, world.launch(gpus=1, vram="8Gi"), GPUS, world.ledger.fleet)
    assert str(pod) == before


def test_a_pod_for_a_node_that_is_yet_to_come_is_not_pinned():
    world, pod = world_of(pools=(Pool(node("pool", labels={"pool": "a"})),)), pod_with()
    assert not pin_to_cards(pod, world.launch(gpus=1, vram="8Gi"), GPUS, world.ledger.fleet)
    assert pod == pod_with()


def test_under_karpenter_a_pinned_pod_only_prefers_its_node():
    world, pod = world_of(host("node", KARPENTER)), pod_with()
    assert pin_to_cards(pod, world.launch(gpus=1, vram="8Gi"), GPUS, world.ledger.fleet)
    assert node_affinity(pod) == only_prefers("In", "node")


@pytest.mark.parametrize(
    "world",
    [
        world_of(host("closed"), host("other", KARPENTER)),
        world_of(host("closed"), pools=(Pool(node("pool", labels=KARPENTER)),)),
    ],
    ids=["known by a node", "known by a pool"],
)
def test_under_karpenter_no_node_is_ruled_out_by_name(world):
    pod = pod_with()
    keep_off_nodes(pod["spec"], [world.ledger.nodes["closed"]], world.ledger.fleet)
    assert node_affinity(pod) == only_prefers("NotIn", "closed")


def test_a_pod_for_a_node_that_karpenter_does_not_manage_is_still_held_to_it():
    world, pod = world_of(host("own"), host("cloud", KARPENTER, cards=(80,))), pod_with()
    assert pin_to_cards(pod, world.launch(gpus=1, vram="8Gi"), GPUS, world.ledger.fleet)
    assert allowed(pod, world) == ["own"]


def test_a_node_is_ruled_out_of_each_of_the_operators_alternatives():
    world = world_of(*(host(name, {"zone": name[0]}) for name in ("a1", "a2", "b1", "b2", "c1")))
    terms = [
        {"matchExpressions": [{"key": "zone", "operator": "In", "values": [zone]}]} for zone in "ab"
    ]
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}
    pod, nodes = pod_with(affinity={"nodeAffinity": required}), world.ledger.nodes
    keep_off_nodes(pod["spec"], [nodes["a1"], nodes["b1"]], world.ledger.fleet)
    assert allowed(pod, world) == ["a2", "b2"]


@pytest.mark.parametrize(
    "change",
    [{"cordoned": True}, {"labels": {}}, {"taints": (Taint("pool", "paid", "NoSchedule"),)}],
    ids=["cordoned", "not selected", "not tolerated"],
)
def test_a_node_that_the_pod_could_not_land_on_is_not_named(change):
    closed = replace(host("closed", {"pool": "gpus"}), **change)
    pod = pod_with(nodeSelector={"pool": "gpus"})
    keep_off_nodes(pod["spec"], [closed], world_of(closed).ledger.fleet)
    assert "affinity" not in pod["spec"]


@pytest.mark.parametrize("cards", [(24,), ()])
def test_a_pod_without_a_gpu_is_steered_only_among_gpu_nodes(cards):
    world, pod = world_of(host("node", cards=cards)), pod_with()
    prefer_its_node(pod, world.launch(gpus=0), world.ledger.fleet)
    steered = {"nodeAffinity": only_prefers("In", "node")}
    assert pod["spec"].get("affinity") == (steered if cards else None)


@pytest.mark.parametrize("operators", [{}, {"karpenter.sh/do-not-disrupt": "false"}])
def test_an_autoscaler_is_told_to_leave_it_unless_the_operator_said_otherwise(operators):
    world, pod = world_of(host("node")), pod_with(operators)
    confine(pod, world.launch(), world.ledger.fleet, [])
    assert pod["metadata"]["annotations"] == {
        "karpenter.sh/do-not-disrupt": "true",
        "cluster-autoscaler.kubernetes.io/safe-to-evict": "false",
        **operators,
    }
