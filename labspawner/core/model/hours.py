"""The hours of the day in which someone wants their launch."""

from datetime import datetime, time
from typing import Annotated, Self
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, Field, model_validator

from labspawner.core.base.amounts import BadInput
from labspawner.core.base.fields import Fields, ShortText
from labspawner.core.base.text import Text, _, quoted


def _time_of_day(given: str) -> str:
    try:
        return f"{time.fromisoformat(given.zfill(5)):%H:%M}"
    except ValueError:
        raise BadInput(
            _("{given} is not a time of day. Write 09:00.", given=quoted(given))
        ) from None


def _zone(given: str) -> str:
    try:
        return ZoneInfo(given).key
    except (KeyError, OSError, ValueError):
        raise BadInput(
            _("{given} is not a time zone. Write Europe/Madrid.", given=quoted(given))
        ) from None


Zone = Annotated[ShortText, AfterValidator(_zone)]


class Hours(Fields):
    """A daily period in a time zone. It can run past midnight."""

    start: Annotated[ShortText, AfterValidator(_time_of_day), Field(alias="from")]
    end: Annotated[ShortText, AfterValidator(_time_of_day), Field(alias="to")]
    timezone: Zone = "UTC"

    @model_validator(mode="after")
    def _are_not_empty(self) -> Self:
        if self.start == self.end:
            raise BadInput(_("They must not start and end at the same time."))
        return self

    def include(self, moment: datetime) -> bool:
        now = f"{moment.astimezone(ZoneInfo(self.timezone)):%H:%M}"
        if self.start < self.end:
            return self.start <= now < self.end
        return now >= self.start or now < self.end

    @property
    def text(self) -> Text:
        return _(
            "It waits for its hours, {start} to {end} ({zone}).",
            start=self.start,
            end=self.end,
            zone=self.timezone,
        )
