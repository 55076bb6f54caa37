"""Usage reports as JSON."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Literal, NotRequired, cast

from typing_extensions import TypedDict

from labspawner.core.base.text import written
from labspawner.core.model.card_states import CardHistory
from labspawner.core.model.spans import CardHolder, GroupSums
from labspawner.operations.activity.reports import Report

Grouping = Literal["tenant", "lab", "person", "job", "model"]
_DIGITS = 6


class GroupModel(TypedDict):
    """What a row is the total of. The report's `by` and `split` decide which of these it has.

    For servers outside labs, `tenant` and `lab` are empty. `model` is empty without a GPU, and
    `unknown` if none was recorded.
    """

    tenant: NotRequired[str]
    lab: NotRequired[str]
    person: NotRequired[str]
    name: NotRequired[str]
    model: NotRequired[str]


class FiguresModel(TypedDict):
    """The figures of a row, in the order of a spreadsheet's columns."""

    cpu_hours: float
    cpu_peak: float
    cpu_hours_used: float | None
    cpu_peak_used: float | None
    memory_gib_hours: float
    memory_gib_peak: float
    memory_gib_hours_used: float | None
    memory_gib_peak_used: float | None
    vram_gib_hours: float
    vram_gib_peak: float
    vram_gib_hours_used: float | None
    vram_gib_peak_used: float | None
    gpu_hours: float
    gpu_peak: float
    gpu_hours_used: float | None
    gpu_peak_used: float | None
    card_hours: float
    spare_cpu_hours: float
    spare_memory_gib_hours: float
    spare_vram_gib_hours: float
    spare_gpu_hours: float
    spare_card_hours: float


class CostsModel(TypedDict, total=False):
    """What a row's cards cost, if the site has prices. Hours without one are in no cost."""

    cost: float
    unpriced_card_hours: float
    spare_cost: float
    spare_unpriced_card_hours: float
    currency: str


class UsageRowModel(GroupModel, FiguresModel, CostsModel):
    """What one group reserved. A `_used` figure is what was measured, or null if nothing was.

    Spare work is only in the `spare_` figures. `card_hours` counts a part of a card by its share.
    """


class UsageDayModel(TypedDict):
    date: str
    cpu: float
    memory: float
    vram: float
    gpus: float
    spare_cpu: float
    spare_memory: float
    spare_vram: float
    spare_gpus: float


class CardHolderModel(TypedDict):
    """The whole cards that one person held, and their use. Null where nothing was measured."""

    person: str
    card_hours: float
    measured_card_hours: float
    idle_card_hours: float | None
    load_percent: float | None


class CardStepModel(TypedDict):
    """A model's mean number of whole cards in the step from `time`. Null without `samples`."""

    time: str
    samples: int
    used: float | None
    spare: float | None
    idle: float | None
    asked: float | None


class ModelHistoryModel(TypedDict):
    """One model's cards over time. `most_asked` is that of a single sample."""

    model: str
    most_asked: float
    step_seconds: int
    steps: list[CardStepModel]


class WaitsModel(TypedDict):
    """The waits that ended on one model of card. An empty `model` is no GPU."""

    model: str
    count: int
    median_seconds: float
    longest_seconds: float


class StillWaitingModel(TypedDict):
    """Those who wait now for one model, as they named it. Empty is no GPU, and null is any."""

    model: str | None
    count: int
    median_seconds: float
    longest_seconds: float


class RefusedModel(TypedDict):
    """The requests that found no room, of one code and resource."""

    code: str
    resource: str
    count: int
    people: int
    median_asked: float
    largest_asked: float


class UsageModel(TypedDict):
    by: Grouping
    first_day: str
    last_day: str
    items: list[UsageRowModel]
    days: list[UsageDayModel]
    waits: list[WaitsModel]
    still_waiting: list[StillWaitingModel]
    refused: list[RefusedModel]
    chose_to_wait: list[RefusedModel]
    holders: list[CardHolderModel]
    cards: NotRequired[list[ModelHistoryModel]]


