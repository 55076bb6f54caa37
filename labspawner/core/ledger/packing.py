"""Choosing the node and cards on which a launch wastes least.

Free VRAM is of use to a later request only if it is in large enough pieces, with enough CPU and
memory beside it. So each choice is valued by the VRAM that the commonest recent requests could
still use on that node afterwards. Of the nodes and cards that fit, these decide, in order:

1. A node that runs, before one that an autoscaler would add.
2. The smallest cards, and without a GPU a node that has none, so that large cards stay free.
3. Cards that are in use, so that untouched ones stay whole.
4. The least loss of usable VRAM.
5. The fullest cards, the node with the least VRAM free, and then the most free CPU.

For example, most requests are for 8 GiB, and two cards have 10 and 13 GiB free. One of 4 GiB takes
the second. That leaves two pieces that serve 8 GiB, where best fit would leave one.

The idea is that of Weng et al., "Beware of Fragmentation" (USENIX ATC 2023).
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from labspawner.core.base.lru import LRUCache
from labspawner.core.base.resources import MIB
from labspawner.core.ledger.node_fit import NodeFree
from labspawner.core.ledger.scoring import Candidate, as_one_number, fitting
from labspawner.core.model.cards import Card, CardKind, GpuAsk
from labspawner.core.model.hardware import Assignment, Needs

_RECENT = 2000
_COMMONEST = 24
# Each time that the commonest are counted anew, every node has to be valued again.
_MOST_BETWEEN_COUNTS = 1000
# How much of a piece's value depends on there being CPU and memory to use all of it.
_BALANCE = 0.25


class Shape(NamedTuple):
    cpu: int
    memory: int
    gpu: GpuAsk | None


class _Demand(NamedTuple):
    """A common shape as it applies to one kind of card, with how often it was seen."""

    cpu: int
    memory: int
    cards: int
    vram: int
    weight: int


class Packing:
    """The recent requests for GPUs, and the choices that follow from them."""

    def __init__(self) -> None:
        self._recent: dict[str, Shape] = {}
        self._until_counted = 0
        self._commonest: list[tuple[Shape, int]] = []
        self._demands: dict[CardKind, list[_Demand]] = {}
        self._ranks: LRUCache[Shape, dict[str, int]] = LRUCache(128)
        """For each shape that was placed, the rank of each state that a node was in."""

    def note(self, launch: str, needs: Needs) -> None:
        """Learn from a request, once however often its launch is seen."""
        if needs.gpu is None or launch in self._recent:
            return
        self._recent[launch] = Shape(needs.cpu, needs.memory, needs.gpu)
        if len(self._recent) > _RECENT:
            del self._recent[next(iter(self._recent))]
        self._until_counted -= 1
        if self._until_counted <= 0:
            self._until_counted = min(len(self._recent), _MOST_BETWEEN_COUNTS)
            self._commonest = Counter(self._recent.values()).most_common(_COMMONEST)
            self._demands.clear()
            self._ranks.clear()

    def best(self, candidates: Iterable[Candidate], needs: Needs) -> Assignment | None:
        """The choice that wastes least, or None if no candidate fits."""
        if not (candidates := fitting(candidates, needs)):
            return None
        known = self._ranks.recall(Shape(needs.cpu, needs.memory, needs.gpu), dict)
        if len(known) > 2 * len(candidates):
            known = self._ranks[Shape(needs.cpu, needs.memory, needs.gpu)] = {
                each.state: known[each.state] for each in candidates if each.state in known
            }
        for each in candidates:
            if each.state not in known:
                known[each.state] = self._best_on(each, needs)[0]
        winner = min(candidates, key=lambda each: known[each.state])
        return Assignment.of(winner.node, self._best_on(winner, needs)[1], needs.gpu)

    def _best_on(self, candidate: Candidate, needs: Needs) -> tuple[int, list[Card]]:
        """The rank and the cards of the best choice on one node. The lowest rank wins."""
        room, node = candidate.room, candidate.node
        before = self._usable(room, room.cpu, room.memory, (), None)
        best: tuple[int, list[Card]] | None = None
        for cards in candidate.picks(needs):
            after = self._usable(
                room, room.cpu - needs.cpu, room.memory - needs.memory, cards, needs.gpu
            )
            rank = as_one_number(
                node.future,
                sum(card.vram for card in cards),
                bool(node.cards),
                sum(room.vram(card) == card.vram for card in cards),
                round((before - after) / MIB),
                sum(map(room.vram, cards)),
                sum(candidate.free),
                -room.cpu,
            )
            if best is None or rank < best[0]:
                best = rank, cards
        assert best is not None
        return best

    def _usable(
        self, room: NodeFree, cpu: int, memory: int, taken: Sequence[Card], ask: GpuAsk | None
    ) -> float:
        """The VRAM that each common shape could use once `ask` has these cards, by its weight."""
        takes = {card.id: ask.takes_of(card) for card in taken} if ask else {}
        usable = 0.0
        for kind, cards in room.node.cards_by_kind:
            pieces = sorted([room.vram(card) - takes.get(card.id, 0) for card in cards])
            for its_cpu, its_memory, count, vram, weight in self._demands_on(kind):
                if its_cpu > cpu or its_memory > memory:
                    continue
                serving = pieces[bisect_left(pieces, vram) :]
                if len(serving) >= count:
                    free = sum(serving)
                    most = min(cpu / its_cpu, memory / its_memory) * count * vram
                    usable += weight * (free if most >= free else free - _BALANCE * (free - most))
        return usable

    def _demands_on(self, kind: CardKind) -> list[_Demand]:
        if (demands := self._demands.get(kind)) is None:
            demands = self._demands[kind] = [
                _Demand(cpu or 1, memory or 1, gpu.count, gpu.takes_of(kind) or 1, weight)
                for (cpu, memory, gpu), weight in self._commonest
                if gpu and gpu.accepts(kind)
            ]
        return demands
