"""What each pod held for how long, and the sums of that."""

import math
import struct
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

MEASURES = ("cpu", "memory", "vram", "gpus")
"""What reports sum, in cores, GiB and cards. A pod counts each card that it has a part of."""
GROUPINGS = {
    "tenant": ("tenant",),
    "lab": ("tenant", "lab"),
    "person": ("person",),
    "job": ("lab", "person", "name"),
}

Group = tuple[str, ...]
"""The values of a grouping's columns."""
_FIGURES = struct.Struct(f"{4 * len(MEASURES)}d")


@dataclass
class Span:
    """The time for which one pod held its resources."""

    pod: str
    lab_id: str
    tenant: str
    lab: str
    person: str
    kind: str
    name: str
    began: datetime
    until: datetime
    is_over: bool = False
    reserved: dict[str, float] = field(default_factory=dict)
    used: dict[str, list[float]] = field(default_factory=dict)
    """For each measure that was ever read: its hours, and its peak."""


@dataclass(frozen=True)
class Total:
    """A group's hours and peaks of one measure. `used` is None where nothing was ever measured."""

    reserved: float
    peak: float
    used: float | None
    used_peak: float | None


class Totals(Mapping[Group, dict[str, Total]]):
    """Each group's `Total` by measure.

    A year can have 100,000 jobs, so each group is one string of bytes, its name and then its
    figures, in a sorted list. Each read unpacks a copy.
    """

    def __init__(self, rows: Iterable[tuple[Sequence[str], Sequence[float | None]]]) -> None:
        """Pack rows, each a group and the fields of a `Total` for each of `MEASURES`."""
        self._records = sorted(
            _name(group) + _FIGURES.pack(*(math.nan if each is None else each for each in figures))
            for group, figures in rows
        )

    def __getitem__(self, group: Group) -> dict[str, Total]:
        name = _name(group)
        at = bisect_left(self._records, name)
        if at == len(self._records) or self._records[at][: -_FIGURES.size] != name:
            raise KeyError(group)
        figures = _FIGURES.unpack_from(self._records[at], len(name))
        totals = {}
        for index, measure in enumerate(MEASURES):
            reserved, peak, used, used_peak = figures[4 * index : 4 * index + 4]
            if measure == "gpus":
                peak = round(peak)
            if math.isnan(used):
                used = used_peak = None
            totals[measure] = Total(reserved, peak, used, used_peak)
        return totals

    def __iter__(self) -> Iterator[Group]:
        for record in self._records:
            yield tuple(record[: -_FIGURES.size].decode().split("\0")[:-1])

    def __len__(self) -> int:
        return len(self._records)


def _name(group: Sequence[str]) -> bytes:
    """A group as bytes that sort as it does: each value ends with a NUL, which none contains."""
    return "".join(f"{value}\0" for value in group).encode()
