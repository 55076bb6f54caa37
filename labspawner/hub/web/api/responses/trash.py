"""The trash as JSON."""

from typing import Literal

from typing_extensions import TypedDict

from labspawner.core.admission.trash import Item, may_purge
from labspawner.core.base.resources import Resource
from labspawner.core.base.text import Language, _, written
from labspawner.core.model.labs import Person


class _Named(TypedDict):
    id: str
    kind: Literal["volume", "lab"]
    lab: str
    name: str
    label: str
    user: str | None


class TrashItemModel(_Named):
    """A deleted lab or volume. A workspace has its `user`, and a `label` that is not its name."""

    size: float
    deleted: str
    deleted_by: str | None
    until: str
    can_purge: bool


class RestoredModel(_Named):
    """What was brought back, under the name that it has now."""

    message: str


class TrashTotalModel(TypedDict):
    count: int
    size: float


def item_model(item: Item, reader: Person) -> TrashItemModel:
    return {
        **_named(item),
        "size": Resource.DISK.public(item.size),
        "deleted": written(item.deletion.time),
        "deleted_by": item.deletion.by,
        "until": written(item.deletion.until),
        "can_purge": may_purge(item, reader),
    }


def restored_model(item: Item, language: Language) -> RestoredModel:
    text = _("Lab {lab} is back, with all its files.", lab=item.lab.name)
    if item.volume:
        text = _("{volume} is back in lab {lab}.", volume=item.label, lab=item.lab.name)
    return {**_named(item), "message": language.say(text)}


def _named(item: Item) -> _Named:
    return {
        "id": item.id,
        "kind": "volume" if item.volume else "lab",
        "lab": item.lab.name,
        "name": item.name,
        "label": item.label,
        "user": item.volume.user if item.volume else None,
    }
