"""Room on one real node, and on single cards there."""

from collections.abc import Iterator
from dataclasses import replace

from labspawner.core.admission.mounts import no_room_beside, within_reach_of
from labspawner.core.base.refusals import Code, Objection, Reason, Shortage
from labspawner.core.base.resources import Resource
from labspawner.core.base.text import Text, _, all_of, ngettext, one_of, quoted
from labspawner.core.ledger.holders import node_holders
from labspawner.core.ledger.node_fit import Shortfall, suits
from labspawner.core.ledger.scoring import Candidate, closest, large_enough
from labspawner.core.ledger.snapshot import Snapshot
from labspawner.core.model.cards import GpuAsk
from labspawner.core.model.hardware import ANYWHERE, SPARE, Affinity, Assignment, Needs, Node
from labspawner.core.model.labs import Person
from labspawner.core.model.request import Plan, Request


def check(snapshot: Snapshot, plan: Plan, request: Request) -> Iterator[Reason]:
    """Room as if no card were promised, which `promises` sees to."""
    if plan.own_cards and likely_assignment(snapshot, plan, request):
        return
    fit = plan_fit(snapshot, plan, request, plan.workload.needs)
    if not isinstance(fit, Assignment):
        yield from fit


def likely_assignment(
    snapshot: Snapshot, plan: Plan, request: Request, *, if_idle: bool = False
) -> Assignment | None:
    """The node and cards on which it is expected to land, of those that are open to it."""
    for open_ in plan.places_to_try:
        needs = open_.on_idle_room if if_idle else open_
        if snapshot.node_usage.assignment_for(needs):
            fit = plan_fit(snapshot, plan, request, needs)
            if isinstance(fit, Assignment):
                return fit
    return None


def placed(snapshot: Snapshot, plan: Plan, request: Request) -> Plan:
    """The plan with the node and cards on which it is expected to land, if there is room."""
    if (assignment := likely_assignment(snapshot, plan, request)) is None:
        return plan
    if snapshot.ledger.node_usage.spare_jobs and not request.is_spare:
        idle = likely_assignment(snapshot, plan, request, if_idle=True)
        if idle and idle.node in snapshot.ledger.nodes:
            assignment = idle
        else:
            plan = replace(plan, makes_room=assignment.node in snapshot.ledger.nodes)
    return on_cards(snapshot, plan, assignment)


def on_cards(snapshot: Snapshot, plan: Plan, assignment: Assignment) -> Plan:
    node = snapshot.ledger.fleet.named(assignment.node)
    taken = dict(assignment.cards)
    assert node is not None
    return replace(
        plan,
        workload=replace(plan.workload, assignment=assignment),
        cards=tuple(card.kind for card in node.cards if card.id in taken),
        needs_new_node=node.future,
        tie=plan.tie if plan.tie and plan.tie.node == node.name else None,
    )


def with_affinity(needs: Needs, affinity: Affinity) -> Needs:
    affinities = (*needs.constraints.affinities, affinity)
    return replace(needs, constraints=replace(needs.constraints, affinities=affinities))


def plan_fit(
    snapshot: Snapshot, plan: Plan, request: Request, needs: Needs
) -> Assignment | list[Reason]:
    """Where the plan lands with these needs, or why it cannot.

    A volume is blamed only if it would fit without it.
    """
    fit = cluster_fit(snapshot, needs, request.person)
    for volume in plan.volumes:
        if isinstance(fit, Assignment) and (
            reach := snapshot.ledger.reach.get(volume.backing or "")
        ):
            needs = with_affinity(needs, reach)
            fit = cluster_fit(snapshot, needs, request.person)
            if not isinstance(fit, Assignment):
                return [within_reach_of(volume, reason, request) for reason in fit]
    if plan.tie is None or not isinstance(fit, Assignment):
        return fit
    tied = replace(needs, constraints=needs.constraints.only_on(plan.tie.node))
    there = cluster_fit(snapshot, tied, request.person)
    if isinstance(there, Assignment):
        return there
    return fit if plan.tie.can_give_way else list(no_room_beside(plan.tie, request).reasons)


def cluster_fit(snapshot: Snapshot, needs: Needs, person: Person) -> Assignment | list[Reason]:
    """Where the pod is likely to land, or why it cannot."""
    node_usage = snapshot.node_usage
    if assignment := node_usage.assignment_for(needs):
        return assignment
    if not (candidates := node_usage.candidates(needs)):
        return [Objection(Code.NO_SUCH_HARDWARE, _no_node_suits(snapshot, needs))]
    large = large_enough(candidates, needs)
    code = Code.CLUSTER_FULL if large else Code.NO_SUCH_HARDWARE
    if large and not any(each.node.future or _is_in_service(each.node, needs) for each in large):
        return _out_of_service(candidates, needs)
    nearest = closest(large or [each.emptied for each in candidates], needs)
    shortfalls = nearest.shortfalls(needs)
    if large and [shortfall.resource for shortfall in shortfalls] == [Resource.VRAM]:
        shortfalls = [_largest_piece(candidates, needs, shortfalls[0])]
    shortages: list[Reason] = []
    for shortfall in shortfalls:
        shortage = _as_shortage(code, shortfall, needs)
        # Any card that is large enough would do, so all of their holders matter.
        is_about_all = shortage.cards or not large
        held = [each.node.name for each in large] if is_about_all else [nearest.node.name]
        holders = node_holders(snapshot, held, shortfall.resource, person)
        is_spoken_for = node_usage.waited_for and not node_usage.waited_for.keys().isdisjoint(held)
        note = _("Those ahead in the waitlist come first.") if is_spoken_for else None
        if needs.scope == SPARE:
            note = _("A spare job runs only on what is idle.")
        note = note or (_about_cores(nearest.node, needs) if shortage.cards and large else None)
        if shortage.cards > 1 and large and snapshot.tells_holders:
            note = note or _about_fewer_cards(large, shortfall.asked)
        shortages.append(replace(shortage, holders=holders, note=note))
    return shortages


