"""A cron line, and when it is next due."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from labspawner.core.base.amounts import BadInput
from labspawner.core.base.text import _, quoted

_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec"
_WEEKDAYS = "sun mon tue wed thu fri sat"
_NUMBERS_OF_MONTHS = {name: number for number, name in enumerate(_MONTHS.split(), 1)}
_NUMBERS_OF_WEEKDAYS = {name: number for number, name in enumerate(_WEEKDAYS.split())}
_PART = re.compile(r"(?:\*|(\w{1,3})(?:-(\w{1,3}))?)(?:/([0-9]{1,2}))?", re.ASCII)
# The longest that the 29th of February can take to fall on a given weekday.
_MOST_DAYS = 40 * 366


@dataclass(frozen=True)
class Cron:
    """Five fields, as crontab(5) has them."""

    minutes: list[int]
    hours: list[int]
    days: list[int]
    months: list[int]
    weekdays: list[int]
    takes_either_day: bool
    """Whether both day fields are restricted, in which case a day need match only one."""

    @classmethod
    def read(cls, line: str) -> "Cron":
        try:
            minutes, hours, days, months, weekdays = _NICKNAMES.get(line, line).lower().split()
            cron = cls(
                _values(minutes, 0, 59, {}),
                _values(hours, 0, 23, {}),
                _values(days, 1, 31, {}),
                _values(months, 1, 12, _NUMBERS_OF_MONTHS),
                [each % 7 for each in _values(weekdays, 0, 7, _NUMBERS_OF_WEEKDAYS)],
                not (days.startswith("*") or weekdays.startswith("*")),
            )
        except ValueError:
            text = _(
                "{given} is not a cron line. Write the minute, hour, day, month and weekday, "
                "as in 30 2 * * mon-fri.",
                given=quoted(line),
            )
            raise BadInput(text) from None
        if next(cron._days_from(date(2000, 1, 1)), None) is None:
            raise BadInput(_("{given} names a day that never comes.", given=quoted(line)))
        return cron

    def next_after(self, moment: datetime, zone: str) -> datetime:
        """The first time after a moment.

        Each time on the zone's clock counts once: one that a change of the clocks repeats, the
        first time, and one that it skips, as much later as the clocks were put forward.
        """
        local = ZoneInfo(zone)
        for day in self._days_from(moment.astimezone(local).date()):
            times = (time(hour, minute) for hour in self.hours for minute in self.minutes)
            moments = (datetime.combine(day, each, local).astimezone(UTC) for each in times)
            if later := [each for each in moments if each > moment]:
                return min(later)
        raise AssertionError("Each line that is read has a day")

    def _days_from(self, first: date) -> Iterator[date]:
        for number in range(_MOST_DAYS):
            day = first + timedelta(days=number)
            matches = day.day in self.days, day.isoweekday() % 7 in self.weekdays
            if day.month in self.months and (any if self.takes_either_day else all)(matches):
                yield day


def _values(field: str, least: int, most: int, names: dict[str, int]) -> list[int]:
    values: set[int] = set()
    for part in field.split(","):
        if (found := _PART.fullmatch(part)) is None:
            raise ValueError(part)
        first, last, step = found.groups()
        low = int(names.get(first, first)) if first else least
        high = int(names.get(last, last)) if last else most if step or not first else low
        if last == "sun":
            high = most
        if not least <= low <= high <= most:
            raise ValueError(part)
        values.update(range(low, high + 1, int(step or 1)))
    return sorted(values)
