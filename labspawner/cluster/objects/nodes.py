"""Reading a node."""

from labspawner.cluster.client.api import Json
from labspawner.cluster.client.labelling import is_deleting, labels_of
from labspawner.cluster.client.quantities import millicores, whole
from labspawner.cluster.gpus import Providers
from labspawner.cluster.gpus.resources import advertised
from labspawner.core.base.amounts import LARGEST_SIZE
from labspawner.core.model.cards import Card
from labspawner.core.model.hardware import Node, Taint

# Taints for temporary states. A launch can wait for such a node, but not for an operator's taint.
_PASSING = (
    "node.kubernetes.io/",
    "node.cloudprovider.kubernetes.io/",
    "node.cluster.x-k8s.io/uninitialized",
    "readiness.k8s.io/",
    "ToBeDeletedByClusterAutoscaler",
    "ignore-taint.cluster-autoscaler.kubernetes.io/",
    "startup-taint.cluster-autoscaler.kubernetes.io/",
    "status-taint.cluster-autoscaler.kubernetes.io/",
    "karpenter.sh/disrupt",
    "karpenter.sh/unregistered",
    "aws-node-termination-handler/",
    "cloud.google.com/impending-node-termination",
)
# How network and storage plugins end theirs: node.cilium.io/agent-not-ready, cni.istio.io/not-ready
_NOT_READY = "not-ready"
_MOST_CARDS = 64


def needed_fields(node: Json) -> Json:
    """A node without what is never read, such as its list of images."""
    status = node.get("status", {})
    kept = {key: status[key] for key in ("capacity", "allocatable", "conditions") if key in status}
    return {**node, "status": kept}


def read_cards(node: Json, gpus: Providers) -> tuple[Card, ...] | None:
    """A node's cards, or None if what describes them makes no sense."""
    try:
        cards = gpus.cards(node)
    except (AttributeError, KeyError, OverflowError, RecursionError, TypeError, ValueError):
        return None
    # Every lab's form and quota is made from the kinds of card, so none may be absurd.
    are_sound = all(
        0 < kind.vram <= LARGEST_SIZE and kind.model.isprintable() and len(kind.model) < 256
        for kind in {card.kind for card in cards}
    )
    return (
        cards if are_sound and sum(card.kind.divisible for card in cards) <= _MOST_CARDS else None
    )


def read_node(node: Json, cards: tuple[Card, ...], passing_taints: tuple[str, ...] = ()) -> Node:
    """`passing_taints` are the starts of more keys that mark a temporary state."""
    spec, status = node.get("spec", {}), node.get("status", {})
    allocatable = status.get("allocatable", {})
    taints = [
        Taint(taint["key"], taint.get("value", ""), taint["effect"])
        for taint in spec.get("taints", ())
        if taint["effect"] != "PreferNoSchedule"
    ]
    lasting = tuple(
        taint
        for taint in taints
        if not (taint.key.startswith(_PASSING + passing_taints) or taint.key.endswith(_NOT_READY))
    )
    ready = any(
        (condition["type"], condition["status"]) == ("Ready", "True")
        for condition in status.get("conditions", ())
    )
    withdrawn = spec.get("unschedulable") or is_deleting(node) or len(lasting) < len(taints)
    return Node(
        name=node["metadata"]["name"],
        cpu=millicores(allocatable.get("cpu", 0)),
        memory=whole(allocatable.get("memory", 0)),
        pods=whole(allocatable.get("pods", 0)),
        cards=cards,
        labels=labels_of(node),
        taints=lasting,
        available=ready and not withdrawn,
        answers=ready,
        cordoned=bool(spec.get("unschedulable")),
        unsized=tuple(sorted(advertised(node).keys() - {card.kind.resource for card in cards})),
    )
