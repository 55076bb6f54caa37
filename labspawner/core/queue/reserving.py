"""What a waiter keeps from those behind it, so that a stream of small launches cannot starve it.

One that fits keeps all that it asks for, until it has started. Any other keeps only what it lacks,
and only as far out as it is stuck: in its lab, under its tenant's cap, or on the one node that is
nearest to having room. Room on nodes counts against the waiter's lab, tenant and person: together
their waiters keep no more of it than they could run at once. Nobody keeps what those ahead have
kept in full already, so the number of reservations follows the cluster's size, not the waitlist's.
A spare job keeps nothing until it fits, and nobody keeps a card that is promised to others.

For example, five cards of 80 GiB are half used, and a lab with 80 GiB queues five jobs that each
want a whole card. The first keeps one card, with its 40 GiB that are free, and no CPU or memory.
The lab could not run a second beside it, so the other four keep nothing, and another lab's notebook
of 1 GiB starts on one of the other cards.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace

from labspawner.core.admission.checks.person import over_person_limit
from labspawner.core.admission.decision import Decision
from labspawner.core.base.refusals import Code, Kind, Shortage
from labspawner.core.base.resources import NOTHING, Resource, Resources
from labspawner.core.ledger.node_fit import NodeFree, suits
from labspawner.core.ledger.reservations import Reservation
from labspawner.core.ledger.scoring import closest, fitting, large_enough
from labspawner.core.ledger.snapshot import Snapshot
from labspawner.core.model.hardware import USUAL, Assignment, Needs, Node
from labspawner.core.model.holdings import Workload
from labspawner.core.model.labs import Person
from labspawner.core.model.policy import Limit
from labspawner.core.model.request import Plan
from labspawner.core.queue.order import Turn


@dataclass(frozen=True)
class Claim:
    """What a waiter would keep, and whether that is worth keeping."""

    reservation: Reservation | None = None
    takes_something: bool = False
    """Whether it keeps anything that those ahead have left."""
    is_unaffordable: bool = False


def claim_for(
    snapshot: Snapshot, decision: Decision, person: Person, promised: Assignment | None
) -> Claim:
    """What a waiter keeps. `promised` is the room that its forecast counts on."""
    plan, shortages = decision.plan, _room_lacking(decision)
    if plan is None:
        return Claim()
    asked = plan.workload
    is_capped = asked.is_budgeted and snapshot.policy.tenant(plan.lab.tenant).limit
    tenant = plan.lab.tenant if is_capped else None
    run = replace(asked, id=f"waiting-{asked.id}", claims=(), waits_as=asked.kind)
    if not decision.reasons:
        return Claim(Reservation(run, tenant), takes_something=True)
    if not shortages or asked.is_spare:
        return Claim()

    code, lacking = shortages[0].code, {each.resource for each in shortages}
    short = Resources(*(run.demand[each] if each in lacking else 0 for each in Resource))
    if code is not Code.CLUSTER_FULL:
        waiter = replace(run, kind=Kind.WAITER, demand=short, assignment=None)
        if code is Code.LAB_FULL:
            tenant, ahead = None, snapshot.reserved_in(plan.lab)
        else:
            ahead = snapshot.reserved_in_tenant(plan.lab.tenant)
        kept = _total(ahead)
        is_left = any(kept[each.resource] < each.limit for each in shortages)
        return Claim(Reservation(waiter, tenant), takes_something=is_left)

    if not _could_run_beside_its_own(snapshot, plan, person):
        return Claim(is_unaffordable=True)
    if promised and not promised.card_keys.isdisjoint(plan.closed_cards):
        promised = None
    if (assignment := promised or _nearest_assignment(snapshot, plan.places_to_try[-1])) is None:
        return Claim()
    needs = replace(run.needs, cpu=short.cpu, memory=short.memory)
    waiter = replace(run, kind=Kind.WAITER, demand=NOTHING, needs=needs, assignment=assignment)
    takes_something = promised is not None or _is_any_free(snapshot, needs, assignment)
    return Claim(Reservation(waiter, tenant, run), takes_something)


def could_matter(
    snapshot: Snapshot, turn: Turn, nodes: Collection[str], *, is_promised: bool
) -> bool:
    """Whether a change of the room on these nodes could change what a waiter gets or keeps."""
    kept = turn.reservation.workload.assignment if turn.reservation else None
    if turn.is_ready or (kept and kept.node in nodes):
        return True
    fleet, usage = snapshot.ledger.fleet, snapshot.node_usage
    changed = list(filter(None, map(fleet.named, nodes)))
    kept_node = fleet.named(kept.node) if kept else None
    for decision in turn.decision.tried or [turn.decision]:
        if decision.plan is None or any(each.code is Code.VOLUME_BUSY for each in decision.reasons):
            return True
        needs = decision.plan.workload.needs
        if decision.plan.closed_cards and decision.plan.workload.gpus > 1:
            # A card on any node may be one that it can trade.
            return True
        rooms = [usage.candidate(node, needs) for node in changed if suits(node, needs)]
        if fitting(rooms, needs):
            return True
        rooms = [each for each in large_enough(rooms, needs) if each.free or needs.gpu is None]
        if not rooms or is_promised or turn.is_unaffordable:
            continue
        if kept_node is None or not suits(kept_node, needs):
            return True
        if closest([usage.candidate(kept_node, needs), *rooms], needs).node is not kept_node:
            return True
    return False


def _room_lacking(decision: Decision) -> list[Shortage]:
    """The shortages at the innermost limit that is full: its lab, its tenant or the cluster.

    There are none if it waits for a volume, for disk or for a personal limit, which is no reason
    to keep others waiting.
    """
    shortages = [
        each
        for each in decision.reasons
        if isinstance(each, Shortage) and each.code.retryable and each.resource is not Resource.DISK
    ]
    if not shortages or len(shortages) < len(decision.reasons):
        return []
    code = min((each.code for each in shortages), key=lambda each: each.rank)
    return [each for each in shortages if each.code is code]


def _could_run_beside_its_own(snapshot: Snapshot, plan: Plan, person: Person) -> bool:
    """Whether it would pass its limits if all who keep room on nodes under them were running."""
    reserved, lab, new = snapshot.reserved, plan.lab, plan.workload
    if reserved is None:
        return True
    wanted = [resource for resource in Resource if new.is_budgeted and new.demand[resource]]
    in_lab = _total([new, *reserved.runs_in(lab.namespace)])
    free = snapshot.free(lab)
    if any(in_lab[each] > free[each] for each in wanted):
        return False
    if cap := snapshot.policy.tenant(lab.tenant).limit:
        ahead = [*reserved.runs_in_tenant(lab.tenant), *reserved.in_tenant(lab.tenant)]
        in_tenant = _total([new, *ahead]) + snapshot.tenant_used(lab.tenant)
        if any(in_tenant[each] > cap[each] for each in wanted if each in cap):
            return False
    if not (runs := reserved.runs_of(person.name or "")):
        return True
    own = [*runs, *snapshot.counted_for(person.name or "")]
    as_member = Limit(**{key: most for key, most in lab.limit_for(person).items() if key != "disk"})
    here = [each for each in own if each.namespace == lab.namespace]
    return not (
        over_person_limit(snapshot.policy.person_limit, new, own)
        or over_person_limit(as_member, new, here)
    )


def _total(workloads: list[Workload]) -> Resources:
    return sum((each.demand for each in workloads), NOTHING)


def _is_any_free(snapshot: Snapshot, needs: Needs, assignment: Assignment) -> bool:
    node = snapshot.ledger.fleet.named(assignment.node)
    assert node is not None
    room, cards = snapshot.node_usage.room(node), dict(assignment.cards)
    return bool(
        (needs.cpu and room.cpu)
        or (needs.memory and room.memory)
        or any(room.vram(card) for card in node.cards if card.id in cards)
    )


def _nearest_assignment(snapshot: Snapshot, needs: Needs) -> Assignment | None:
    """The room that lacks least. Kept from later launches, it can only come nearer."""
    large = large_enough(snapshot.node_usage.candidates(needs), needs)
    candidates = [each for each in large if each.node.available]
    while candidates:
        room = closest(candidates, needs)
        if _is_whole(room, needs):
            return _freest_cards(room, needs)
        candidates = [each for each in candidates if each.room is not room]
    return None


def _freest_cards(room: NodeFree, needs: Needs) -> Assignment:
    if (ask := needs.gpu) is None:
        return Assignment(room.node.name)
    empty = _emptied(room.node, needs)
    cards = [
        card
        for card in room.node.cards
        if ask.accepts(card.kind) and empty.vram(card) >= ask.takes_of(card)
    ]
    freest = sorted(cards, key=lambda card: -room.vram(card, ask))[: ask.count]
    return Assignment.of(room.node, freest, ask)


def _is_whole(room: NodeFree, needs: Needs) -> bool:
    """Whether the cards that make its node large enough are healthy, and open to it."""
    node = room.node
    is_all_open = needs.scope == USUAL and all(card.healthy for card in node.cards)
    return is_all_open or _emptied(node, needs).assignment_for(needs) is not None


def _emptied(node: Node, needs: Needs) -> NodeFree:
    return NodeFree(node, [NodeFree(node).out_of(needs.scope)])
