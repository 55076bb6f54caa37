"""Finding the events that have a text in them, without regard to case in any alphabet."""

import operator
import re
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
# PostgreSQL stores JSON that has a NUL or half a surrogate pair, but then refuses to look into it.
_UNREADABLE = r"\\u0000|\\ud[89ab]..(?!\\ud[c-f])|(?<!\\ud[89ab]..)\\ud[c-f].."


def ids_with(connection: sa.Connection, events: sa.Select[Any], text: str) -> sa.Select[Any]:
    """The ids of those of the events that have the text, the latest first.

    No character of the text is a wildcard. Looking into JSON is slow, so that is done only for
    events whose row, as it is written, has the text's longest plain word.
    """
    row = events.selected_columns
    written = sa.cast(row.details, sa.Text)
    if word := max(re.findall("[a-z0-9]+", text.lower()), key=len, default=""):
        places = (*(row[name] for name in _COLUMNS), written)
        events = events.where(sa.or_(*(each.ilike(f"%{word}%") for each in places)))
    details = row.details
    if connection.dialect.name == "postgresql":
        details = sa.cast(written.regexp_replace(_UNREADABLE, r"\\u003f", flags="g"), JSONB)
    columns = (row.id, *(row[name] for name in _COLUMNS), details.label("details"))
    # With an offset, the database works the details out once, and not wherever they are named.
    likely = events.with_only_columns(*columns).order_by(None).offset(0).subquery()
    found = sa.select(likely.c.id).where(_contains(connection, _searched(likely), text))
    return found.order_by(likely.c.id.desc())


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
