"""Usage reports as JSON."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Literal, NotRequired, cast

from typing_extensions import TypedDict

from labspawner.operations.activity.reports import Report

Grouping = Literal["tenant", "lab", "person", "job"]
_DIGITS = 6


class GroupModel(TypedDict):
    """What a row is the total of. The report's `by` decides which of these it has."""

    tenant: NotRequired[str]
    lab: NotRequired[str]
    person: NotRequired[str]
    name: NotRequired[str]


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


class UsageRowModel(GroupModel, FiguresModel):
    """What one group reserved. A `_used` figure is what was measured, or null if nothing was."""


class UsageDayModel(TypedDict):
    date: str
    cpu: float
    memory: float
    vram: float
    gpus: float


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
    items: list[UsageRowModel]
    days: list[UsageDayModel]
    waits: list[WaitsModel]
    still_waiting: list[StillWaitingModel]
    refused: list[RefusedModel]
    chose_to_wait: list[RefusedModel]


def usage_model(report: Report, items: list[UsageRowModel]) -> UsageModel:
    return {
        "by": cast(Grouping, report.by),
        "items": items,
        "days": [
            {
                "date": (report.start + timedelta(number)).date().isoformat(),
                "cpu": hours["cpu"],
                "memory": hours["memory"],
                "vram": hours["vram"],
                "gpus": hours["gpus"],
            }
            for number, hours in enumerate(report.daily)
        ],
        "waits": cast(list[WaitsModel], report.waits),
        "still_waiting": cast(list[StillWaitingModel], report.still_waiting),
        "refused": cast(list[RefusedModel], report.refused),
        "chose_to_wait": cast(list[RefusedModel], report.chose_to_wait),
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
        }


def _rounded(figure: float | None) -> float | None:
    return None if figure is None else round(figure, _DIGITS)
