"""Whether a pod on HAMi's cards is idle, by its own reading and by its cards'.

HAMi's monitor can report a container's load as 0 while its card is at 100%, and has no series at
all for one that never touched CUDA. So a card's own load is the check on both.
"""

from collections import Counter
from collections.abc import Collection

from labspawner.cluster.metrics.prometheus import BUSY_PERCENT, HAMI_LOAD, Readings, Series, first

# Containers' loads are sampled apart from their card's, and add up only roughly.
_SLACK = 1.25


def unexplained_cards(readings: Readings) -> set[str]:
    """The cards that were lately busier than the containers on them account for."""
    explained = Counter[str]()
    for series in readings.pods.values():
        if load := first(series, HAMI_LOAD):
            explained.update({card: round(peak) for card, peak in load.peaks.items()})
    return {
        card
        for card, load in readings.cards.items()
        if load.peak >= explained[card] * _SLACK + BUSY_PERCENT
    }


def loads_of_cards(readings: Readings, cards: Collection[str]) -> list[Series]:
    """The cards' own series, or none unless all of them have one."""
    return [readings.cards[card] for card in cards] if readings.cards.keys() >= {*cards} else []
