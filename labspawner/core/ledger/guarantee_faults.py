"""Why the operator's guarantees cannot all be kept, for the hub's log and for `doctor`."""

from collections.abc import Iterator

from labspawner.core.base.resources import Resource
from labspawner.core.ledger.fleet import Fleet
from labspawner.core.ledger.promises import guarantees_by_model
from labspawner.core.model.cards import model_key
from labspawner.core.model.policy import Policy


def beyond_the_hardware(policy: Policy, fleet: Fleet) -> Iterator[str]:
    """A node that an autoscaler has yet to add cannot be promised, so it does not count."""
    present = sorted({kind.model for kind in fleet.cards})
    for model, guarantees in guarantees_by_model(policy).items():
        asked, cards = sum(each.asked for each in guarantees), fleet.number_of(model)
        whose = ", ".join(f"{each.tenant} {each.asked}" for each in guarantees)
        name = guarantees[0].model
        if not cards:
            yield (
                f"There is a guarantee of {name} ({whose}), and no node has such a card. "
                f"The nodes have {', '.join(present) or 'none'}."
            )
        elif asked > cards:
            yield (
                f"The guarantees of {name} add up to {asked} cards ({whose}), and the cluster "
                f"has {cards}. Each tenant gets less, in proportion."
            )


def beyond_the_caps(policy: Policy, fleet: Fleet) -> Iterator[str]:
    sizes = {model_key(kind.model): kind.vram for kind in fleet.cards}
    for tenant in policy.tenants.values():
        cards = tenant.guarantee.items()
        vram = sum(number * sizes.get(model_key(model), 0) for model, number in cards)
        if vram > (cap := tenant.limit.get(Resource.VRAM, vram)):
            yield (
                f"Tenant {tenant.name} is guaranteed cards with {Resource.VRAM.named(vram)}, and "
                f"its limit lets it use only {Resource.VRAM.in_words(cap)}."
            )