def usage_model(report: Report) -> UsageModel:
    """A report without its long lists, which are sent in pieces."""
    return {
        "by": cast(Grouping, report.by),
        "first_day": report.period.first.isoformat(),
        "last_day": report.period.last.isoformat(),
        "items": [],
        "days": [
            {
                "date": (report.start + timedelta(number)).date().isoformat(),
                "cpu": hours["cpu"],
                "memory": hours["memory"],
                "vram": hours["vram"],
                "gpus": hours["gpus"],
                "spare_cpu": hours["spare_cpu"],
                "spare_memory": hours["spare_memory"],
                "spare_vram": hours["spare_vram"],
                "spare_gpus": hours["spare_gpus"],
            }
            for number, hours in enumerate(report.daily)
        ],
        "waits": cast(list[WaitsModel], report.waits),
        "still_waiting": cast(list[StillWaitingModel], report.still_waiting),
        "refused": cast(list[RefusedModel], report.refused),
        "chose_to_wait": cast(list[RefusedModel], report.chose_to_wait),
        "holders": [],
    }


def row_models(report: Report) -> Iterator[UsageRowModel]:
    for key, sums in report.totals.items():
        cpu, memory, vram, gpus = sums["cpu"], sums["memory"], sums["vram"], sums["gpus"]
        yield {
            **cast(GroupModel, dict(zip(report.columns, key, strict=True))),
            "cpu_hours": round(cpu.reserved, _DIGITS),
            "cpu_peak": round(cpu.peak, _DIGITS),
            "cpu_hours_used": _rounded(cpu.used),
            "cpu_peak_used": _rounded(cpu.used_peak),
            "memory_gib_hours": round(memory.reserved, _DIGITS),
            "memory_gib_peak": round(memory.peak, _DIGITS),
            "memory_gib_hours_used": _rounded(memory.used),
            "memory_gib_peak_used": _rounded(memory.used_peak),
            "vram_gib_hours": round(vram.reserved, _DIGITS),
            "vram_gib_peak": round(vram.peak, _DIGITS),
            "vram_gib_hours_used": _rounded(vram.used),
            "vram_gib_peak_used": _rounded(vram.used_peak),
            "gpu_hours": round(gpus.reserved, _DIGITS),
            "gpu_peak": round(gpus.peak, _DIGITS),
            "gpu_hours_used": _rounded(gpus.used),
            "gpu_peak_used": _rounded(gpus.used_peak),
            "card_hours": round(sums.charge.card_hours, _DIGITS),
            "spare_cpu_hours": round(cpu.spare, _DIGITS),
            "spare_memory_gib_hours": round(memory.spare, _DIGITS),
            "spare_vram_gib_hours": round(vram.spare, _DIGITS),
            "spare_gpu_hours": round(gpus.spare, _DIGITS),
            "spare_card_hours": round(sums.spare_charge.card_hours, _DIGITS),
            **_costs(sums, report.currency),
        }


def _costs(sums: GroupSums, currency: str | None) -> CostsModel:
    if currency is None:
        return {}
    return {
        "cost": round(sums.charge.cost, _DIGITS),
        "unpriced_card_hours": round(sums.charge.unpriced_card_hours, _DIGITS),
        "spare_cost": round(sums.spare_charge.cost, _DIGITS),
        "spare_unpriced_card_hours": round(sums.spare_charge.unpriced_card_hours, _DIGITS),
        "currency": currency,
    }


def holder_model(holder: CardHolder) -> CardHolderModel:
    return {
        "person": holder.person,
        "card_hours": round(holder.card_hours, _DIGITS),
        "measured_card_hours": round(holder.measured_card_hours, _DIGITS),
        "idle_card_hours": _rounded(holder.idle_card_hours),
        "load_percent": _rounded(holder.load_percent),
    }


def history_models(history: CardHistory) -> Iterator[ModelHistoryModel]:
    times = list(map(written, history.times))
    for each in history.models:
        yield {
            "model": each.model,
            "most_asked": round(each.most_asked, _DIGITS),
            "step_seconds": int(history.step.total_seconds()),
            "steps": [
                {
                    "time": time,
                    "samples": samples,
                    "used": _rounded(use.used if use else None),
                    "spare": _rounded(use.spare if use else None),
                    "idle": _rounded(use.idle if use else None),
                    "asked": _rounded(use.asked if use else None),
                }
                for time, samples, use in zip(times, history.samples, each.steps, strict=True)
            ],
        }


def _rounded(figure: float | None) -> float | None:
    return None if figure is None else round(figure, _DIGITS)
