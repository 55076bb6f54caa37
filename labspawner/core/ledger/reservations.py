"""What is kept for waiters: a layer on top of the ledger, which never shows as usage."""

from bisect import bisect_left, insort
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime

from labspawner.core.base.refusals import Kind
from labspawner.core.base.resources import NOTHING
from labspawner.core.ledger.ledger import Ledger
from labspawner.core.ledger.node_usage import NodeUsage
from labspawner.core.model.holdings import Workload
from labspawner.core.model.request import Key

Rank = tuple[int, int, datetime, Key]
"""A position in the waitlist. The lower comes first."""

_Index = tuple[str, str]
_ALL = ("all", "")
_NODES = ("nodes", "")


@dataclass(frozen=True)
class Reservation:
    """What one waiter keeps from those behind it."""

    workload: Workload
    """What is kept: its `demand` in its lab, and its `needs` at its `assignment`."""
    tenant: str | None = None
    """The tenant under whose cap that demand is kept as well."""
    run: Workload | None = None
    """For one that waits for a node, the whole of what it will run there."""


class Reservations:
    """All reservations. Decisions see those ahead of the rank last given to `look_from`."""

    def __init__(self, ledger: Ledger) -> None:
        self.node_usage = NodeUsage(ledger.fleet, beneath=ledger.node_usage)
        self._by_rank: dict[Rank, Reservation] = {}
        self._ranks: defaultdict[_Index, list[Rank]] = defaultdict(list)
        self.viewpoint: Rank | None = None

    def get(self, rank: Rank) -> Reservation | None:
        return self._by_rank.get(rank)

    def add(self, rank: Rank, reservation: Reservation) -> None:
        self._by_rank[rank] = reservation
        for index in _indexes(reservation):
            insort(self._ranks[index], rank)
        self._count_if_ahead(rank, reservation, +1)

    def remove(self, rank: Rank) -> None:
        if reservation := self._by_rank.pop(rank, None):
            for index in _indexes(reservation):
                ranks = self._ranks[index]
                del ranks[bisect_left(ranks, rank)]
                if not ranks:
                    del self._ranks[index]
            self._count_if_ahead(rank, reservation, -1)

    def look_from(self, rank: Rank | None) -> None:
        """Count only those ahead of a rank, or with None all, as for a newcomer."""
        before = self._number_ahead(_NODES)
        self.viewpoint = rank
        after = self._number_ahead(_NODES)
        for passed in self._ranks.get(_NODES, [])[min(before, after) : max(before, after)]:
            self.node_usage.count(self._by_rank[passed].workload, +1 if after > before else -1)

    def number_ahead_of(self, rank: Rank) -> int:
        return bisect_left(self._ranks.get(_ALL, []), rank)

    def in_lab(self, namespace: str) -> list[Workload]:
        return [each.workload for each in self._ahead(("lab", namespace))]

    def in_tenant(self, tenant: str) -> list[Workload]:
        return [each.workload for each in self._ahead(("tenant", tenant))]

    def starting_for(self, user: str) -> list[Workload]:
        return [each.workload for each in self._ahead(("starting", user))]

    def runs_in(self, namespace: str) -> list[Workload]:
        """What the waiters of this lab that keep room on nodes will run there."""
        return self._runs(("runs in", namespace))

    def runs_in_tenant(self, tenant: str) -> list[Workload]:
        return self._runs(("runs in tenant", tenant))

    def runs_of(self, user: str) -> list[Workload]:
        return self._runs(("runs of", user))

    def _runs(self, index: _Index) -> list[Workload]:
        return [each.run for each in self._ahead(index) if each.run]

    def _ahead(self, index: _Index) -> list[Reservation]:
        ranks = self._ranks.get(index, [])[: self._number_ahead(index)]
        return [self._by_rank[rank] for rank in ranks]

    def _number_ahead(self, index: _Index) -> int:
        ranks = self._ranks.get(index, [])
        return bisect_left(ranks, self.viewpoint) if self.viewpoint else len(ranks)

    def _count_if_ahead(self, rank: Rank, reservation: Reservation, times: int) -> None:
        if reservation.workload.assignment and (self.viewpoint is None or rank < self.viewpoint):
            self.node_usage.count(reservation.workload, times)


def _indexes(reservation: Reservation) -> list[_Index]:
    workload, tenant = reservation.workload, reservation.tenant
    indexes = [_ALL]
    if workload.assignment:
        indexes.append(_NODES)
    if workload.kind is not Kind.WAITER and not workload.is_spare:
        indexes.append(("starting", workload.user or ""))
    if workload.demand != NOTHING and workload.is_budgeted:
        indexes.append(("lab", workload.namespace))
        if tenant:
            indexes.append(("tenant", tenant))
    if reservation.run:
        indexes.append(("runs of", workload.user or ""))
    if reservation.run and workload.is_budgeted:
        indexes.append(("runs in", workload.namespace))
        if tenant:
            indexes.append(("runs in tenant", tenant))
    return indexes
