"""Whether a pod fits a real node, and its VRAM single cards there."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial

from labspawner.core.base.resources import Resource
from labspawner.core.model.cards import Card, GpuAsk
from labspawner.core.model.hardware import Assignment, Needs, Node, Scope


@dataclass(slots=True)
class Load:
    """What some of a node's pods take."""

    cpu: int = 0
    memory: int = 0
    pods: int = 0
    waiters: int = 0
    """How many waiters have room reserved. They take no pod's slot, and no card's."""
    vram: Counter[str] = field(default_factory=Counter)
    shares: Counter[str] = field(default_factory=Counter)
    cores: Counter[str] = field(default_factory=Counter)

    def count(self, needs: Needs, assignment: Assignment, times: int, *, is_pod: bool) -> None:
        self.cpu += times * needs.cpu
        self.memory += times * needs.memory
        if is_pod:
            self.pods += times
        else:
            self.waiters += times
        for card, amount in assignment.cards:
            self.vram[card] += times * amount
            if is_pod:
                self.shares[card] += times
        for card, percent in assignment.cores:
            self.cores[card] += times * percent


@dataclass(frozen=True, slots=True)
class Shortfall:
    """A resource that one node is short of. For VRAM the amounts are per card."""

    resource: Resource
    asked: int
    free: int
    limit: int


