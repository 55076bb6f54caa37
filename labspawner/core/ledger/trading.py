"""Trading empty cards with other tenants' guarantees, for work that needs several on one node.

A guarantee is of a number of cards, and any empty card keeps it as well as another. Once the work
is on the cards that it was traded, their tenants take up those that it was kept off.
"""

from collections.abc import Collection, Container, Mapping
from typing import NamedTuple

from labspawner.core.ledger.card_use import CardUse
from labspawner.core.ledger.guarantees import cards_with_room
from labspawner.core.ledger.node_fit import suits
from labspawner.core.ledger.node_usage import NodeUsage
from labspawner.core.model.hardware import CardKey, Needs


class Trade(NamedTuple):
    taken: frozenset[CardKey]
    given: frozenset[CardKey]


def trade_for(
    needs: Needs,
    empty: Mapping[str, Collection[CardUse]],
    own: Container[CardKey],
    closed: Container[CardKey],
    usage: NodeUsage,
) -> Trade | None:
    """The smallest trade that opens enough of one node's `empty` cards, which are of one model."""
    ask, trades = needs.gpu, []
    assert ask is not None
    to_give, wanted = [], {}
    for name, there in empty.items():
        first = next(iter(there))
        has_room = cards_with_room(first.node, usage) >= len(there)
        # A part of a card would leave its tenant wanting the card that it gave.
        is_filled = not first.card.kind.divisible or ask.takes_of(first.card) >= first.card.vram
        is_free = has_room and name not in usage.waited_for
        open_ = [use.key for use in there if use.key not in closed]
        to_give += [key for key in open_ if (is_filled if key in own else is_free)]
        serves = ask.accepts(first.card.kind) and suits(first.node, needs)
        if serves and len(open_) < ask.count <= len(there):
            others = [use.key for use in there if use.key in closed]
            wanted[name] = others[: ask.count - len(open_)]
    to_give.sort(key=lambda key: key not in own)
    for name, taken in wanted.items():
        given = [key for key in to_give if key[0] != name][: len(taken)]
        if len(given) == len(taken):
            trades.append(Trade(frozenset(taken), frozenset(given)))
    return min(trades, key=lambda each: len(each.taken), default=None)
