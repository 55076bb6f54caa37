"""Reading a roster from YAML or from a spreadsheet's CSV, with an account of how it was read."""

from dataclasses import dataclass, field
from typing import Any

from labspawner.core.base.fields import read
from labspawner.core.base.refusals import Refusal, invalid
from labspawner.core.base.text import _
from labspawner.core.model.labs import Role
from labspawner.roster import logins
from labspawner.roster.entries import read_member
from labspawner.roster.logins import Choice
from labspawner.roster.spreadsheet import Row, cleaned, decode
from labspawner.roster.table import Table, find_table
from labspawner.roster.wanted import Roster, WantedLab, at_row
from labspawner.roster.words import (
    ADDRESS_HEADINGS,
    COURSE_ROLE_OF,
    NAME_HEADINGS,
    SURNAME_HEADINGS,
    folded,
)
from labspawner.roster.yaml_file import from_yaml, is_yaml

_MOST_ROWS = 10_000
_MOST_COLUMNS = 1000


@dataclass
class Reading:
    """What a file wants. The rest says how a CSV file was understood."""

    labs: list[WantedLab] = field(default_factory=list)
    chosen: Choice | None = None
    choices: list[Choice] = field(default_factory=list)
    skipped: list[Row] = field(default_factory=list)
    roles: dict[str, Role] = field(default_factory=dict)
    """The role that each of a course's own, such as "TA", stands for."""

    @property
    def other_choices(self) -> list[Choice]:
        return [each for each in self.choices if each != self.chosen]


def read_roster(content: bytes | str, lab: str | None, column: str | None = None) -> Reading:
    """`lab` is for rows that name none. `column` is the heading or the number of the logins'."""
    text = cleaned(content if isinstance(content, str) else decode(content))
    if not is_yaml(text):
        return _from_csv(text, lab, column)
    if column:
        raise invalid("column", _("A YAML file has no columns. Leave it out."))
    return Reading(read(Roster, from_yaml(text), strict=False).labs)


def _from_csv(text: str, default_lab: str | None, column: str | None) -> Reading:
    too_long = invalid("file", _("It can have at most {most} entries.", most=_MOST_ROWS))
    if text.count("\n") > 10 * _MOST_ROWS:
        raise too_long
    table = find_table(text, column)
    if len(table.rows) > _MOST_ROWS:
        raise too_long
    if table.width > _MOST_COLUMNS:
        raise invalid("file", _("It can have at most {most} columns.", most=_MOST_COLUMNS))
    if not table.rows:
        raise invalid("file", _("It lists nobody."))
    at = logins.login_column(table, column)
    reading = Reading(skipped=list(table.titles))
    if at is not None:
        reading.chosen, reading.choices = logins.choice_of(table, at), logins.choices(table, at)
    labs: dict[str, dict[str, Any]] = {}
    columns = _columns(table, at, is_chosen=column is not None)
    try:
        for number, cells in table.rows:
            with at_row(number):
                if row := _read_row(table, columns, cells, is_chosen=column is not None):
                    _note_role(reading, row.get("role", ""))
                    _add_row(labs, row, number, default_lab)
                else:
                    reading.skipped.append((number, cells))
        if not labs:
            raise invalid("file", _("It lists nobody."))
    except Refusal as refusal:
        # The fault may be in the choice of column.
        others = reading.other_choices if table.width > 1 else []
        raise Refusal(refusal.reasons, logins.as_fixes(others)) from None
    reading.labs = read(Roster, {"labs": list(labs.values())}, strict=False).labs
    return reading


def _columns(table: Table, user: int | None, *, is_chosen: bool) -> dict[str, int]:
    columns = dict(table.known)
    if not table.headings and (role := logins.role_column(table) if is_chosen else 1):
        columns["role"] = role
    if user is None:
        return columns
    return {key: at for key, at in columns.items() if at != user} | {"user": user}


def _read_row(
    table: Table, columns: dict[str, int], cells: list[str], *, is_chosen: bool
) -> dict[str, Any]:
    """Its cells by key. Empty for a row that is about nobody, such as "Points Possible"."""
    if len(cells) > (table.width if table.headings or is_chosen else len(columns)):
        text = _("It has a cell under no known heading. Is one such as “user” missing?")
        raise invalid("file", text)
    row = {key: cell for key, at in columns.items() if (cell := table.cell(cells, at))}
    if "user" in row or "user" not in columns:
        return row
    if row.keys() & {"size", "tenant"} or ("group" in row and not _is_a_class_list(table)):
        return row
    has_more = any(cell and at not in columns.values() for at, cell in enumerate(cells))
    return {} if has_more else row


def _is_a_class_list(table: Table) -> bool:
    """Whether it has people's names or addresses. Its groups are tutorial groups, not members."""
    return bool(table.under((*NAME_HEADINGS, *SURNAME_HEADINGS, *ADDRESS_HEADINGS)))


def _note_role(reading: Reading, given: str) -> None:
    role = COURSE_ROLE_OF.get(folded(given))
    if role and folded(given) not in map(folded, reading.roles):
        reading.roles[given] = role


def _add_row(
    labs: dict[str, dict[str, Any]], row: dict[str, Any], number: int, default_lab: str | None
) -> None:
    if not (name := row.pop("lab", "").lower() or default_lab):
        raise invalid("lab", _("It is required. Add a column “lab”, or name the lab with --lab."))
    lab = labs.setdefault(read(WantedLab, {"name": name}).name, {"name": name})
    is_about_the_lab = row.keys() & {"size", "tenant"}
    for key in is_about_the_lab:
        if lab.setdefault(key, value := row.pop(key).lower()) != value:
            raise invalid(key, _("An earlier row gives this lab another value."))
    if is_about_the_lab and not row:
        return
    # Beside a user, a class list's group is their tutorial group and no member.
    if "user" in row:
        row.pop("group", None)
    lab.setdefault("members", []).append(read_member(row, number))
