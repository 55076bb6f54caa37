"""Fixes for a notebook that ran out of memory or of disk."""

from collections.abc import Iterator

from labspawner.core.admission.fixes.less import largest_that_fits
from labspawner.core.admission.fixes.trial import Trial
from labspawner.core.admission.storage import validate_growth
from labspawner.core.base.refusals import Fix, FixKind, Refusal
from labspawner.core.base.resources import GIB, Resource
from labspawner.core.base.text import _


def more_memory(trial: Trial, **steps: str) -> Iterator[Fix]:
    """Twice as much, or else as much as fits."""
    if (before := trial.decide().plan) is None:
        return
    doubled = trial.changing(memory=2 * before.limits.memory)
    if found := largest_that_fits(doubled, doubled.decide()):
        larger = trial.changing(memory=found[1].memory)
        if found[1].memory > before.limits.memory and larger.fits():
            amounts = Resource.MEMORY.named(found[1].memory)
            advice = _("start with {amounts}", amounts=amounts)
            if steps:
                label = _("Restart with {amounts}", amounts=amounts)
            else:
                label = _("Start with {amounts}", amounts=amounts)
            yield from larger.offer(FixKind.LARGER, label, advice, **steps)


def larger_workspace(trial: Trial) -> Iterator[Fix]:
    """Half as large again, or else as large as the lab allows."""
    snapshot, decision = trial.snapshot, trial.decide()
    if decision.plan is None or decision.plan.workspace is None or decision.reasons:
        return
    lab, workspace = decision.plan.lab, decision.plan.workspace
    more = min(max(workspace.size // 2, GIB), snapshot.free(lab).disk) // GIB * GIB
    try:
        validate_growth(snapshot, lab, trial.request.person, workspace, workspace.size + more)
    except Refusal:
        return
    if more:
        size, words = (
            Resource.DISK.public(workspace.size + more),
            Resource.DISK.in_words(workspace.size + more),
        )
        label = _("Grow the workspace to {size} and start", size=words)
        yield from trial.offer(FixKind.GROW_WORKSPACE, label, label, grow_workspace=size)
