"""Where a launch that was admitted goes. A preview or a fix only needs to know that it fits."""

from collections.abc import Iterator
from dataclasses import replace

from labspawner.core.admission.checks.cluster import on_cards, with_affinity
from labspawner.core.ledger.node_fit import suits
from labspawner.core.ledger.node_usage import NodeUsage
from labspawner.core.ledger.reclaim import least_reclaiming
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
    usage, places = usage or snapshot.node_usage, list(_places(snapshot, plan))
    if stay and any(snapshot.node_usage.can_hold(stay, each) for each in places):
        return on_cards(snapshot, plan, stay)
    may_displace = snapshot.ledger.node_usage.spare_jobs and not plan.workload.is_spare
    if may_displace and (assignment := _among_spare_jobs(snapshot, usage, places)):
        return on_cards(snapshot, plan, assignment)
    for needs in places:
        tries = [needs]
        if usage.could_preempt(needs.constraints):
            # Nothing is preempted while there is room elsewhere.
            tries.insert(0, _without_preempting(needs))
        for each in tries:
            if assignment := snapshot.ledger.packing.best(usage.candidates(each), each):
                return on_cards(snapshot, plan, assignment)
    return None


def nodes_kept_from(snapshot: Snapshot, plan: Plan, behind_waiters: NodeUsage) -> list[Node]:
    """The nodes on which it would take room that is kept for a waiter, or promised to others."""
    needs, assignment = plan.places_to_try[-1].on_idle_room, plan.workload.assignment
    names = {*behind_waiters.waited_for, *(node for node, _id in plan.closed_cards)}
    if plan.booking:
        names.update(snapshot.ledger.nodes)
    names.discard(assignment.node if assignment else "")
    return [
        node
        for node in filter(None, map(snapshot.ledger.nodes.get, sorted(names)))
        if suits(node, needs) and not fitting([behind_waiters.candidate(node, needs)], needs)
    ]


def cards_kept_from(snapshot: Snapshot, plan: Plan, behind_waiters: NodeUsage) -> list[str]:
    """The ids of the cards on which it would take VRAM that is kept for a waiter, or promised."""
    ask, usage = plan.workload.needs.gpu, snapshot.ledger.node_usage
    kept = sorted(id for _node, id in plan.closed_cards)
    own = dict(plan.workload.assignment.cards) if plan.workload.assignment else {}
    for node in filter(None, map(snapshot.ledger.nodes.get, sorted(behind_waiters.waited_for))):
        free, left = usage.room(node), behind_waiters.room(node)
        kept += [
            card.id
            for card in node.cards
            if ask and left.vram(card) < min(free.vram(card), ask.takes_of(card))
        ]
    return [card for card in dict.fromkeys(kept) if card not in own]


def _among_spare_jobs(
    snapshot: Snapshot, usage: NodeUsage, places: list[Needs]
) -> Assignment | None:
    """Idle room, or else that of the fewest spare jobs. No node is added while they have room."""
    for needs in (_without_preempting(each.on_idle_room) for each in places):
        present = (each for each in usage.candidates(needs) if not each.node.future)
        if assignment := snapshot.ledger.packing.best(present, needs):
            return assignment
    reclaimed = (least_reclaiming(snapshot.ledger.node_usage, usage, each) for each in places)
    return next(filter(None, reclaimed), None)


def _without_preempting(needs: Needs) -> Needs:
    return replace(needs, constraints=replace(needs.constraints, preempts=False))


def _places(snapshot: Snapshot, plan: Plan) -> Iterator[Needs]:
    """Its needs with those of its volumes, the best first."""
    for needs in plan.places_to_try:
        for volume in plan.volumes:
            if reach := snapshot.ledger.reach.get(volume.backing or ""):
                needs = with_affinity(needs, reach)
        if plan.tie:
            yield replace(needs, constraints=needs.constraints.only_on(plan.tie.node))
        if plan.tie is None or plan.tie.can_give_way:
            yield needs
