"""A lab's bookings, as an annotation of its `Lab` object. docs/formats.md describes it.

They are not in its spec, which a roster or kubectl may replace, and the trash brings back.
"""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress

from pydantic import AwareDatetime, BaseModel, Field, ValidationError

from labspawner.cluster.client import labelling
from labspawner.cluster.client.api import Json
from labspawner.core.model.bookings import Booking


class _Stored(BaseModel):
    id: str
    user: str | None
    gpus: int = Field(ge=1)
    model: str
    start: AwareDatetime
    end: AwareDatetime
    cards: list[tuple[str, str]] = []
    is_used: bool = False
    mended: AwareDatetime | None = None
    told: list[str] = []


def read_bookings(item: Json) -> Iterator[Booking]:
    """One that was edited into nonsense is passed over, so that its lab goes on working."""
    entries: list[object] = labelling.json_annotation(item, labelling.BOOKINGS, [])
    for entry in entries:
        with suppress(ValidationError):
            stored = _Stored.model_validate(entry)
            yield Booking(
                **stored.model_dump(exclude={"cards", "told"}),
                cards=frozenset(stored.cards),
                told=frozenset(stored.told),
            )


def with_bookings(bookings: Iterable[Booking]) -> Json:
    """The patch after which a lab has just these."""
    stored = [
        _Stored(**vars(each) | {"cards": sorted(each.cards), "told": sorted(each.told)})
        for each in sorted(bookings, key=lambda each: each.start)
    ]
    written = json.dumps([each.model_dump(mode="json") for each in stored])
    return {"metadata": {"annotations": {labelling.BOOKINGS: written}}}
