"""What many answers share: lists, amounts, times and holders."""

from datetime import datetime
from typing import Generic, NotRequired, TypeVar

from typing_extensions import TypedDict

from labspawner.core.base.resources import Resource, Resources
from labspawner.core.base.text import written
from labspawner.core.model.holdings import DEFAULT_NOTEBOOK, Workload

Item = TypeVar("Item")


class Items(TypedDict, Generic[Item]):
    items: list[Item]


class EmptyModel(TypedDict):
    pass


class AmountsModel(TypedDict):
    """CPU in cores, and the others in MiB."""

    cpu: float
    memory: float
    vram: float
    disk: float


class HolderModel(TypedDict):
    """What holds a resource or mounts a volume.

    A refusal gives its `amount` of what is short. A node gives its `lab` and all four amounts.
    """

    kind: str
    user: str | None
    name: str | None
    amount: NotRequired[float]
    lab: NotRequired[str | None]
    cpu: NotRequired[float]
    memory: NotRequired[float]
    vram: NotRequired[float]
    disk: NotRequired[float]


def amounts_model(amounts: Resources) -> AmountsModel:
    return {
        "cpu": Resource.CPU.public(amounts.cpu),
        "memory": Resource.MEMORY.public(amounts.memory),
        "vram": Resource.VRAM.public(amounts.vram),
        "disk": Resource.DISK.public(amounts.disk),
    }


def holder_model(workload: Workload) -> HolderModel:
    return {"kind": workload.kind, "user": workload.user, "name": workload.name or DEFAULT_NOTEBOOK}


def time_or_none(time: datetime | None) -> str | None:
    return written(time) if time else None
