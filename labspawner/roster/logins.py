"""Which of a table's columns has the logins, and which others could."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from labspawner.core.base.refusals import Fix, FixKind, Refusal, bad_field
from labspawner.core.base.text import Text, _, quoted
from labspawner.roster import words
from labspawner.roster.table import NO_HEADINGS, Table
from labspawner.roster.words import could_be_a_login

_MOST_COLUMNS = 50
_MOST_CHOICES = 12
_EXAMPLES = 2
_STUDENT_NUMBER = re.compile(r"\d{4}|^\d+$")

UNCLEAR = _("It is not clear which column has the names that people sign in with.")


@dataclass(frozen=True)
class Choice:
    """One way to read a file's logins. `column` asks for it, and `names` are what it gives."""

    column: str
    title: Text
    names: tuple[str, ...]

    @property
    def label(self) -> Text:
        examples = ", ".join(quoted(name)[1:-1] for name in self.names[:_EXAMPLES])
        more = ", …" if self.names[_EXAMPLES:] else ""
        return _("{column} ({examples})", column=self.title, examples=examples + more)


def login_column(table: Table, column: str | None) -> int | None:
    """The place of the logins, or None in a table of groups or labs. Refuses if it is unclear."""
    if column not in (None, NO_HEADINGS) and column:
        at = int(column) - 1 if column.isdecimal() else table.named(column)
        if at is None or not 0 <= at < table.width:
            raise ask(_("The file has no column {given}.", given=quoted(column)), choices(table))
        return at
    if not table.headings:
        # A name, or a name and a role.
        if table.width > 2 and not role_column(table):
            raise ask(UNCLEAR, choices(table))
        return 0
    unknown = [at for at in _unknown(table) if table.column(at)]
    if not unknown and not table.under(words.USER_HEADINGS):
        return None
    found = _likeliest(table, unknown)
    # Columns that say the same are one.
    if len({tuple(map(str.casefold, table.column(at))) for at in found}) != 1:
        raise ask(UNCLEAR, choices(table))
    return found[0]


def role_column(table: Table) -> int | None:
    """In a table without headings, the first column after the first that names a role."""
    for at in range(1, min(table.width, _MOST_COLUMNS)):
        if any(words.folded(cell) in words.ROLE_OF for cell in table.column(at)):
            return at
    return None


def choices(table: Table, chosen: int | None = None) -> list[Choice]:
    """Each way to read the table that gives what could be logins, and the `chosen` one."""
    usable = [at for at in _unknown(table) if _looks_like_logins(table.column(at))][:_MOST_CHOICES]
    places = sorted({*usable, *([] if chosen is None else [chosen])})
    return [*(choice_of(table, at) for at in places), *_other_headings(table, places)]


def choice_of(table: Table, at: int) -> Choice:
    heading = table.headings[at] if table.headings else ""
    names = tuple(table.column(at))
    if _can_name_a_column(heading) and table.named(heading) == at:
        return Choice(heading, _("column {heading}", heading=quoted(heading)), names)
    if table.width == 1 and not table.headings:
        return Choice(NO_HEADINGS, _("every line, with no heading"), names)
    return Choice(str(at + 1), _("column {heading}", heading=at + 1), names)


def ask(problem: Text, among: Iterable[Choice]) -> Refusal:
    return Refusal([bad_field("column", problem)], as_fixes(among))


def as_fixes(among: Iterable[Choice]) -> list[Fix]:
    return [
        Fix(
            _("Use {choice}", choice=each.label),
            _("use {choice}", choice=each.label),
            {"column": each.column},
            FixKind.OTHER_COLUMN,
        )
        for each in among
    ]


def _likeliest(table: Table, filled: list[int]) -> list[int]:
    """The columns that are as likely as one another to have the logins, and likelier than any."""

    def under(headings: tuple[str, ...]) -> list[int]:
        return [at for at in table.under(headings) if at in filled]

    # "user" is our own heading, so whoever wrote it meant it.
    for headings in (("user",), words.LOGIN_HEADINGS, words.LESSER_LOGIN_HEADINGS):
        if found := under(headings):
            return found
    if table.under(words.LOGIN_HEADINGS):
        # It is empty, as GitHub Classroom's is until students have linked their accounts.
        is_ours = table.under(("user",)) or not filled
        return table.under(words.LOGIN_HEADINGS)[:1] if is_ours else []
    # In nbgrader's export, "id" is the name on the hub.
    if table.under(("lmsuserid",)) and (found := under(("id",))):
        return found
    ids, names = under(words.ID_HEADINGS), under(words.NAME_HEADINGS)
    if addresses := under(words.ADDRESS_HEADINGS):
        return addresses + [at for at in ids if not _are_student_numbers(table.column(at))]
    if not filled:
        return table.under(words.USER_HEADINGS)[:1]
    # A name is a login only where nothing else could be, and no surname goes with it.
    if table.under(words.SURNAME_HEADINGS) or not (names or ids):
        return []
    if names and len(filled) > 1 and all(cell.istitle() for cell in table.column(names[0])):
        return []
    if not names and table.known.keys() & {"group", "lab"}:
        return []
    return names + ids + [at for at in filled if _tells_people_apart(table.column(at))]


def _other_headings(table: Table, places: list[int]) -> Iterator[Choice]:
    """The readings in which a list's heading is a name, or its first row is its headings."""
    if table.headings and table.width == 1:
        above = [cells[0] for _number, cells in table.titles]
        names = (*above, table.headings[0], *table.column(0))
        if all(map(could_be_a_login, names)):
            yield choice_of(Table([(0, [name]) for name in names]), 0)
    elif not table.headings:
        for top, (_number, cells) in enumerate(table.rows[:-1][:2]):
            # A heading's word in the second row may be under a title.
            if top == 0 or words.folded(cells[0]) in words.USER_HEADINGS:
                headed = Table(table.rows[top + 1 :], cells)
                usable = (at for at in places if at < len(cells) and _can_name_a_column(cells[at]))
                yield from (choice_of(headed, at) for at in usable)


def _unknown(table: Table) -> list[int]:
    known = table.known.values()
    named = table.under(words.USER_HEADINGS)[:_MOST_COLUMNS]
    return [
        at for at in sorted({*range(min(table.width, _MOST_COLUMNS)), *named}) if at not in known
    ]


def _can_name_a_column(heading: str) -> bool:
    is_text = 0 < len(heading) <= 100 and heading.isprintable()
    return is_text and not heading.isdecimal() and heading != NO_HEADINGS


def _looks_like_logins(cells: list[str]) -> bool:
    """Whether most could be, and are longer than a grade."""
    return 2 * sum(len(cell) > 2 and could_be_a_login(cell) for cell in cells) > len(cells)


def _tells_people_apart(cells: list[str]) -> bool:
    return _looks_like_logins(cells) and len(set(cells)) == len(cells)


def _are_student_numbers(cells: list[str]) -> bool:
    return all(_STUDENT_NUMBER.search(cell) or not could_be_a_login(cell) for cell in cells)
