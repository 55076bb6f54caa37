"""Labs and their choices, laid out for templates."""

from dataclasses import dataclass

from labspawner.cluster.inventory import Inventory
from labspawner.core.labs import LabState, Person
from labspawner.core.resources import Resource, Resources
from labspawner.core.sizing import offered_sizes
from labspawner.core.text import Listing, Text, _, all_of
from labspawner.operations.servers import NotebookState

RESOURCE_NAMES = {
    Resource.CPU: _("CPU"),
    Resource.MEMORY: _("Memory"),
    Resource.VRAM: _("VRAM"),
    Resource.DISK: _("Disk"),
}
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
}


@dataclass(frozen=True)
class Chip:
    resource: Resource
    name: Text
    reading: str
    percent: int


@dataclass(frozen=True)
class Choices:
    """What the forms can offer this person."""

    sizes: dict[str, Listing]
    default_size: str
    tenants: list[str]
    has_gpus: bool
    gpu_models: list[str]
    enforcement: list[Text]
    simulated: bool
    storage_classes: tuple[str, ...]


def chips(used: Resources, budget: Resources, has_gpus: bool) -> list[Chip]:
    return [
        Chip(
            resource,
            RESOURCE_NAMES[resource],
            _reading(resource, used[resource], budget[resource]),
            min(100, round(100 * used[resource] / budget[resource])) if budget[resource] else 0,
        )
        for resource in Resource
        if resource is not Resource.VRAM or has_gpus or used.vram
    ]


def in_words(amounts: Resources) -> Listing:
    return all_of(resource.named(amounts[resource]) for resource in Resource if amounts[resource])


def lab_choices(inventory: Inventory, person: Person) -> Choices:
    snapshot = inventory.snapshot()
    providers = sorted({card.provider for card in snapshot.cards()})
    return Choices(
        {name: in_words(budget) for name, budget in offered_sizes(snapshot).items()},
        snapshot.policy.default_size,
        [tenant.name for tenant in snapshot.policy.tenants_of(person)],
        snapshot.has_gpus,
        snapshot.gpu_models,
        [inventory.gpus.named(name).enforcement for name in providers],
        inventory.simulated,
        snapshot.allowed_storage_classes,
    )


def _reading(resource: Resource, used: int, cap: int) -> str:
    # VRAM stays in MiB, the unit in which nvidia-smi shows it.
    if resource is Resource.VRAM:
        return f"{resource.public(used)} / {resource.public(cap)} MiB"
    return f"{resource.compact(used) if used else 0} / {resource.compact(cap)}"
