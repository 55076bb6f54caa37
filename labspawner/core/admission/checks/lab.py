"""The lab's budget."""

from collections.abc import Iterator
from dataclasses import replace

from labspawner.core.base.refusals import Code, Reason, Shortage
from labspawner.core.base.resources import Resource, Resources
from labspawner.core.base.text import _
from labspawner.core.ledger.holders import lab_holders
from labspawner.core.ledger.snapshot import Snapshot
from labspawner.core.model.labs import Lab
from labspawner.core.model.request import Plan, Request


def check(snapshot: Snapshot, plan: Plan, request: Request) -> Iterator[Reason]:
    for shortage in lab_shortages(snapshot, plan.lab, plan.charged):
        yield with_rounding_told(shortage, plan)


def lab_shortages(snapshot: Snapshot, lab: Lab, demand: Resources) -> Iterator[Shortage]:
    free = snapshot.free(lab)
    for resource in Resource:
        asked, limit = demand[resource], lab.budget[resource]
        if asked > free[resource]:
            code = Code.LAB_TOO_SMALL if asked > limit else Code.LAB_FULL
            holders = lab_holders(snapshot, lab, resource)
            yield Shortage(
                code, resource, asked, free[resource], limit, of=lab.name, holders=holders
            )


def with_rounding_told(shortage: Shortage, plan: Plan) -> Shortage:
    """The shortage, with a note if more VRAM is asked because cards come whole."""
    if shortage.resource is not Resource.VRAM or not (plan.gpu and plan.whole_cards):
        return shortage
    size = Resource.VRAM.in_words(plan.gpu.vram)
    return replace(shortage, note=_("These GPUs cannot be divided: each is {size}.", size=size))
