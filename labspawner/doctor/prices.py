"""Whether the prices for charge-back are those of the cluster's cards."""

from collections.abc import AsyncIterator

from labspawner.core.model.cards import model_key
from labspawner.doctor.findings import Finding, ok, some, warning
from labspawner.doctor.subject import Subject
from labspawner.operations.activity.prices import price_of

_CHECK = "prices"


async def check(subject: Subject) -> AsyncIterator[Finding]:
    """Warn of the models that have no price, if any prices are set.

    A price that no card has is no fault, since reports also cover cards that have gone.
    """
    if not (prices := subject.policy.prices):
        return
    models = {model_key(kind.model): kind.model for kind in subject.fleet.kinds}
    if unpriced := sorted(each for each in models.values() if price_of(prices, each) is None):
        message = (
            f"These models have no price, so reports charge nothing for them: {some(unpriced)}."
        )
        yield warning(_CHECK, message, "Name each in Labs.gpu_prices just as it is written here.")
    else:
        yield ok(_CHECK, "Each model of card has a price.")