class NodeFree:
    """What a node has free under some loads. Under none, what it could ever hold.

    Loads that would be `preempted` keep only the cards that preemption does not free.
    """

    __slots__ = ("_cores", "_free", "_users", "cpu", "memory", "node")

    def __init__(
        self,
        node: Node,
        loads: Iterable[Load] = (),
        in_service_only: bool = True,
        preempted: Iterable[Load] = (),
    ) -> None:
        self.node = node
        cpu, memory, pods = node.cpu, node.memory, node.pods
        self._free = {card.id: card.vram for card in node.cards}
        self._users = dict.fromkeys(self._free, 0)
        self._cores = {card.id: card.cores for card in node.cards if card.cores}
        for load in loads:
            cpu, memory, pods = cpu - load.cpu, memory - load.memory, pods - load.pods
            self._take(load, self._free)
        for load in preempted:
            self._take(load, [card.id for card in node.cards if not card.kind.preemptible])
        is_open = not in_service_only or (node.available and pods > 0)
        self.cpu, self.memory = (max(0, cpu), max(0, memory)) if is_open else (0, 0)
        for card in node.cards:
            is_out = in_service_only and not (card.healthy and node.available)
            is_full = self._users[card.id] >= card.shares or self._cores.get(card.id, 1) <= 0
            if is_out or is_full or self._free[card.id] < 0:
                self._free[card.id] = 0

    def _take(self, load: Load, cards: Iterable[str]) -> None:
        for id in cards:
            self._free[id] -= load.vram.get(id, 0)
            self._users[id] += load.shares.get(id, 0)
            if load.cores and id in self._cores:
                self._cores[id] -= load.cores.get(id, 0)

    def vram(self, card: Card, ask: GpuAsk | None = None) -> int:
        """A card's free VRAM. None is free to an ask for more of its compute than is left."""
        if ask and ask.cores and card.cores:
            # Asking for all of it is asking to be alone there.
            is_alone = ask.cores < card.cores or not self._users[card.id]
            if self._cores[card.id] < ask.cores or not is_alone:
                return 0
        return self._free[card.id]

    def out_of(self, scope: Scope) -> Load:
        """A load that takes what is not open to a scope.

        A card that is promised to others takes along the CPU and memory that are kept for it, as
        far as it is unused, and leaves what is kept for the scope's own cards.
        """
        node, load = self.node, Load()
        theirs = its_own = 0.0
        for card in node.cards:
            key, unused = (node.name, card.id), self._free[card.id] / card.vram
            if key in scope.closed:
                theirs += unused
            if key in scope.closed or (scope.only is not None and key not in scope.only):
                load.vram[card.id] = card.vram
            elif scope.only is not None:
                its_own += unused
        if theirs:
            load.cpu, load.memory = (
                int(min(theirs * kept, max(0, free - its_own * kept)))
                for kept, free in zip(
                    kept_beside_a_card(node), (self.cpu, self.memory), strict=True
                )
            )
        return load

    def cards_for(self, ask: GpuAsk) -> list[Card] | None:
        return self.pick(self.choices(ask), ask)

    def pick(self, choices: list[list[Card]], ask: GpuAsk, least: int = 0) -> list[Card] | None:
        """The smallest and fullest cards that serve, so that large pieces stay whole.

        `least` stands in for the amount that is asked.
        """
        free = self._free
        for cards in choices:
            serving = [
                card for card in cards if self.vram(card, ask) >= (least or ask.takes_of(card) or 1)
            ]
            if len(serving) >= ask.count:
                return sorted(serving, key=lambda card: (card.vram, free[card.id]))[: ask.count]
        return None

    def assignment_for_running(self, ask: GpuAsk) -> Assignment:
        """Cards for a pod that is on this node already, and so has some even if none seems free."""
        cards = [card for card in self.node.cards if ask.matches(card.kind)]
        cards.sort(key=lambda card: (self._users[card.id], not card.healthy))
        return Assignment.of(self.node, self.cards_for(ask) or cards[: ask.count], ask)

    def assignment_for(self, needs: Needs) -> Assignment | None:
        if self.cpu < needs.cpu or self.memory < needs.memory:
            return None
        if needs.gpu is None:
            return Assignment(self.node.name)
        cards = self.cards_for(needs.gpu)
        return Assignment.of(self.node, cards, needs.gpu) if cards else None

    def can_hold(self, assignment: Assignment, needs: Needs) -> bool:
        """Whether these very cards serve a pod."""
        ask, taken = needs.gpu, dict(assignment.cards)
        cards = [card for card in self.node.cards if card.id in taken]
        if self.cpu < needs.cpu or self.memory < needs.memory:
            return False
        if ask is None:
            return not taken
        return len(cards) == ask.count and all(
            ask.accepts(card.kind) and self.vram(card, ask) >= ask.takes_of(card) == taken[card.id]
            for card in cards
        )

    def shortfalls(self, needs: Needs) -> list[Shortfall]:
        """Why there is no assignment. The node must have as many cards as are asked for."""
        shortfalls = [
            Shortfall(Resource.CPU, needs.cpu, self.cpu, self.node.cpu),
            Shortfall(Resource.MEMORY, needs.memory, self.memory, self.node.memory),
        ]
        if (ask := needs.gpu) and self.cards_for(ask) is None:
            free = partial(self.vram, ask=ask)
            last = max((sorted(each, key=free)[-ask.count] for each in self.choices(ask)), key=free)
            shortfalls.append(Shortfall(Resource.VRAM, ask.takes_of(last), free(last), last.vram))
        return [shortfall for shortfall in shortfalls if shortfall.asked > shortfall.free]

    def choices(self, ask: GpuAsk) -> list[list[Card]]:
        """The cards of each resource that has enough, since a container asks for one resource."""
        by_resource: dict[str, list[Card]] = {}
        for card in self.node.cards:
            if ask.accepts(card.kind):
                by_resource.setdefault(card.kind.resource, []).append(card)
        return [cards for cards in by_resource.values() if len(cards) >= ask.count]


def kept_beside_a_card(node: Node) -> tuple[int, int]:
    """The CPU and memory that go with a promised card: half of its share of its node.

    All of it would close a node whose cards are all promised to work that needs no card.
    """
    return node.cpu // (2 * len(node.cards)), node.memory // (2 * len(node.cards))


def suits(node: Node, needs: Needs) -> bool:
    """Whether the pod is allowed there and finds enough cards of its model, whatever their size."""
    if needs.gpu and node.most_cards(needs.gpu) < needs.gpu.count:
        return False
    return needs.constraints.allow(node)
