"""Finding the events that have a text in them, without regard to case in any alphabet."""

import json
import operator
import re
from collections.abc import Iterable
from functools import reduce
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import JSONB

Expression = sa.ColumnElement[Any]

_COLUMNS = ("actor", "lab", "code")
_DETAILS = (
    *((key,) for key in ("user", "group", "former_user", "name", "volume", "model", "reason")),
    ("earlier", "user"),
)
_USUAL_KEYS = ("user", "name", "cpu", "memory", "vram", "disk", "gpus", "model")
# PostgreSQL stores JSON that has a NUL or half a surrogate pair, but then refuses to look into it.
_UNREADABLE = r"\\u0000|\\ud[89ab]..(?!\\ud[c-f])|(?<!\\ud[89ab]..)\\ud[c-f].."


def ids_with(connection: sa.Connection, events: sa.Select[Any], text: str) -> sa.Select[Any]:
    """The ids of those of the events that have the text, the latest first.

    No character of the text is a wildcard.
    """
    row = events.selected_columns
    written = sa.cast(row.details, sa.Text)
    in_columns = _contains(connection, _as_lines(row[name] for name in _COLUMNS), text)
    events = events.where(sa.or_(_may_have(written, text), in_columns))
    details = row.details
    if connection.dialect.name == "postgresql":
        details = sa.cast(written.regexp_replace(_UNREADABLE, r"\\u003f", flags="g"), JSONB)
    columns = (row.id, *(row[name] for name in _COLUMNS), details.label("details"))
    # With an offset, the database works the details out once, and not wherever they are named.
    likely = events.with_only_columns(*columns).order_by(None).offset(0).subquery()
    found = sa.select(likely.c.id).where(_contains(connection, _searched(likely), text))
    return found.order_by(likely.c.id.desc())


def _may_have(written: Expression, text: str) -> Expression:
    """A quick test of details as they are written, which spares most the slow look inside."""
    tests: list[Expression] = [sa.true()]
    if not text.isascii():
        tests.append(written.contains("\\u", autoescape=True))
    if word := max(re.findall("[a-z0-9]+", text.lower()), key=len, default=""):
        for key in _USUAL_KEYS:
            if word in key:
                written = sa.func.replace(written, f'"{key}":', "")
        tests.append(written.ilike(f"%{word}%"))
    elif text.isascii():
        tests.append(written.contains(json.dumps(text)[1:-1], autoescape=True))
    return sa.and_(*tests)


def _searched(events: sa.Subquery) -> Expression:
    """All of an event that a search looks at, one part on each line."""
    details = events.c.details
    # A problem that an earlier release stored has only its message's pattern and values.
    problem = sa.func.coalesce(
        details["problem", "english"].as_string(), details["problem"].as_string()
    )
    parts = (
        *(events.c[name] for name in _COLUMNS),
        *(details[path].as_string() for path in _DETAILS),
        problem,
    )
    return _as_lines(parts)


def _as_lines(parts: Iterable[Expression]) -> Expression:
    lines = (sa.func.coalesce(each, "", type_=sa.Text) + "\n" for each in parts)
    return reduce(operator.add, lines)


def _contains(connection: sa.Connection, searched: Expression, text: str) -> Expression:
    """Whether `searched` has the text in it.

    SQLite knows the cases of ASCII only, and so does PostgreSQL in the C locale. So each letter
    is given in all its cases: "añ" becomes `[Aa][Ññ]`.
    """
    letters = [_cases(each) for each in text]
    if connection.dialect.name == "sqlite":
        parts = (f"[{each}]" if len(each) > 1 or each in "*?[" else each for each in letters)
        return searched.op("GLOB", is_comparison=True)(f"*{''.join(parts)}*")
    parts = (f"[{each}]" if len(each) > 1 else re.escape(each) for each in letters)
    return searched.regexp_match("".join(parts))


def _cases(letter: str) -> str:
    # Some letters become two in another case, as "ß" does.
    cases = {letter, letter.lower(), letter.upper(), letter.upper().lower()}
    return "".join(sorted(each for each in cases if len(each) == 1))
