"""Fixes that ask for less."""

from collections.abc import Iterator

from labspawner.core.admission.decision import Decision
from labspawner.core.admission.fixes.trial import Trial
from labspawner.core.admission.gpu_choice import Sizes
from labspawner.core.base.refusals import Code, Fix, FixKind, Shortage
from labspawner.core.base.resources import GIB, MIB, Resource, Resources
from labspawner.core.base.text import _, all_of, ngettext
from labspawner.core.model.hardware import ANYWHERE
from labspawner.core.model.options import NO_GPU, WorkspaceOptions
from labspawner.core.model.request import Plan

_SMALLEST_USEFUL = Resources(cpu=100, memory=256 * MIB, vram=512 * MIB, disk=GIB)
# Meeting one limit can bring another to light: the lab's, the tenant's, then each of a node's.
_MOST_STEPS = 5


def without_a_volume(trial: Trial, refused: Decision) -> Iterator[Fix]:
    if not any(each.code in (Code.VOLUME_BUSY, Code.INVALID_OPTION) for each in refused.reasons):
        return
    volumes = trial.request.options.volumes or []
    for left_out in volumes:
        without = trial.changing(volumes=[each for each in volumes if each is not left_out])
        if without.fits():
            label = _("Start without {volume}", volume=left_out.name)
            advice = _("start without {volume}", volume=left_out.name)
            yield from without.offer(FixKind.NO_VOLUME, label, advice)
            return


def smaller(trial: Trial, refused: Decision) -> Iterator[Fix]:
    if not (refused.plan and (found := largest_that_fits(trial, refused))):
        return
    trimmed, plan = found
    changes = _reductions(refused.plan, plan)
    amounts = all_of(resource.named(amount) for resource, amount in changes)
    # When one limit failed, the sentence before the advice has named its resource.
    brief = changes[0][0].in_words(changes[0][1]) if len(changes) == 1 else amounts
    label = _("Start with {amounts}", amounts=amounts)
    yield from trimmed.offer(FixKind.SMALLER, label, _("start with {amounts}", amounts=brief))


def without_gpu(trial: Trial, asked: Plan, *, has_gpu_fix: bool) -> Iterator[Fix]:
    if asked.gpu is None:
        return
    trial = trial.changing(**NO_GPU)
    decision = trial.decide()
    if not decision.reasons:
        yield from trial.offer(FixKind.NO_GPU, _("Start without a GPU"), _("start without a GPU"))
    elif not has_gpu_fix and (found := largest_that_fits(trial, decision)):
        trimmed, plan = found
        amounts = all_of(resource.named(amount) for resource, amount in _reductions(asked, plan))
        label = _("Start without a GPU and with {amounts}", amounts=amounts)
        advice = _("start without a GPU and with {amounts}", amounts=amounts)
        yield from trimmed.offer(FixKind.NO_GPU, label, advice)


def fewer_gpus(trial: Trial, asked: Plan) -> Iterator[Fix]:
    if asked.gpu is None:
        return
    ask = asked.gpu
    most = max(
        (node.most_cards(ask) for node in trial.snapshot.ledger.fleet.samples(ANYWHERE)), default=0
    )
    for count in range(min(ask.count - 1, max(most, 1)), 0, -1):
        if (fewer := trial.changing(gpus=count)).fits():
            amounts = ngettext("{count} GPU", "{count} GPUs", count)
            label = _("Start with {amounts}", amounts=amounts)
            yield from fewer.offer(
                FixKind.SMALLER, label, _("start with {amounts}", amounts=amounts)
            )
            return


def largest_that_fits(trial: Trial, decision: Decision) -> tuple[Trial, Plan] | None:
    for _step in range(_MOST_STEPS):
        if decision.plan is None:
            return None
        if not decision.reasons:
            return trial, decision.plan
        if (trimmed := _trimmed(trial, decision.plan, decision)) is None:
            return None
        trial, decision = trimmed, trimmed.decide()
    return None


def _trimmed(trial: Trial, plan: Plan, decision: Decision) -> Trial | None:
    """Every amount cut by what it overshoots, if enough of each is left."""
    chosen, gpu = _chosen(plan), plan.gpu
    trimmed: dict[Resource, int] = {}
    for reason in decision.reasons:
        if not isinstance(reason, Shortage):
            return None
        excess = reason.asked - reason.free
        if reason.resource is Resource.VRAM and gpu and not reason.cards:
            excess = -(-excess // gpu.count)
        amount = chosen[reason.resource] - excess
        if reason.resource is not Resource.CPU:
            amount -= amount % MIB
        if reason.resource is Resource.VRAM and gpu:
            allowed = trial.snapshot.ledger.fleet.samples(plan.workload.needs.constraints)
            amount = Sizes.on(allowed, gpu).at_most(amount)
        if amount < _SMALLEST_USEFUL[reason.resource]:
            return None
        trimmed[reason.resource] = min(amount, trimmed.get(reason.resource, amount))

    update: dict[str, object] = {resource.value: amount for resource, amount in trimmed.items()}
    if size := update.pop(Resource.DISK, None):
        workspace = trial.request.options.workspace or WorkspaceOptions()
        update["workspace"] = workspace.model_copy(update={"size": size})
    return trial.changing(**update)


def _chosen(plan: Plan) -> Resources:
    """The amounts that a person can turn down. VRAM is per card."""
    disk = plan.workspace.size if plan.workspace and plan.workspace in plan.new_volumes else 0
    return Resources(plan.cpu, plan.memory, plan.gpu.vram if plan.gpu else 0, disk)


def _reductions(asked: Plan, offered: Plan) -> list[tuple[Resource, int]]:
    before, after = _chosen(asked), _chosen(offered)
    return [(each, after[each]) for each in Resource if 0 < after[each] < before[each]]
