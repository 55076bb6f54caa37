"""Finding the table in a CSV file: its separator, its headings and the rows under them."""

import re
from dataclasses import dataclass, field
from functools import cached_property

from labspawner.roster import words
from labspawner.roster.spreadsheet import SEPARATORS, Row, rows_of
from labspawner.roster.words import could_be_a_login, folded

NO_HEADINGS = "none"
"""In place of a column's heading: the file has none."""

# Excel's hint of the separator, and the fence around a list that is pasted from a chat.
_NO_ROW = re.compile(r"sep=.?|```\w*")
_MOST_TITLE_ROWS = 20
# Canvas lists the account with which a teacher tries a course.
_NOBODY = "Student, Test"


@dataclass(frozen=True)
class Table:
    """`titles` are the rows above its headings. It may have neither."""

    rows: list[Row]
    headings: list[str] = field(default_factory=list)
    titles: list[Row] = field(default_factory=list)

    @cached_property
    def folded_headings(self) -> list[str]:
        return list(map(folded, self.headings))

    @cached_property
    def width(self) -> int:
        return len(self.headings) or max((len(cells) for _number, cells in self.rows), default=0)

    @cached_property
    def known(self) -> dict[str, int]:
        """Where each column but the logins' is."""
        return _known_columns(self.folded_headings)

    def under(self, headings: tuple[str, ...]) -> list[int]:
        """The columns that have one of these headings, in the order of the headings given."""
        found = self.folded_headings
        return [at for word in headings for at, each in enumerate(found) if each == word]

    def named(self, heading: str) -> int | None:
        return _index_of(heading, self.headings)

    def cell(self, cells: list[str], at: int) -> str:
        cell = cells[at] if at < len(cells) and cells[0] != _NOBODY else ""
        # Brightspace marks what it wants kept as text.
        return cell.removeprefix("#") if self._is_brightspaces else cell

    def column(self, at: int) -> list[str]:
        """Its cells that are not empty."""
        return [cell for _number, cells in self.rows if (cell := self.cell(cells, at))]

    @cached_property
    def _is_brightspaces(self) -> bool:
        return bool(self.under(("orgdefinedid", "endoflineindicator")))


def find_table(text: str, column: str | None) -> Table:
    """The table of the separator that shows most headings. `column` counts as one."""
    tables = {each: _table(rows_of(text, each), column) for each in SEPARATORS}

    def likelihood(separator: str) -> tuple[tuple[bool, bool, int, int], int]:
        table = tables[separator]
        width = table.width if table.headings else min(table.width, 2)
        return _likelihood(table.headings, column), width

    separator = max(SEPARATORS, key=likelihood)
    rows = tables[separator].rows
    if any("\n" in cell or "\r" in cell for _number, cells in rows for cell in cells):
        # A cell can have several lines, but a stray quote would swallow the rest of the class.
        rows_of(text, separator, strict=True)
    return tables[separator]


def _table(rows: list[Row], column: str | None) -> Table:
    rows = [row for row in rows if not _NO_ROW.fullmatch(row[1][0])]
    if column == NO_HEADINGS:
        return Table(rows)
    tops = range(min(len(rows), _MOST_TITLE_ROWS))
    headed = [at for at in tops if _index_of(column, rows[at][1]) is not None] or [
        at for at in tops if _could_be_headings(rows, at)
    ]
    if not headed:
        return Table(rows)
    top = max(headed, key=lambda at: _likelihood(rows[at][1], column))
    headings = rows[top][1]
    return Table([row for row in rows[top + 1 :] if row[1] != headings], headings, rows[:top])


def _likelihood(headings: list[str], column: str | None) -> tuple[bool, bool, int, int]:
    found = list(map(folded, headings))
    ranks = [rank for rank, word in enumerate(words.USER_HEADINGS) if word in found]
    is_named = _index_of(column, headings) is not None
    return is_named, bool(ranks), len(_known_columns(found)), -min(ranks, default=0)


def _could_be_headings(rows: list[Row], at: int) -> bool:
    found = list(map(folded, rows[at][1]))
    if not (_has_a_users_heading(found) or _known_columns(found).keys() & {"group", "lab"}):
        return False
    # "ana, student" has a heading's word too.
    if len(found) > 1 and found[1] in words.ROLE_OF:
        return _has_a_users_heading(found[:1]) or bool(_known_columns(found[:1]))
    return not _is_among_names(rows, at)


def _is_among_names(rows: list[Row], at: int) -> bool:
    """Someone can be called "student". One word above a plainer heading is a title."""
    is_a_list = all(len(cells) == 1 and could_be_a_login(cells[0]) for _n, cells in rows[: at + 1])
    is_plain = folded(rows[at][1][0]) in (*words.LOGIN_HEADINGS, *words.ADDRESS_HEADINGS)
    return is_a_list and at > (1 if is_plain else 0)


def _has_a_users_heading(found: list[str]) -> bool:
    return any(each in words.USER_HEADINGS for each in found)


def _known_columns(found: list[str]) -> dict[str, int]:
    places = {
        key: [found.index(word) for word in headings if word in found]
        for key, headings in words.OTHER_HEADINGS.items()
    }
    return {key: indexes[0] for key, indexes in places.items() if indexes}


def _index_of(heading: str | None, cells: list[str]) -> int | None:
    """A number is a column's place, and never its heading."""
    if heading is None or heading.isdecimal():
        return None
    wanted = folded(heading)
    same = (at for at, cell in enumerate(cells) if cell.casefold() == heading.casefold())
    alike = (at for at, cell in enumerate(cells) if wanted and folded(cell) == wanted)
    return next(same, next(alike, None))
