"""Fixes that make room first."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from labspawner.core.admission.fixes.trial import MOST_OF_A_KIND, Trial
from labspawner.core.admission.pre_launch import notebooks_of, with_budget
from labspawner.core.admission.sizing import Grant, can_supply, offered_sizes
from labspawner.core.base.refusals import Code, Fix, FixKind, Reason
from labspawner.core.base.resources import Resource, Resources
from labspawner.core.base.text import _, all_of
from labspawner.core.model.holdings import DEFAULT_NOTEBOOK, Workload
from labspawner.core.model.labs import Role
from labspawner.core.model.request import Plan

_MOST_NOTEBOOKS_TRIED = 8


def stopping_one_of_mine(trial: Trial, reasons: Sequence[Reason]) -> Iterator[Fix]:
    if not all(reason.retryable for reason in reasons):
        return

    def makes_room(workload: Workload) -> bool:
        with trial.snapshot.ledger.without([workload.id]):
            return trial.fits()

    mine = notebooks_of(trial.snapshot, trial.request.person)
    others = [each for each in mine if each.name != trial.request.name]
    others.sort(key=lambda each: (-each.demand.vram, -each.demand.cpu, each.name))
    for workload in islice(filter(makes_room, others[:_MOST_NOTEBOOKS_TRIED]), MOST_OF_A_KIND):
        if name := workload.name:
            label, advice = _("Stop {name} and start this", name=name), _("stop {name}", name=name)
        else:
            label = _("Stop your default notebook and start this")
            advice = _("stop your default notebook")
        yield from trial.offer(FixKind.STOP, label, advice, stop_first=name or DEFAULT_NOTEBOOK)


def growing_the_lab(trial: Trial, asked: Plan, reasons: Sequence[Reason]) -> Iterator[Fix]:
    snapshot, person, lab = trial.snapshot, trial.request.person, asked.lab
    is_the_labs_fault = all(each.code in (Code.LAB_FULL, Code.LAB_TOO_SMALL) for each in reasons)
    if not (is_the_labs_fault and lab.grants(person, Role.OWNER)):
        return
    # Left open, its VRAM would grow with the lab and never fit beside the rest.
    if asked.gpu and lab.budget.vram:
        trial = trial.changing(vram=asked.gpu.vram)

    tenant = snapshot.policy.tenant(lab.tenant)
    # What a boost covers is left to the boost, or it would outlast it.
    needed = snapshot.used(lab) + asked.demand
    lacking = Resources(
        *(needed[each] if needed[each] > lab.budget[each] else 0 for each in Resource)
    )
    enough = lab.own_budget.at_least(lacking)
    sizes = offered_sizes(snapshot, person, tenant).items()
    grants = [Grant(name, budget) for name, budget in sizes if budget.at_least(enough) == budget]
    grants.sort(key=lambda grant: (grant.budget.vram, grant.budget.cpu, grant.budget.memory))
    if tenant.custom_resources and (lab.budget.vram or not asked.gpu):
        grants.append(Grant(None, enough))

    for grant in grants:
        grown = replace(trial, snapshot=with_budget(snapshot, lab, grant.budget))
        if can_supply(snapshot, person, tenant, grant.budget, lab) and grown.fits():
            to = (
                _("size {size}", size=grant.size)
                if grant.size
                else all_of(
                    each.named(enough[each]) for each in Resource if enough[each] > lab.budget[each]
                )
            )
            label = _("Grow the lab to {size} and start this", size=to)
            advice = _("grow the lab to {size}", size=to)
            yield from trial.offer(FixKind.GROW_LAB, label, advice, grow_lab=grant.to_json())
            return
