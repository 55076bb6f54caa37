"""What an hour of a card costs."""

from collections.abc import Mapping

from labspawner.cluster.gpus.models import vram_of
from labspawner.core.model.cards import model_key


def price_of(prices: Mapping[str, float], model: str) -> float | None:
    """The price of a model, or None if it has none.

    A MIG slice is a model of its own. Without a price, it costs its share of its card's VRAM.
    """
    key = model_key(model)
    if key in prices:
        return prices[key]
    card, _mig, profile = key.partition(" mig ")
    part, whole = vram_of(profile), vram_of(card)
    if card in prices and part and whole:
        return prices[card] * min(1, part / whole)
    return None
