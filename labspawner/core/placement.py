"""Whether a pod fits a real node, and its VRAM single cards there."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from labspawner.core.cards import Card, GpuAsk
from labspawner.core.hardware import Needs, Node, Spot
from labspawner.core.resources import Resource


@dataclass(slots=True)
class Load:
    """What some of a node's pods take."""

    cpu: int = 0
    memory: int = 0
    pods: int = 0
    vram: Counter[str] = field(default_factory=Counter)
    shares: Counter[str] = field(default_factory=Counter)

    def count(self, needs: Needs, spot: Spot, times: int) -> None:
        self.cpu += times * needs.cpu
        self.memory += times * needs.memory
        self.pods += times
        for card, amount in spot.cards:
            self.vram[card] += times * amount
            self.shares[card] += times


@dataclass(frozen=True, slots=True)
class Lack:
    """A resource that one node is short of. For VRAM the amounts are per card."""

    resource: Resource
    asked: int
    free: int
    limit: int


@dataclass(frozen=True, slots=True)
class Room:
    """A node under some loads. Under none, it shows what the node could ever hold."""

    node: Node
    loads: tuple[Load, ...] = ()
    in_service_only: bool = True

    @property
    def open(self) -> bool:
        if not self.in_service_only:
            return True
        return self.node.available and sum(load.pods for load in self.loads) < self.node.pods

    @property
    def cpu(self) -> int:
        return max(0, self.node.cpu - sum(load.cpu for load in self.loads)) if self.open else 0

    @property
    def memory(self) -> int:
        taken = sum(load.memory for load in self.loads)
        return max(0, self.node.memory - taken) if self.open else 0

    def vram(self, card: Card) -> int:
        if self.in_service_only and not (card.healthy and self.node.available):
            return 0
        if self._users(card) >= card.shares:
            return 0
        return max(0, card.vram - sum(load.vram[card.id] for load in self.loads))

    def cards_for(self, ask: GpuAsk) -> list[Card] | None:
        """The smallest and fullest cards that serve, so that large pieces stay whole."""
        for cards in self._choices(ask):
            serving = [card for card in cards if self.vram(card) >= max(1, ask.takes_of(card))]
            if len(serving) >= ask.count:
                return sorted(serving, key=lambda card: (card.vram, self.vram(card)))[: ask.count]
        return None

    def seat(self, ask: GpuAsk) -> Spot:
        """Cards for a pod that is here already, and so has some even if none seems free."""
        cards = [card for card in self.node.cards if ask.matches(card.kind)]
        cards.sort(key=lambda card: (self._users(card), not card.healthy))
        return self._spot(ask, self.cards_for(ask) or cards[: ask.count])

    def spot_for(self, needs: Needs) -> Spot | None:
        if self.cpu < needs.cpu or self.memory < needs.memory:
            return None
        if needs.gpu is None:
            return Spot(self.node.name)
        cards = self.cards_for(needs.gpu)
        return self._spot(needs.gpu, cards) if cards else None

    def lacks(self, needs: Needs) -> list[Lack]:
        """Why there is no spot. The node must have as many cards as are asked for."""
        lacks = [
            Lack(Resource.CPU, needs.cpu, self.cpu, self.node.cpu),
            Lack(Resource.MEMORY, needs.memory, self.memory, self.node.memory),
        ]
        if needs.gpu and self.cards_for(needs.gpu) is None:
            count = needs.gpu.count
            lasts = (sorted(cards, key=self.vram)[-count] for cards in self._choices(needs.gpu))
            last = max(lasts, key=self.vram)
            lacks.append(Lack(Resource.VRAM, needs.gpu.takes_of(last), self.vram(last), last.vram))
        return [lack for lack in lacks if lack.asked > lack.free]

    def _choices(self, ask: GpuAsk) -> list[list[Card]]:
        """The cards of each resource that has enough, since a container asks for one resource."""
        by_resource: dict[str, list[Card]] = {}
        for card in self.node.cards:
            if ask.accepts(card.kind):
                by_resource.setdefault(card.kind.resource, []).append(card)
        return [cards for cards in by_resource.values() if len(cards) >= ask.count]

    def _users(self, card: Card) -> int:
        return sum(load.shares[card.id] for load in self.loads)

    def _spot(self, ask: GpuAsk, cards: list[Card]) -> Spot:
        return Spot(self.node.name, tuple((card.id, ask.takes_of(card)) for card in cards))


def suits(node: Node, needs: Needs) -> bool:
    """Whether the pod is allowed there and finds enough cards of its model, whatever their size."""
    if needs.gpu and node.most_cards(needs.gpu) < needs.gpu.count:
        return False
    return needs.constraints.allow(node)


def best_spot(rooms: Iterable[Room], needs: Needs) -> Spot | None:
    """Our guess at the scheduler's choice: the one that leaves the most for later launches."""

    def waste(candidate: tuple[Room, Spot]) -> tuple[int, ...]:
        room, spot = candidate
        taken = dict(spot.cards)
        cards = [card for card in room.node.cards if card.id in taken]
        size, left = sum(card.vram for card in cards), sum(map(room.vram, cards))
        return room.node.future, size, left, bool(room.node.cards), -room.cpu

    candidates = [(room, spot) for room in rooms if (spot := room.spot_for(needs))]
    return min(candidates, key=waste)[1] if candidates else None


def closest(rooms: Iterable[Room], needs: Needs) -> tuple[Room, list[Lack]]:
    """The room that misses by least, and what it lacks."""

    def distance(candidate: tuple[Room, list[Lack]]) -> tuple[int, float]:
        lacks = candidate[1]
        return len(lacks), sum(1 - lack.free / lack.asked for lack in lacks)

    return min(((room, room.lacks(needs)) for room in rooms), key=distance)
