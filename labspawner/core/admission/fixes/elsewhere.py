"""Fixes that ask for the same somewhere else."""

from collections.abc import Iterator, Sequence
from itertools import islice

from labspawner.core.admission.fixes.trial import MOST_OF_A_KIND, Trial
from labspawner.core.base.refusals import Code, Fix, FixKind, Promised, Reason
from labspawner.core.base.text import _
from labspawner.core.model.cards import model_key
from labspawner.core.model.labs import Role
from labspawner.core.model.request import Plan

# Checking each of an administrator's hundreds of labs would hold up the hub.
_MOST_LABS_TRIED = 8


def other_models(trial: Trial, asked: Plan) -> Iterator[Fix]:
    if (gpu := asked.gpu) is None:
        return
    kinds = sorted(trial.snapshot.card_kinds, key=lambda kind: (kind.vram, kind.model))
    models = {
        model_key(kind.model): kind.model
        for kind in kinds
        if not gpu.matches(kind) and kind.vendor not in trial.request.template.unusable_vendors
    }
    moved = ((model, trial.changing(gpu_model=model, gpu_vendor=None)) for model in models.values())
    for model, there in islice((each for each in moved if each[1].fits()), MOST_OF_A_KIND):
        label, advice = _("Start on {model}", model=model), _("start on {model}", model=model)
        yield from there.offer(FixKind.OTHER_MODEL, label, advice)


def other_partition(trial: Trial, reasons: Sequence[Reason]) -> Iterator[Fix]:
    # One with a shorter time limit may be lent a booked card.
    if not any(each.code is Code.OVER_LIMIT or isinstance(each, Promised) for each in reasons):
        return
    for name in trial.snapshot.policy.partitions:
        if (there := trial.changing(partition=name)).fits():
            label, advice = (
                _("Start in partition {name}", name=name),
                _("start in partition {name}", name=name),
            )
            yield from there.offer(FixKind.OTHER_PARTITION, label, advice)
            return


def other_labs(trial: Trial, asked: Plan, reasons: Sequence[Reason]) -> Iterator[Fix]:
    snapshot, request = trial.snapshot, trial.request
    # Volumes and secrets belong to their lab, and a namesake in another would hold something else.
    if (
        request.options.volumes
        or request.options.secrets
        or any(each.code is Code.CLUSTER_FULL for each in reasons)
    ):
        return
    labs = [
        lab
        for lab in snapshot.labs.of_member(request.person)
        if lab.name != asked.lab.name
        and not lab.defaults
        and lab.grants(request.person, Role.LAUNCHER)
    ]
    labs.sort(key=lambda lab: -snapshot.free(lab).cpu)
    if asked.gpu:
        labs.sort(key=lambda lab: -snapshot.free(lab).vram)
    moved = ((lab.name, trial.changing(lab=lab.name)) for lab in labs[:_MOST_LABS_TRIED])
    for name, there in islice((each for each in moved if each[1].fits()), MOST_OF_A_KIND):
        label, advice = _("Start in lab {lab}", lab=name), _("start in lab {lab}", lab=name)
        yield from there.offer(FixKind.OTHER_LAB, label, advice)