def _is_in_service(node: Node, needs: Needs) -> bool:
    """Whether it takes pods, and for a GPU, whether its device plugin is there."""
    return node.available and (needs.gpu is None or any(card.healthy for card in node.cards))


def _about_cores(node: Node, needs: Needs) -> Text | None:
    if not (needs.gpu and needs.gpu.cores and any(card.cores for card in node.cards)):
        return None
    return _(
        "This environment reserves {percent} percent of a card's compute, so cards with less "
        "left do not count.",
        percent=needs.gpu.cores,
    )


def _about_fewer_cards(candidates: list[Candidate], vram: int) -> Text | None:
    """The amount in the refusal is that of the last card, which hides those that are free."""
    if most := max(sum(free >= vram for free in each.free) for each in candidates):
        return ngettext(
            "No node has more than {count} card with that much free.",
            "No node has more than {count} cards with that much free.",
            most,
        )
    return None


def _as_shortage(code: Code, lacking: Shortfall, needs: Needs) -> Shortage:
    cards = needs.gpu.count if needs.gpu and lacking.resource is Resource.VRAM else 0
    return Shortage(code, lacking.resource, lacking.asked, lacking.free, lacking.limit, cards=cards)


def _out_of_service(candidates: list[Candidate], needs: Needs) -> list[Reason]:
    """The shortages on the nodes still in service, from which a smaller request can be offered."""
    in_service = [each for each in candidates if _is_in_service(each.node, needs)]
    shortfalls = closest(in_service or candidates, needs).shortfalls(needs)
    shortages = [_as_shortage(Code.CLUSTER_FULL, each, needs) for each in shortfalls]
    note = _("The nodes that could take it are out of service.")
    last = [replace(each, note=note, is_outage=not in_service) for each in shortages[-1:]]
    return [*shortages[:-1], *last] if in_service else [*last]


def _largest_piece(candidates: list[Candidate], needs: Needs, shortfall: Shortfall) -> Shortfall:
    """The shortfall with the most VRAM free on any card, even one too small for the request."""
    cpu, memory = needs.cpu, needs.memory
    pieces = [each.piece for each in candidates if each.cpu >= cpu and each.memory >= memory]
    return replace(shortfall, free=max([shortfall.free, *pieces]))


def _no_node_suits(snapshot: Snapshot, needs: Needs) -> Text:
    if needs.gpu and (text := _no_such_cards(snapshot, replace(needs.gpu, vram=0))):
        return text
    if taints := _taints_in_the_way(snapshot, needs):
        return _(
            "The nodes that could take it are kept for other work, by the taint {taint}. "
            "Choose another environment, or tell an administrator.",
            taint=one_of(taints),
        )
    return _(
        "No node of the cluster accepts this environment. "
        "Choose another environment, or tell an administrator."
    )


def _taints_in_the_way(snapshot: Snapshot, needs: Needs) -> list[str]:
    """The keys of the taints that alone keep a pod off some node."""
    constraints = needs.constraints
    tolerant = replace(needs, constraints=replace(constraints, tolerations=ANYWHERE.tolerations))
    return sorted(
        {
            taint.key
            for node in snapshot.ledger.fleet.candidates()
            if node.taints and suits(node, tolerant)
            for taint in node.taints
            if not any(each.covers(taint) for each in constraints.tolerations)
        }
    )


def _no_such_cards(snapshot: Snapshot, ask: GpuAsk) -> Text | None:
    nodes = list(snapshot.ledger.fleet.candidates())
    if not snapshot.has_gpus:
        if any(node.unsized for node in nodes):
            return _(
                "The hub does not know the VRAM of this cluster's GPUs. Tell an administrator."
            )
        return _("This cluster has no GPUs.")
    if not any(map(ask.matches, snapshot.card_kinds)):
        vendor = ask.vendor and ask.vendor.upper()
        return _(
            "This cluster has no {model} card. It has {models}.",
            model=quoted(ask.resource or " ".join(filter(None, (vendor, ask.model)))),
            models=all_of(sorted({kind.model for kind in snapshot.card_kinds})),
        )
    most = max(1, *(node.most_cards(ask) for node in nodes))
    if most >= ask.count:
        return None
    return _(
        "It runs on one node, and no node can give it {asked} such GPUs. The most is {most}.",
        asked=ask.count,
        most=most,
    )
