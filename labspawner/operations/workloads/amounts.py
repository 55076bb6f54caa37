"""What a notebook or job holds, or else asks for, as far as that is known."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from labspawner.core.base.refusals import Refusal
from labspawner.core.ledger.fleet import Fleet
from labspawner.core.model.card_names import short_names
from labspawner.core.model.cards import model_key
from labspawner.core.model.holdings import Workload
from labspawner.core.model.jobs import Job
from labspawner.core.model.measures import Measures
from labspawner.core.model.options import read_options

_AMOUNTS = ("cpu", "memory", "gpus", "vram", "gpu_model")


@dataclass(frozen=True)
class WorkAmounts:
    """Each is None if unknown. `vram` is of all its cards, and `model` a short name."""

    cpu: int | None = None
    memory: int | None = None
    gpus: int | None = None
    vram: int | None = None
    model: str | None = None


def workload_amounts(fleet: Fleet, workload: Workload) -> WorkAmounts:
    demand, model = workload.demand, _short(fleet, _model_of(fleet, workload))
    return WorkAmounts(demand.cpu, demand.memory, workload.gpus, demand.vram, model)


def job_amounts(
    fleet: Fleet, job: Job, workload: Workload | None, had: Measures | None
) -> WorkAmounts:
    """From its pod or its plan, or else from what its run had, or else from its options."""
    if workload:
        return workload_amounts(fleet, workload)
    if had:
        return WorkAmounts(had.cpu, had.memory, had.gpus, had.vram, had.model)
    return asked_amounts(fleet, job.options)


def asked_amounts(fleet: Fleet, options: Mapping[str, Any]) -> WorkAmounts:
    """Those that saved options name. What they leave to a default is unknown."""
    try:
        asked = read_options({key: options[key] for key in _AMOUNTS if key in options}, {})
    except Refusal:
        return WorkAmounts()
    vram = asked.vram and asked.vram * (asked.gpus or 1)
    return WorkAmounts(asked.cpu, asked.memory, asked.gpus, vram, _short(fleet, asked.gpu_model))


def _model_of(fleet: Fleet, workload: Workload) -> str | None:
    assignment, ask = workload.assignment, workload.needs.gpu
    if assignment and (node := fleet.named(assignment.node)):
        taken = dict(assignment.cards)
        for card in node.cards:
            if card.id in taken:
                return card.kind.model
    return ask.model if ask else None


def _short(fleet: Fleet, model: str | None) -> str | None:
    return model and short_names(fleet.kinds).get(model_key(model), model)
