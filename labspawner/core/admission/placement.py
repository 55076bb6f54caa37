"""Where a launch that was admitted goes. A preview or a fix only needs to know that it fits."""

from dataclasses import replace

from labspawner.core.admission.checks.cluster import on_cards, with_affinity
from labspawner.core.ledger.node_fit import suits
from labspawner.core.ledger.node_usage import NodeUsage
from labspawner.core.ledger.scoring import fitting
from labspawner.core.ledger.snapshot import Snapshot
from labspawner.core.model.hardware import Assignment, Needs, Node
from labspawner.core.model.request import Plan


def place(
    snapshot: Snapshot, plan: Plan, usage: NodeUsage | None = None, stay: Assignment | None = None
) -> Plan | None:
    """The plan on the node and cards where it wastes least, or None if there is no room.

    It remains at `stay` if it fits there. `usage` stands in for the snapshot's.
    """
    usage, needs = usage or snapshot.node_usage, _needs_with_volumes(snapshot, plan)
    if stay and snapshot.node_usage.can_hold(stay, needs):
        return on_cards(snapshot, plan, stay)
    tries = [needs]
    if usage.could_preempt(needs.constraints):
        # Nothing is preempted while there is room elsewhere.
        tries.insert(0, replace(needs, constraints=replace(needs.constraints, preempts=False)))
    for each in tries:
        if assignment := snapshot.ledger.packing.best(usage.candidates(each), each):
            return on_cards(snapshot, plan, assignment)
    return None


def nodes_kept_from(snapshot: Snapshot, plan: Plan, behind_waiters: NodeUsage) -> list[Node]:
    """The nodes on which it would take room that is kept for a waiter."""
    needs, assignment = plan.workload.needs, plan.workload.assignment
    names = behind_waiters.waited_for.keys() - {assignment.node if assignment else ""}
    nodes = filter(None, map(snapshot.ledger.nodes.get, sorted(names)))
    return [
        node
        for node in nodes
        if suits(node, needs) and not fitting([behind_waiters.candidate(node, needs)], needs)
    ]


def cards_kept_from(snapshot: Snapshot, plan: Plan, behind_waiters: NodeUsage) -> list[str]:
    """The ids of the cards on which it would take VRAM that is kept for a waiter."""
    ask, usage, kept = plan.workload.needs.gpu, snapshot.ledger.node_usage, []
    own = dict(plan.workload.assignment.cards) if plan.workload.assignment else {}
    for node in filter(None, map(snapshot.ledger.nodes.get, sorted(behind_waiters.waited_for))):
        free, left = usage.room(node), behind_waiters.room(node)
        kept += [
            card.id
            for card in node.cards
            if ask and left.vram(card) < min(free.vram(card), ask.takes_of(card))
        ]
    return [card for card in kept if card not in own]


def _needs_with_volumes(snapshot: Snapshot, plan: Plan) -> Needs:
    needs = plan.workload.needs
    for volume in plan.volumes:
        if reach := snapshot.ledger.reach.get(volume.backing or ""):
            needs = with_affinity(needs, reach)
    if plan.tie:
        needs = replace(needs, constraints=needs.constraints.only_on(plan.tie.node))
    return needs
