"""What each pod held for how long, and the sums of that."""

import struct
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from datetime import datetime
from itertools import compress
from typing import Any

MEASURES = ("cpu", "memory", "vram", "gpus")
"""What reports sum, in cores, GiB and cards. A pod counts each card that it has a part of."""
GROUPINGS = {
    "tenant": ("tenant",),
    "lab": ("tenant", "lab"),
    "person": ("person",),
    "job": ("lab", "person", "name"),
    "model": ("model",),
}
UNKNOWN_MODEL = "unknown"
"""What reports call the model of cards that were recorded without one."""

Group = tuple[str, ...]
"""The values of a grouping's columns."""


def columns_of(by: str, *, is_split: bool) -> tuple[str, ...]:
    """A grouping's columns. If it is split, each group has a row for each model of card."""
    return (*GROUPINGS[by], "model") if is_split and by != "model" else GROUPINGS[by]


@dataclass
class Span:
    """The time for which one pod held its resources.

    A server outside labs has an empty `lab_id`, `tenant` and `lab`.
    """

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
    model: str | None = None
    """The model of its cards. None if it has none, or if that is unknown."""
    cards: float | None = None
    """How many whole cards its parts make, by their shares of the VRAM. None with `model`."""
    is_spare: bool = False
    measured_hours: float = 0
    """For how long the load of its GPUs was known."""
    idle_hours: float = 0
    """For how much of that they were at rest."""
    load_hours: float = 0
    """The measured hours, each weighted by the load."""


@dataclass(frozen=True)
class Total:
    """A group's hours and peaks of one measure. `used` is None where nothing was ever measured.

    Spare work is in `spare`, which is its reserved hours, and in none of the others.
    """

    reserved: float
    peak: float
    used: float | None
    used_peak: float | None
    spare: float = 0


@dataclass(frozen=True)
class Charge:
    """A group's hours of whole cards, and the cost of those that have a price."""

    card_hours: float = 0
    cost: float = 0
    unpriced_card_hours: float = 0


@dataclass(frozen=True)
class GroupSums:
    """All that a report has of one group. Indexing it by a measure gives that one's `Total`."""

    measures: Mapping[str, Total]
    charge: Charge = Charge()
    spare_charge: Charge = Charge()

    def __getitem__(self, measure: str) -> Total:
        return self.measures[measure]


@dataclass(frozen=True)
class CardHolder:
    """The hours of whole cards that one person held for ordinary work, and how they were used."""

    person: str
    card_hours: float
    measured_card_hours: float
    idle_card_hours: float | None
    """Of those that were measured. None if none were."""
    load_percent: float | None
    """The mean while they were measured."""


_PER_TOTAL = len(fields(Total))
_PER_CHARGE = len(fields(Charge))
_USUAL = (*(0.0, 0.0, None, None, 0.0) * len(MEASURES), *(0.0,) * 2 * _PER_CHARGE)
"""Each figure of a group that had none of it. Most are so, and those are not packed."""
_BITS = [1 << at for at in range(len(_USUAL))]
_MASK, _FIGURE = struct.Struct("I"), struct.Struct("d")


class Totals(Mapping[Group, GroupSums]):
    """Each group's sums.

    A year can have 100,000 jobs, so each group is one string of bytes, its name and then its
    figures, in a sorted list. Each read unpacks a copy.
    """

    def __init__(self, rows: Iterable[tuple[Sequence[str], Sequence[float | None]]]) -> None:
        """Pack rows, each a group and its figures.

        Those are the fields of a `Total` for each of `MEASURES`, and then of the two `Charge`s.
        """
        self._records = sorted(_name(group) + _packed(figures) for group, figures in rows)

    def __getitem__(self, group: Group) -> GroupSums:
        name = _name(group)
        at = bisect_left(self._records, name)
        if at == len(self._records) or _name_in(self._records[at]) != name:
            raise KeyError(group)
        figures = _unpacked(self._records[at][len(name) :])
        totals = {}
        for index, measure in enumerate(MEASURES):
            first = _PER_TOTAL * index
            reserved, peak, used, used_peak, spare = figures[first : first + _PER_TOTAL]
            if measure == "gpus":
                peak = round(peak)
            totals[measure] = Total(
                reserved, peak, used, None if used is None else used_peak, spare
            )
        ordinary = Charge(*figures[-2 * _PER_CHARGE : -_PER_CHARGE])
        return GroupSums(totals, ordinary, Charge(*figures[-_PER_CHARGE:]))

    def __iter__(self) -> Iterator[Group]:
        for record in self._records:
            yield tuple(_name_in(record).decode().split("\0")[:-1])

    def __len__(self) -> int:
        return len(self._records)


def _name(group: Sequence[str]) -> bytes:
    """A group as bytes that sort as it does: each value ends with a NUL, which none contains."""
    return "".join(f"{value}\0" for value in group).encode()


def _packed(figures: Sequence[float | None]) -> bytes:
    """Those that are not as usual, and then a mask of which they are."""
    differs = [each not in (None, usual) for each, usual in zip(figures, _USUAL, strict=True)]
    values = list(compress(figures, differs))
    return struct.pack(f"{len(values)}d", *values) + _MASK.pack(sum(compress(_BITS, differs)))


def _unpacked(packed: bytes) -> list[Any]:
    (mask,) = _MASK.unpack(packed[-_MASK.size :])
    values = iter(struct.unpack_from(f"{mask.bit_count()}d", packed))
    return [next(values) if mask & bit else usual for bit, usual in zip(_BITS, _USUAL, strict=True)]


def _name_in(record: bytes) -> bytes:
    (mask,) = _MASK.unpack(record[-_MASK.size :])
    return record[: -_MASK.size - _FIGURE.size * mask.bit_count()]
