"""Messages that are written here and put into the reader's language at the edge.

Values travel beside the message, never inside it, so users' text is never a format string.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, tzinfo
from gettext import NullTranslations
from typing import Any, Literal, TypeAlias

_LONGEST_QUOTE = 60
_STORED_MOMENT = re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d UTC")


@dataclass(frozen=True)
class Text:
    """A catalogue entry with the values for its placeholders. With `plural`, `count` chooses."""

    message: str
    values: Mapping[str, Value] = field(default_factory=dict)
    plural: str | None = None

    def __str__(self) -> str:
        return ENGLISH.say(self)


@dataclass(frozen=True)
class Listing:
    """Several values in a row: "a, b and c", "a, b or c", or sentences."""

    items: tuple[Value, ...]
    joint: Literal["and", "or", "space"]


@dataclass(frozen=True)
class Moment:
    """A time, which each reader sees in their own zone. It is stored, and printed, in UTC."""

    time: datetime

    def __str__(self) -> str:
        return f"{self.time.astimezone(UTC):%Y-%m-%d %H:%M} UTC"


Value: TypeAlias = str | int | float | Text | Listing | Moment


def _(message: str, /, **values: Value) -> Text:
    return Text(message, values)


def ngettext(singular: str, plural: str, count: float, /, **values: Value) -> Text:
    return Text(singular, {"count": count, **values}, plural)


def all_of(items: Iterable[Value]) -> Listing:
    return Listing(tuple(items), "and")


def some_of(items: Sequence[Value], most: int) -> Listing:
    """A list of at most `most` items, and then a count of the rest: "a, b and 3 more"."""
    if len(items) <= most:
        return all_of(items)
    return all_of([*items[:most], ngettext("{count} more", "{count} more", len(items) - most)])


def one_of(items: Iterable[Value]) -> Listing:
    return Listing(tuple(items), "or")


def sentences(parts: Iterable[Text]) -> Text:
    return Text("{text}", {"text": Listing(tuple(parts), "space")})


def written(time: datetime) -> str:
    return time.astimezone(UTC).isoformat().replace("+00:00", "Z")


def moment(time: datetime) -> Moment:
    """A time, to the minute, for a message's placeholder `time`."""
    return Moment(time.replace(second=0, microsecond=0))


def quoted(given: object) -> str:
    """Someone's input as a message may repeat it: short, printable and on one line."""
    if isinstance(given, int) and given.bit_length() > 256:
        return "“…”"  # Python refuses to print very long integers.
    shown = str(given)
    if len(shown) > _LONGEST_QUOTE:
        shown = shown[:_LONGEST_QUOTE] + "…"
    return "“" + "".join(char if char.isprintable() else "?" for char in shown) + "”"


@dataclass(frozen=True)
class Language:
    """How one reader has things written. A program has no `zone`, and is given times in UTC."""

    code: str
    translations: NullTranslations
    decimal_mark: str = "."
    zone: tzinfo | None = None

    def say(self, value: Value) -> str:
        match value:
            case Text():
                said = {name: self.say(each) for name, each in value.values.items()}
                return self._template(value).format_map(said)
            case Listing():
                return self._join(value)
            case Moment():
                return self._time(value)
            case float():
                return f"{value:.3f}".rstrip("0").rstrip(".").replace(".", self.decimal_mark)
        return str(value)

    def month(self, day: date) -> str:
        # Translators: the twelve months in short, with a space between them.
        names = self.say(_("Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec"))
        return names.split()[day.month - 1]

    def _time(self, when: Moment) -> str:
        # The last day of the calendar has no time in the zones east of UTC.
        if self.zone is None or not date.min.year < when.time.year < date.max.year:
            return str(when)
        local = when.time.astimezone(self.zone)
        return f"{local.day} {self.month(local)} {local.year}, {local:%H:%M}"

    def _template(self, text: Text) -> str:
        if text.plural is None:
            return self.translations.gettext(text.message)
        count = text.values["count"]
        assert isinstance(count, int | float)
        # Plural rules know whole numbers only, and a fraction reads as many: "0.5 CPUs".
        whole = int(count) if count == int(count) else 2
        return self.translations.ngettext(text.message, text.plural, whole)

    def _join(self, listing: Listing) -> str:
        said = [self.say(item) for item in listing.items]
        if listing.joint == "space" or len(said) < 2:
            return " ".join(said)
        first, last = ", ".join(said[:-1]), said[-1]
        if listing.joint == "and":
            return self.say(_("{first} and {last}", first=first, last=last))
        return self.say(_("{first} or {last}", first=first, last=last))


ENGLISH = Language("en", NullTranslations())


def to_stored(value: Value) -> Any:
    """The JSON form of a message, which can later be read in any language."""
    match value:
        case Text():
            values = {name: to_stored(each) for name, each in value.values.items()}
            return {"message": value.message, "values": values, "plural": value.plural}
        case Listing():
            return {"items": [to_stored(item) for item in value.items], "joint": value.joint}
        case Moment():
            return str(value)
    return value


def from_stored(stored: Mapping[str, Any]) -> Text:
    values = {name: _stored_value(each) for name, each in stored["values"].items()}
    if isinstance(time := values.get("time"), str) and _STORED_MOMENT.fullmatch(time):
        values["time"] = Moment(datetime.fromisoformat(time.replace(" UTC", "Z")))
    return Text(stored["message"], values, stored.get("plural"))


def _stored_value(stored: Any) -> Value:
    if isinstance(stored, str | int | float):
        return stored
    if "items" in stored:
        return Listing(tuple(map(_stored_value, stored["items"])), stored["joint"])
    return from_stored(stored)
