"""What the forms can offer someone, laid out for templates."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.core.admission.gpu_offers import ModelOffer, model_offers
from labspawner.core.admission.personal_limits import limit_in_words
from labspawner.core.admission.sizing import offered_sizes, too_small_for_a_card, usual_size
from labspawner.core.base.refusals import Code
from labspawner.core.base.resources import Resource, Resources
from labspawner.core.base.text import Listing, Text, _, all_of, ngettext
from labspawner.core.ledger.snapshot import Snapshot
from labspawner.core.model.bookings import BookingState
from labspawner.core.model.cards import ENFORCEMENT_TEXTS
from labspawner.core.model.jobs import JobState
from labspawner.core.model.labs import Lab, LabState, Person
from labspawner.core.model.policy import Configuration, Partition, Tenant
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
    NotebookState.WAITING: _("waiting"),
    JobState.SUCCEEDED: _("succeeded"),
    JobState.CANCELLED: _("cancelled"),
    BookingState.UPCOMING: _("upcoming"),
    BookingState.ACTIVE: _("under way"),
    BookingState.BROKEN: _("broken"),
    "suspended": _("suspended"),
    "ended": _("ended"),
}
CAUSES = {
    Code.NOT_ALLOWED: _("Not allowed"),
    Code.INVALID_OPTION: _("A wrong option"),
    Code.STORAGE_CLASS_NOT_ALLOWED: _("A storage class that is not allowed"),
    Code.NAME_TAKEN: _("The name was taken"),
    Code.BELOW_USAGE: _("Smaller than what the lab uses"),
    Code.OVER_LIMIT: _("Over a personal limit"),
    Code.LAB_TOO_SMALL: _("The lab is too small"),
    Code.TENANT_TOO_SMALL: _("The tenant's cap is too small"),
    Code.NO_SUCH_HARDWARE: _("No such hardware"),
    Code.LAB_FULL: _("The lab was full"),
    Code.TENANT_FULL: _("The tenant was full"),
    Code.CLUSTER_FULL: _("The cluster was full"),
    Code.VOLUME_BUSY: _("A volume was in use"),
    Code.LAB_NOT_READY: _("The lab was not ready"),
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
    partitions: dict[str, Text]
    configurations: Mapping[str, Configuration]


def shown_state(lab: Lab) -> str:
    """A key of `STATE_NAMES`. Being suspended, or having ended, matters more than being ready."""
    if lab.suspension is None or lab.state is LabState.DELETING:
        return lab.state
    return "suspended" if lab.suspended else "ended"


def in_words(amounts: Resources) -> Listing:
    return all_of(resource.named(amounts[resource]) for resource in Resource if amounts[resource])


def lab_choices(cache: ClusterCache, person: Person) -> Choices:
    snapshot = cache.snapshot()
    ways = {kind.enforcement for kind in snapshot.card_kinds}
    tenants = [tenant.name for tenant in snapshot.policy.tenants_of(person)]
    in_use = [lab.tenant for lab in snapshot.labs.of_member(person)]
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
        cache.simulated,
        snapshot.allowed_storage_classes,
        snapshot.shared_storage_classes,
        {name: _partition_in_words(each) for name, each in snapshot.policy.partitions.items()},
        snapshot.policy.configurations,
    )


def _partition_in_words(partition: Partition) -> Text:
    limits = list(limit_in_words(partition.limit))
    if partition.time_limit:
        limits.append(
            ngettext("{count} hour", "{count} hours", partition.time_limit / timedelta(hours=1))
        )
    if not limits:
        return _("{name}: no limits", name=partition.name)
    return _("{name}: up to {limits}", name=partition.name, limits=all_of(limits))


def _offer(snapshot: Snapshot, person: Person, tenant: Tenant) -> Offer:
    sizes = list(offered_sizes(snapshot, person, tenant))
    if tenant.custom_resources or person.admin:
        sizes.append("")
    return Offer(sizes, usual_size(snapshot, sizes))
