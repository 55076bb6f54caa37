"""Which spare jobs give way to other work: the fewest, and of those the youngest.

Other work is admitted and placed as if no spare job ran. That can leave a node with more than it
has, and the difference is what is lacking. The victims are a set of spare jobs that covers it.

For example, a 24 GiB card has spare jobs of 4, 4 and 16 GiB, and a notebook wants 8. The one of
16 GiB goes, however old it is. Had the notebook wanted 4, the youngest of the three would go.
"""

import heapq
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from math import comb, inf

from labspawner.core.ledger.node_usage import NodeUsage
from labspawner.core.ledger.scoring import Candidate, fitting
from labspawner.core.model.cards import Card
from labspawner.core.model.hardware import Assignment, Needs, Node
from labspawner.core.model.holdings import Workload

# Beyond these, the search would hold up the hub, and a good answer does for the best.
_MOST_PLACES_TRIED = 32
_MOST_SETS_TRIED = 300

_Amounts = Counter[tuple[str, str]]
"""By what is counted, such as "vram", and the id of the card that it is counted on, if any."""


def lacking(node: Node, others: Iterable[Workload], needs: Needs, at: Assignment) -> _Amounts:
    """What a node is short of, for a pod to have these cards beside the others."""
    wanted = _takes(node, needs, at)
    # A card whose compute is all handed out takes nobody else.
    wanted |= Counter(("cores", card.id) for card in _cards(node, at) if card.cores)
    total = Counter(wanted)
    for other in others:
        if other.assignment and not _is_preempted(other, needs):
            total.update(_takes(node, other.needs, other.assignment))
    total.subtract({("cpu", ""): node.cpu, ("memory", ""): node.memory, ("pods", ""): node.pods})
    for card in node.cards:
        most = {"vram": card.vram, "shares": card.shares, "cores": card.cores}
        total.subtract({(what, card.id): amount for what, amount in most.items()})
    return Counter({key: total[key] for key in wanted if total[key] > 0})


def victims(
    node: Node, others: Collection[Workload], needs: Needs, at: Assignment
) -> list[Workload] | None:
    """The spare jobs among the others that have to go. None if even all would not be enough."""
    staying = [each for each in others if not (each.is_spare and each.is_leaving)]
    if not (lack := lacking(node, staying, needs, at)):
        return []
    frees = {
        each.id: _takes(node, each.needs, each.assignment) & lack
        for each in staying
        if each.is_spare and each.assignment
    }
    helpful = sorted((each for each in staying if frees.get(each.id)), key=_start, reverse=True)

    def is_enough(chosen: Sequence[Workload]) -> bool:
        return all(sum(frees[each.id][key] for each in chosen) >= lack[key] for key in lack)

    if not is_enough(helpful):
        return None
    for number in range(1, len(helpful) + 1):
        if number > 1 and comb(len(helpful), number) > _MOST_SETS_TRIED:
            break
        if enough := list(filter(is_enough, combinations(helpful, number))):
            return list(min(enough, key=_cost))
    # Let off all that can be, those that free least and then the oldest first.
    chosen = helpful
    for each in sorted(helpful, key=lambda one: (_share(frees[one.id], lack), _start(one))):
        if is_enough(rest := [other for other in chosen if other is not each]):
            chosen = rest
    return chosen


def least_reclaiming(ledger: NodeUsage, usage: NodeUsage, needs: Needs) -> Assignment | None:
    """Where a pod displaces the least spare work, of the places that `usage` leaves open to it."""
    needs = replace(needs, constraints=replace(needs.constraints, preempts=False))
    places = (
        (_cost(spare), each.node, Assignment.of(each.node, cards, needs.gpu))
        for each in fitting(usage.candidates(needs), needs)
        if not each.node.future
        for cards, spare in _choices(each, ledger.workloads_on(each.node.name), needs)
    )
    best: tuple[tuple[int, list[float]], Assignment] | None = None
    for _guess, node, at in heapq.nsmallest(_MOST_PLACES_TRIED, places, key=lambda each: each[0]):
        chosen = victims(node, ledger.workloads_on(node.name), needs, at)
        if chosen is not None and (best is None or _cost(chosen) < best[0]):
            best = _cost(chosen), at
    return best[1] if best else None


def _choices(
    candidate: Candidate, there: Iterable[Workload], needs: Needs
) -> Iterator[tuple[Sequence[Card], list[Workload]]]:
    """Sets of cards that would serve, each with the spare jobs that are on them."""
    spare = [each for each in there if each.is_spare and not each.is_leaving]
    if (ask := needs.gpu) is None:
        yield [], spare
        return

    def on(cards: Sequence[Card]) -> list[Workload]:
        ids = {card.id for card in cards}
        return [
            one
            for one in spare
            if one.assignment and not ids.isdisjoint(dict(one.assignment.cards))
        ]

    room = candidate.room
    for cards in room.choices(ask):
        serving = [card for card in cards if room.vram(card, ask) >= (ask.takes_of(card) or 1)]
        serving.sort(key=lambda card: _cost(on([card])))
        # The cards of one spare job are then side by side.
        for first in range(len(serving) - ask.count + 1):
            chosen = serving[first : first + ask.count]
            yield chosen, on(chosen)


def _takes(node: Node, needs: Needs, at: Assignment) -> _Amounts:
    amounts = Counter({("cpu", ""): needs.cpu, ("memory", ""): needs.memory, ("pods", ""): 1})
    vram, cores = dict(at.cards), dict(at.cores)
    for card in _cards(node, at):
        is_alone = 0 < card.cores <= cores.get(card.id, 0)
        amounts["vram", card.id] = vram[card.id]
        amounts["cores", card.id] = cores.get(card.id, 0) if card.cores else 0
        amounts["shares", card.id] = card.shares if is_alone else 1
    return +amounts


def _cards(node: Node, at: Assignment) -> list[Card]:
    ids = dict(at.cards)
    return [card for card in node.cards if card.id in ids]


def _is_preempted(other: Workload, needs: Needs) -> bool:
    """Whether Kubernetes itself would evict it, as it does a placeholder."""
    is_lower = other.needs.constraints.priority < needs.constraints.priority
    return needs.constraints.preempts and is_lower and not (other.is_spare or other.gpus)


def _share(freed: _Amounts, lack: _Amounts) -> float:
    return sum(freed[key] / lack[key] for key in lack)


def _start(workload: Workload) -> float:
    return workload.started.timestamp() if workload.started else inf


def _cost(chosen: Sequence[Workload]) -> tuple[int, list[float]]:
    """Lower for fewer, and then if the oldest of them is younger."""
    return len(chosen), sorted((-_start(each) for each in chosen), reverse=True)
