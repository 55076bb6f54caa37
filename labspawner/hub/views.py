"""What the forms can offer someone, laid out for templates."""

from dataclasses import dataclass

from labspawner.cluster.inventory import Inventory
from labspawner.core.cards import ENFORCEMENT_TEXTS
from labspawner.core.gpu_offers import ModelOffer, model_offers
from labspawner.core.labs import LabState, Person
from labspawner.core.policy import Tenant
from labspawner.core.resources import Resource, Resources
from labspawner.core.sizing import offered_sizes, too_small_for_a_card, usual_size
from labspawner.core.snapshot import Snapshot
from labspawner.core.text import Listing, Text, _, all_of
from labspawner.operations.servers import NotebookState

STATE_NAMES = {
    LabState.PENDING: _("pending"),
    LabState.PREPARING: _("preparing"),
    LabState.READY: _("ready"),
    LabState.FAILED: _("failed"),
    LabState.DELETING: _("deleting"),
    NotebookState.STARTING: _("starting"),
    NotebookState.RUNNING: _("running"),
    NotebookState.STOPPING: _("stopping"),
    NotebookState.STOPPED: _("stopped"),
    "suspended": _("suspended"),
}


@dataclass(frozen=True)
class Offer:
    """The sizes that one tenant gives this person. An empty name stands for custom resources."""

    sizes: list[str]
    usual: str


@dataclass(frozen=True)
class Choices:
    sizes: dict[str, Listing]
    size_warnings: dict[str, Text | None]
    offers: dict[str, Offer]
    tenants: list[str]
    """Those in which this person may create labs."""
    has_gpus: bool
    gpu_models: list[ModelOffer]
    enforcement: list[Text]
    """The one way in which all cards are capped, if there is only one."""
    simulated: bool
    storage_classes: tuple[str, ...]
    shared_storage_classes: tuple[str, ...]


def in_words(amounts: Resources) -> Listing:
    return all_of(resource.named(amounts[resource]) for resource in Resource if amounts[resource])


def lab_choices(inventory: Inventory, person: Person) -> Choices:
    snapshot = inventory.snapshot()
    ways = {kind.enforcement for kind in snapshot.card_kinds}
    tenants = [tenant.name for tenant in snapshot.policy.tenants_of(person)]
    in_use = [lab.tenant for lab in snapshot.labs.values() if lab.role_of(person)]
    every_size = offered_sizes(snapshot, person, Tenant(""))
    return Choices(
        {name: in_words(budget) for name, budget in every_size.items()},
        {name: too_small_for_a_card(snapshot, budget) for name, budget in every_size.items()},
        {
            name: _offer(snapshot, person, snapshot.policy.tenant(name))
            for name in {*tenants, *in_use}
        },
        tenants,
        snapshot.has_gpus,
        model_offers(snapshot),
        [ENFORCEMENT_TEXTS[each] for each in ways if len(ways) == 1],
        inventory.simulated,
        snapshot.allowed_storage_classes,
        snapshot.shared_storage_classes,
    )


def _offer(snapshot: Snapshot, person: Person, tenant: Tenant) -> Offer:
    sizes = list(offered_sizes(snapshot, person, tenant))
    if tenant.custom_resources or person.admin:
        sizes.append("")
    return Offer(sizes, usual_size(snapshot, sizes))
