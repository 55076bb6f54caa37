"""Choosing the cards of one model that are kept for each tenant with a guarantee.

A tenant's cards are, in this order, until it has its number:

1. As many empty ones as its work leaves of the guarantee, on as few nodes as can be.
2. Those that only its own work is on, the fullest first.
3. More empty ones.
4. Those with others' work on them, the soonest to be clear first. These are its shortfall.

Others start nothing on those cards, so a tenant never has fewer clear ones than it had before.

For example, a tenant is guaranteed two cards and runs on three. When two of its jobs end, it keeps
the card of the third and one empty one, and the other is anyone's.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Set
from dataclasses import dataclass
from datetime import datetime
from math import floor

from labspawner.core.ledger.card_use import CardUse
from labspawner.core.ledger.node_fit import kept_beside_a_card
from labspawner.core.ledger.node_usage import NodeUsage
from labspawner.core.model.hardware import CardKey, Node


@dataclass(frozen=True)
class Guarantee:
    tenant: str
    model: str
    """As the operator wrote it."""
    asked: int
    in_force: int = 0
    """Less than `asked` while cards are out of service, or if there are too few."""
    cards: frozenset[CardKey] = frozenset()
    clear: frozenset[CardKey] = frozenset()
    """Those of `cards` that have no work of others on them."""
    used: float = 0
    """How many cards of this model the tenant's work fills, guaranteed or not."""

    @property
    def short(self) -> int:
        return self.in_force - len(self.clear)


def in_proportion(asked: Mapping[str, int], in_service: int, total: int) -> dict[str, int]:
    """Each tenant's cards, when all lose alike, and so do the cards that are nobody's."""
    whole = max(total, sum(asked.values()), 1)
    parties = {**asked, "": whole - sum(asked.values())}
    shares = {name: divmod(number * in_service, whole) for name, number in parties.items()}
    left = in_service - sum(number for number, _rest in shares.values())
    rounded_up = sorted(shares, key=lambda name: -shares[name][1])[:left]
    return {name: shares[name][0] + (name in rounded_up) for name in asked}


def cards_with_room(node: Node, usage: NodeUsage) -> int:
    """For how many cards a node has the CPU and memory free that are kept beside them."""
    room, (cpu, memory) = usage.room(node), kept_beside_a_card(node)
    return min(room.cpu // (cpu or 1), room.memory // (memory or 1))


def keep_cards(
    guarantees: Collection[Guarantee],
    namespaces: Mapping[str, frozenset[str]],
    cards: Collection[CardUse],
    usage: NodeUsage,
    now: datetime,
) -> list[Guarantee]:
    """The guarantees with their cards chosen again, from those that are not booked."""
    kept = {each.tenant: each for each in guarantees}
    # In the second round, one takes up what a later one let go in the first.
    for tenant in [*kept, *kept] if len(kept) > 1 else list(kept):
        others = [each for each in kept.values() if each.tenant != tenant]
        taken = frozenset[CardKey]().union(*(each.clear for each in others))
        awaited = frozenset[CardKey]().union(*(each.cards for each in others))
        open_ = [each for each in cards if each.key not in taken]
        beside = Counter(each.node.name for each in cards if each.key in taken and not each.work)
        kept[tenant] = _choose(kept[tenant], namespaces[tenant], open_, awaited, beside, usage, now)
    return list(kept.values())


def _choose(
    earlier: Guarantee,
    namespaces: Set[str],
    cards: Collection[CardUse],
    awaited: Set[CardKey],
    beside: Counter[str],
    usage: NodeUsage,
    now: datetime,
) -> Guarantee:
    """`awaited` are the cards that other tenants wait to have cleared.

    `beside` counts their empty ones on each node.
    """
    empty, own, shared, fill = [], [], [], {}
    for use in cards:
        its = [vram for one, vram in use.work if one.namespace in namespaces and one.is_budgeted]
        fill[use.key] = sum(its) / use.card.vram
        if not use.work:
            empty.append(use)
        elif len(its) == len(use.work):
            own.append(use)
        elif use.key not in awaited:
            shared.append(use)
    number, used, before = earlier.in_force, round(sum(fill.values()), 6), earlier.cards
    own.sort(key=lambda use: (-fill[use.key], use.key not in before))
    wanted = max(0, floor(number - used), number - len(own))
    clear = [*_side_by_side(empty, wanted, before, beside, usage), *own][:number]
    shared.sort(key=lambda use: (use.key not in before, use.clear_at(now), len(use.work)))
    return Guarantee(
        earlier.tenant,
        earlier.model,
        earlier.asked,
        number,
        frozenset(use.key for use in [*clear, *shared][:number]),
        frozenset(use.key for use in clear),
        used,
    )


def _side_by_side(
    empty: list[CardUse], wanted: int, before: Set[CardKey], beside: Counter[str], usage: NodeUsage
) -> list[CardUse]:
    """Empty cards with CPU and memory beside them, on as few nodes as can be, and as before."""
    by_node: defaultdict[str, list[CardUse]] = defaultdict(list)
    for use in sorted(empty, key=lambda use: use.key not in before):
        by_node[use.node.name].append(use)
    groups, starved = [], []
    for name, there in by_node.items():
        usable = max(0, cards_with_room(there[0].node, usage) - beside[name])
        groups.append(there[:usable])
        starved += there[usable:]

    def rank(group: list[CardUse]) -> tuple[int, int, int]:
        as_before = sum(use.key in before for use in group)
        return -min(len(group), wanted), -as_before, len(group)

    return [*(use for group in sorted(groups, key=rank) for use in group), *starved][:wanted]
