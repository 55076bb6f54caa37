"""The one function that every launch passes, from whichever route."""

from dataclasses import replace

from labspawner.core.admission.checks.membership import lab_to_launch_in
from labspawner.core.admission.decision import Decision, decide
from labspawner.core.admission.fixes import find_fixes
from labspawner.core.admission.pre_launch import PreLaunch, after
from labspawner.core.base.refusals import Refusal
from labspawner.core.ledger.ledger import Ledger
from labspawner.core.ledger.snapshot import Snapshot
from labspawner.core.model.hardware import Toleration
from labspawner.core.model.request import Plan, Request


def admit(snapshot: Snapshot, request: Request) -> Plan | Refusal:
    """The plan for a request that fits, or else a refusal with its fixes. Changes nothing."""
    decision = decide_allowing_for_hooks(snapshot, request)
    if decision.plan is not None and not decision.reasons:
        return decision.plan
    fixes = list(find_fixes(snapshot, request, decision))
    return Refusal(decision.reasons, fixes, subject=request.kind, asker=request.person.name)


def admit_after(steps: PreLaunch, snapshot: Snapshot, request: Request) -> Plan | Refusal:
    """The verdict on a request as if its pre-launch steps had been taken.

    A refusal has no fixes: each would have to take the steps too, which its label does not say.
    """
    try:
        lab = lab_to_launch_in(snapshot, request.options.lab or "", request.person)
        with after(steps, snapshot, lab, request) as supposed:
            decision = decide_allowing_for_hooks(supposed, request)
    except Refusal as refusal:
        return Refusal(refusal.reasons, subject=refusal.subject, asker=refusal.asker)
    if decision.plan is not None and not decision.reasons:
        return decision.plan
    return Refusal(decision.reasons, subject=request.kind, asker=request.person.name)


def decide_allowing_for_hooks(snapshot: Snapshot, request: Request) -> Decision:
    """Decide, and if that refuses on a hub with hooks, decide again tolerating every taint.

    A hook may add tolerations, which only the final check will see. Fixes do not count on it.
    """
    decision = decide(snapshot, request)
    template = request.template
    if not decision.reasons or not template.has_hooks or request.measured is not None:
        return decision
    tolerant = replace(template.constraints, tolerations=(Toleration(),))
    return decide(snapshot, replace(request, template=replace(template, constraints=tolerant)))


def reserve(ledger: Ledger, plan: Plan) -> None:
    """Hold what was admitted. No `await` may come between `admit` and this."""
    ledger.put_workload(plan.workload)
    for volume in plan.new_volumes:
        ledger.reserve_volume(volume)


def release(ledger: Ledger, plan: Plan) -> None:
    """End what is left of a reservation. What has been observed since stays."""
    ledger.drop_workload(plan.workload.id)
    for volume in plan.new_volumes:
        ledger.release_volume(volume)
