"""Whose work keeps a request out of a full cluster or tenant, which a refusal does not name."""

from dataclasses import replace

from labspawner.core.admission.admit import decide_allowing_for_hooks
from labspawner.core.base.refusals import Code, Holder, Kind, Refusal, Shortage
from labspawner.core.ledger.scoring import large_enough
from labspawner.core.ledger.snapshot import Snapshot
from labspawner.core.model.holdings import Workload
from labspawner.core.model.request import Plan, Request

# Each costs a decision.
_MOST_TRIED = 20


def shared_shortages(refusal: Refusal) -> list[Shortage]:
    """The limits in a refusal that several labs draw on."""
    return [
        reason
        for reason in refusal.reasons
        if isinstance(reason, Shortage) and reason.code in (Code.CLUSTER_FULL, Code.TENANT_FULL)
    ]


def blockers(snapshot: Snapshot, request: Request, refusal: Refusal) -> list[tuple[str, Holder]]:
    """Other people's notebooks and jobs that hold what is lacking, each with its lab's name.

    The largest come first. If the end of one would be enough, only such ones are listed.
    The list is not for the asker's eyes.
    """
    snapshot = replace(snapshot, tells_holders=False)
    if (plan := decide_allowing_for_hooks(snapshot, request).plan) is None:
        return []
    found: dict[str, tuple[str, Holder]] = {}
    for shortage in shared_shortages(refusal):
        workloads = _drawing_on(snapshot, plan, shortage)
        for each in sorted(workloads, key=lambda each: -each.demand[shortage.resource]):
            lab, holder = snapshot.labs.at(each.namespace), each.holder(shortage.resource)
            gives_way = each.is_leaving or each.is_spare
            can_be_asked = each.kind in (Kind.NOTEBOOK, Kind.JOB) and not gives_way
            if lab and can_be_asked and holder.amount and each.user not in (None, request.user):
                found.setdefault(each.id, (lab.name, holder))
    enough = [id for id in list(found)[:_MOST_TRIED] if _fits_without(snapshot, request, id)]
    return [found[id] for id in enough or found]


def _drawing_on(snapshot: Snapshot, plan: Plan, shortage: Shortage) -> list[Workload]:
    """The work in the tenant, or on the nodes that could take the plan."""
    ledger, needs = snapshot.ledger, plan.workload.needs
    if shortage.code is Code.TENANT_FULL:
        namespaces = sorted(snapshot.labs.namespaces_of(shortage.of))
        work = (each for namespace in namespaces for each in ledger.workloads(namespace))
        return [each for each in work if each.is_budgeted]
    candidates = large_enough(ledger.node_usage.candidates(needs), needs)
    nodes = [each.node.name for each in candidates if each.node.available]
    return [each for node in nodes for each in ledger.workloads_on(node)]


def _fits_without(snapshot: Snapshot, request: Request, workload: str) -> bool:
    with snapshot.ledger.without([workload]):
        return not decide_allowing_for_hooks(snapshot, request).reasons
