"""Scoring nodes: which ones a pod fits, and which comes closest if none does.

This is a quick best fit, for checks and forecasts. `packing` makes the choice for a real launch. Of
the nodes that fit, the lowest score wins. A score compares, in order: whether an autoscaler has yet
to add the node, the size of the cards that the pod would get, the VRAM free on them, whether the
node has cards at all, and its free CPU, of which more is better. A `Candidate` has the score for
every amount of VRAM, so a node is scored once however many amounts are asked.

For example, node A has a 24 GiB card with 10 GiB free, B an empty 24 GiB card, and C an 80 GiB card
with 9 GiB free. A pod of 8 GiB goes to A: its card is smaller than C's and fuller than B's. One of
16 GiB goes to B. One of 30 GiB fits none, and C, the only one large enough, is closest.
"""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from functools import reduce

from labspawner.core.ledger.node_fit import NodeFree
from labspawner.core.model.cards import Card, GpuAsk
from labspawner.core.model.hardware import Assignment, Needs


class Candidate:
    """One node's free room and scores, for pods that ask for the same number and kinds of cards."""

    __slots__ = (
        "_ask",
        "_emptied",
        "_state",
        "_whole",
        "cpu",
        "free",
        "memory",
        "node",
        "piece",
        "pieces",
        "room",
        "scores",
    )

    def __init__(self, room: NodeFree, ask: GpuAsk | None) -> None:
        self.room = room
        self.node = room.node
        self.cpu = room.cpu
        self.memory = room.memory
        self._ask = ask
        self._emptied: Candidate | None = None
        self._state = ""
        self._whole: int | None = None
        choices = room.choices(ask) if ask else []
        self.free = [
            amount for cards in choices for card in cards if (amount := room.vram(card, ask))
        ]
        self.pieces: list[int] = []
        """The amounts per card, in rising order, up to which it would choose the same cards."""
        self.scores: list[int] = []
        for piece in sorted(set(self.free)) if ask and ask.vram else [0]:
            if (cards := room.pick(choices, ask, piece) if ask else []) is not None:
                size, left = sum(card.vram for card in cards), sum(map(room.vram, cards))
                self.pieces.append(piece or 1)
                self.scores.append(
                    as_one_number(self.node.future, size, left, bool(self.node.cards), -self.cpu)
                )
        self.piece = self.pieces[-1] if self.pieces else 0

    @property
    def emptied(self) -> "Candidate":
        self._emptied = self._emptied or Candidate(
            NodeFree(self.node, in_service_only=False), self._ask
        )
        return self._emptied

    @property
    def whole(self) -> int:
        """How many cards of those kinds have nothing on them."""
        if self._whole is None:
            room, ask = self.room, self._ask
            cards = (card for each in (room.choices(ask) if ask else ()) for card in each)
            self._whole = sum(room.vram(card, ask) == card.vram for card in cards)
        return self._whole

    @property
    def state(self) -> str:
        """A value that is equal for nodes with the same room. A string keeps its hash."""
        if not self._state:
            room, ask = self.room, self._ask
            cards = [
                (hash(kind), sorted((room.vram(card), room.vram(card, ask)) for card in cards))
                for kind, cards in self.node.cards_by_kind
            ]
            self._state = repr((self.node.future, self.cpu, self.memory, cards))
        return self._state

    def picks(self, needs: Needs) -> Iterator[list[Card]]:
        """The choices for a pod that fits: the fullest cards from each size of piece up."""
        if (ask := needs.gpu) is None:
            yield []
            return
        choices = self.room.choices(ask)
        for piece in self.pieces[bisect_left(self.pieces, ask.vram) :] if ask.vram else [0]:
            if cards := self.room.pick(choices, ask, piece):
                yield cards


def fitting(candidates: Iterable[Candidate], needs: Needs) -> list[Candidate]:
    cpu, memory, piece = needs.cpu, needs.memory, _piece(needs)
    return [
        each
        for each in candidates
        if each.piece >= piece and each.cpu >= cpu and each.memory >= memory
    ]


def large_enough(candidates: Iterable[Candidate], needs: Needs) -> list[Candidate]:
    """The candidates that the pod would fit if they were empty and in service."""
    cpu, memory, piece = needs.cpu, needs.memory, _piece(needs)
    return [
        each
        for each in candidates
        if (most := each.emptied).piece >= piece and most.cpu >= cpu and most.memory >= memory
    ]


def best_assignment(candidates: Iterable[Candidate], needs: Needs) -> Assignment | None:
    """The best fit, or None if no candidate fits."""
    candidates = fitting(candidates, needs)
    piece = _piece(needs)
    scores = [each.scores[bisect_left(each.pieces, piece)] for each in candidates]
    return candidates[scores.index(min(scores))].room.assignment_for(needs) if scores else None


def closest(candidates: Sequence[Candidate], needs: Needs) -> NodeFree:
    """The node that is short of the fewest resources, and of those, by the smallest fractions."""
    cpu, memory, piece = needs.cpu, needs.memory, _piece(needs)
    # Each lack counts between 3 and 4, so that their number comes before their size.
    distances = [
        (4 - each.cpu / cpu if each.cpu < cpu else 0)
        + (4 - each.memory / memory if each.memory < memory else 0)
        + (4 - each.piece / piece if each.piece < piece else 0)
        for each in candidates
    ]
    return candidates[distances.index(min(distances))].room


def _piece(needs: Needs) -> int:
    """The VRAM asked for per card. With no amount it is 1, which any serving candidate has."""
    return (needs.gpu and needs.gpu.vram) or 1


def as_one_number(*parts: int) -> int:
    """A number that sorts as the tuple would, and compares several times as fast."""
    return reduce(lambda whole, part: (whole << 64) + part, parts)
