"""What is held of the nodes' cards, in whole cards. A part counts by its share of the VRAM."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from labspawner.core.ledger.fleet import Fleet
from labspawner.core.ledger.ledger import Ledger
from labspawner.core.model.card_states import CardStates
from labspawner.core.model.hardware import Node
from labspawner.core.model.holdings import Workload


def whole_vram(node: Node) -> dict[str, int]:
    """For each card's id, the VRAM of the whole card that it is, or is a time-slice of."""
    wholes: Counter[str] = Counter()
    for card in node.cards:
        wholes[card.part_of or card.id] += card.vram
    # A card that reports no VRAM must not divide by zero.
    return {card.id: wholes[card.part_of or card.id] or 1 for card in node.cards}


def cards_held(fleet: Fleet, workload: Workload) -> tuple[str, float] | None:
    """The model of a workload's cards, and how many whole cards they make. None if unknown.

    With cards of several models, the model is that of which it holds most.
    """
    assignment = workload.assignment
    if not (assignment and assignment.cards and (node := fleet.named(assignment.node))):
        return None
    taken, wholes = dict(assignment.cards), whole_vram(node)
    shares: defaultdict[str, float] = defaultdict(float)
    for card in node.cards:
        if card.id in taken:
            shares[card.kind.model] += min(taken[card.id], card.vram) / wholes[card.id]
    if not shares:
        return None
    return max(shares, key=shares.__getitem__), sum(shares.values())


def use_of_cards(ledger: Ledger, node: Node) -> Iterator[tuple[str, CardStates]]:
    """The model and the use of each card of a node."""
    ordinary: Counter[str] = Counter()
    spare: Counter[str] = Counter()
    for workload in ledger.workloads_on(node.name):
        if workload.assignment and not _is_placeholder(workload):
            for card_id, vram in workload.assignment.cards:
                (spare if workload.is_spare else ordinary)[card_id] += vram
    wholes = whole_vram(node)
    for card in node.cards:
        # Spare work that is giving way is on a card together with its successor.
        used = min(ordinary[card.id], card.vram)
        lent = min(spare[card.id], card.vram - used)
        idle = card.vram - used - lent if node.available and card.healthy else 0
        whole = wholes[card.id]
        yield card.kind.model, CardStates(used / whole, lent / whole, idle / whole)


def _is_placeholder(workload: Workload) -> bool:
    """Whether it is nobody's, and only keeps a node warm until any launch preempts it."""
    return workload.needs.constraints.priority < 0 and not (workload.user or workload.is_spare)
