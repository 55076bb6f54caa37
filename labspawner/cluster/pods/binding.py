"""Holding a pod to the node and cards that were chosen for it, so that the promise is kept."""

from collections.abc import Iterable

from labspawner.cluster.client.api import Json
from labspawner.cluster.client.scheduling import keep_off_nodes, keep_to_node, send_to_node
from labspawner.cluster.gpus import Providers
from labspawner.cluster.objects.pods import containers_of, limits_of
from labspawner.core.ledger.fleet import Fleet
from labspawner.core.model.hardware import Node
from labspawner.core.model.request import Plan

# An autoscaler would end a notebook, or start a job over, to save a node.
DO_NOT_DISRUPT = {
    "karpenter.sh/do-not-disrupt": "true",
    "cluster-autoscaler.kubernetes.io/safe-to-evict": "false",
}


def pin_to_cards(pod: Json, plan: Plan, gpus: Providers, fleet: Fleet) -> bool:
    """Hold a pod to its plan's cards, and return whether that could be done.

    Call it before `give_cards`, whose own marks would pass for the operator's.
    """
    assignment = plan.workload.assignment
    if not (plan.cards and assignment and (node := fleet.nodes.get(assignment.node))):
        return False
    provider = gpus.of(plan.cards[0])
    # Several containers' parts may go on different cards, which the plan does not tell apart.
    asking = [each for each in containers_of(pod["spec"]) if gpus.asked(limits_of(each))]
    if len(asking) > 1 or not provider.may_pin(pod):
        return False
    provider.pin(pod, [card for card, _vram in assignment.cards])
    # Also for named cards: on a large cluster the scheduler looks at only some of the nodes.
    send_to_node(pod["spec"], node, fleet, must=True)
    return True


def prefer_its_node(pod: Json, plan: Plan, fleet: Fleet) -> None:
    """If a pod without a GPU goes to a GPU node, steer it to the one where it strands least."""
    assignment = plan.workload.assignment
    if assignment and not plan.cards and (node := fleet.nodes.get(assignment.node)) and node.cards:
        send_to_node(pod["spec"], node, fleet, must=False)


def confine(pod: Json, plan: Plan, fleet: Fleet, avoided: Iterable[Node]) -> None:
    """Keep a pod beside its volumes, off these nodes, and safe from an autoscaler's tidying."""
    if plan.tie and (node := fleet.nodes.get(plan.tie.node)):
        keep_to_node(pod["spec"], node)
    assignment = plan.workload.assignment
    keep_off_nodes(
        pod["spec"], avoided, fleet, fleet.named(assignment.node) if assignment else None
    )
    pod["metadata"]["annotations"] = DO_NOT_DISRUPT | pod["metadata"]["annotations"]
