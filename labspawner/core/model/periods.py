"""The days that a report covers. They are days of UTC."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import Annotated, Self

from pydantic import PlainValidator

from labspawner.core.base.amounts import BadInput
from labspawner.core.base.refusals import invalid
from labspawner.core.base.text import _, quoted

MOST_DAYS = 366
_USUAL_DAYS = 30
_EARLIEST = date(2000, 1, 1)


def _day(given: object) -> date:
    try:
        day = date.fromisoformat(str(given))
    except ValueError:
        raise BadInput(_("{given} is not a date. Write 2030-01-31.", given=quoted(given))) from None
    if day < _EARLIEST:
        raise BadInput(_("It must be at least {least}.", least=_EARLIEST.isoformat()))
    return day


Day = Annotated[date, PlainValidator(_day)]


@dataclass(frozen=True)
class Period:
    """Whole days, the first and the last included."""

    first: date
    last: date

    @classmethod
    def asked(cls, today: date, first: date | None, last: date | None, days: int | None) -> Self:
        """The period that any two of these give, cut off at today. One alone needs a default.

        A first day runs to today. Otherwise the last day is today, and there are 30 days.
        """
        if first and last and days:
            raise invalid("days", _("Leave it out when you give both a first and a last day."))
        if first is None:
            first = (last or today) - timedelta((days or _USUAL_DAYS) - 1)
            if first > today:
                raise invalid("last_day", _("The period has not begun yet."))
        elif first > today:
            raise invalid("first_day", _("The period has not begun yet."))
        elif days:
            last = first + timedelta(days - 1)
        elif last and last < first:
            raise invalid("last_day", _("It cannot be before the first day."))
        period = cls(first, min(last or today, today))
        if period.days > MOST_DAYS:
            raise invalid("first_day", _("A report covers at most {most} days.", most=MOST_DAYS))
        return period

    @property
    def days(self) -> int:
        return (self.last - self.first).days + 1

    @property
    def start(self) -> datetime:
        return datetime.combine(self.first, time(), UTC)

    @property
    def end(self) -> datetime:
        """The midnight after its last day."""
        return self.start + timedelta(self.days)
