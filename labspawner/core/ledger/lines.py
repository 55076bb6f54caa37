"""Who waits for what: for each limit, the waiters that would draw on it, in order.

A waiter competes at a limit if it sleeps on that limit, or if it asks for more than is free there.
The second is worked out when someone asks, since a waiter that sleeps on one limit is not decided
again when another fills up. So a line is kept in parts, by the amount asked in whole CPUs or GiB,
and a count is one bisection for each part.
"""

from bisect import bisect_left, insort
from collections.abc import Iterable, Iterator, Mapping
from math import inf
from typing import NamedTuple

from labspawner.core.base.resources import CORE, GIB, Resource
from labspawner.core.ledger.reservations import Rank

Line = tuple[str, ...]
"""A limit, such as ("lab", its name, "vram")."""

CARDS: Line = ("cards",)
STOPPED = inf


class Spot(NamedTuple):
    """Where a waiter stands."""

    line: Line
    units: float
    """What it asks for, or `STOPPED` if it is known not to get that."""
    models: tuple[str, ...] = ()
    """In `CARDS`, the keys of the models that would serve it, the smallest first."""


def units(resource: Resource, amount: int) -> int:
    return -(-amount // (CORE if resource is Resource.CPU else GIB))


class Lines:
    def __init__(self) -> None:
        self._lines: dict[Line, dict[Spot, list[Rank]]] = {}

    def join(self, rank: Rank, spots: Iterable[Spot]) -> None:
        for spot in spots:
            insort(self._lines.setdefault(spot.line, {}).setdefault(spot, []), rank)

    def leave(self, rank: Rank, spots: Iterable[Spot]) -> None:
        for spot in spots:
            parts = self._lines[spot.line]
            del parts[spot][bisect_left(parts[spot], rank)]
            if not parts[spot]:
                del parts[spot]
            if not parts:
                del self._lines[spot.line]

    def ahead_of(self, rank: Rank, line: Line, free: int = 0, models: Iterable[str] = ()) -> int:
        """How many before a rank compete in a line that has `free` units, for any of `models`."""
        wanted = set(models)
        return sum(
            bisect_left(ranks, rank)
            for spot, ranks in self._lines.get(line, {}).items()
            if spot.units > free and not (wanted and wanted.isdisjoint(spot.models))
        )

    def waiting_for_cards(self, largest_free: Mapping[str, int]) -> Iterator[tuple[str, int]]:
        """Numbers of waiters for whom no card has room, each with the smallest model to serve."""
        for spot, ranks in self._lines.get(CARDS, {}).items():
            free = max(largest_free.get(model, 0) for model in spot.models)
            if spot.units > units(Resource.VRAM, free):
                yield spot.models[0], len(ranks)
