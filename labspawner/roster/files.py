"""Reading a roster from YAML or from a spreadsheet's CSV."""

import re
import unicodedata
from typing import Any

import yaml

from labspawner.core.base.fields import read
from labspawner.core.base.refusals import invalid
from labspawner.core.base.text import _, quoted
from labspawner.core.model.labs import Role
from labspawner.roster.spreadsheet import SEPARATORS, Row, decode, rows_of
from labspawner.roster.wanted import Listed, Roster, WantedLab, at_row

# The likeliest first: a class list often has both a login and an address.
_LOGINS = (
    "user users username usernames login logins loginid sisloginid netid userid usuario usuarios "
    "nombredeusuario nomedeusuario utilizador member members email emailaddress mail correo "
    "student students name"
)
_SURNAMES = {"surname", "lastname", "familyname", "apellido", "apellidos", "sobrenome"}
_HEADINGS = {
    "user": tuple(_LOGINS.split()),
    "group": ("group", "grupo"),
    "role": ("role", "roles", "rol", "papel", "funcao"),
    "ends": ("ends", "end", "enddate", "until", "lastday", "fin", "fim", "fechadefin", "datadefim"),
    "lab": ("lab", "labname", "laboratorio"),
    "size": ("size", "tamano", "tamanho"),
    "tenant": ("tenant",),
}
_ROLES = {
    Role.OWNER: ("owner", "propietario", "proprietario"),
    Role.EDITOR: ("editor",),
    Role.LAUNCHER: (
        "launcher",
        "ejecutor",
        "executor",
        "lanzador",
        "student",
        "estudiante",
        "aluno",
    ),
    Role.VIEWER: ("viewer", "lector", "leitor", "observador"),
}
_ROLE_OF = {word: role.value for role, words in _ROLES.items() for word in words}
_IS_YAML = re.compile(
    r"""^[ \t]*(?:\{[ \t]*)?["']?labs["']?[ \t]*:""", re.MULTILINE | re.IGNORECASE
)
_NOT_A_LOGIN = re.compile(
    r"""[\s,;|"]|^\d+[.,]\d+(?:e\+?\d+)?$|^\d+e\+\d+$|^[#=']""", re.IGNORECASE
)
_DATE = re.compile(r"(\d{1,4})[-/.](\d\d?)[-/.](\d{1,4})(?:[ T]0?0:00(?::00)?)?")
# Excel's hint of the separator, and the fence around a list that is pasted from a chat.
_NO_ROW = re.compile(r"sep=.?|```\w*")
_MOST_TITLE_ROWS = 20
_MOST_ROWS = 10_000
_MOST_NODES = 100_000
_MOST_DEPTH = 100
# PyYAML's wheels come with libyaml, which parses some twenty times as fast.
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


def read_roster(content: bytes, lab: str | None) -> Roster:
    """`lab` is for rows that name none."""
    text = decode(content)
    return read(
        Roster,
        _from_yaml(text) if _IS_YAML.search(text[:20_000]) else _from_csv(text, lab),
        strict=False,
    )


def _from_yaml(text: str) -> object:
    """Every value stays text, or a user named "no" or "007" would become something else."""
    budget = iter(range(_MOST_NODES))

    def plain(node: Any) -> object:
        # An alias can stand for a billion entries.
        if next(budget, None) is None:
            raise RecursionError
        if isinstance(node, yaml.SequenceNode):
            return list(map(plain, node.value))
        if isinstance(node, yaml.ScalarNode):
            return None if not node.style and node.value in ("~", "null") else node.value or None
        entries = {str(plain(key)).lower(): plain(value) for key, value in node.value}
        if len(entries) < len(node.value):
            raise yaml.MarkedYAMLError(problem="a key is given twice", problem_mark=node.start_mark)
        for key, value in node.value:
            if key.value == "members" and isinstance(members := entries["members"], list):
                entries["members"] = list(map(_member_in_yaml, members, value.value))
        return entries

    try:
        _measure(text)
        return plain(yaml.compose(text, _LOADER))
    except yaml.MarkedYAMLError as error:
        number = error.problem_mark.line + 1 if error.problem_mark else 1
        raise invalid(
            "file",
            _(
                "It is not valid YAML at line {number}: {problem}",
                number=number,
                problem=error.problem or "",
            ),
        ) from None
    except (OverflowError, RecursionError, ValueError, yaml.YAMLError):
        raise invalid(
            "file", _("It is too deep or too large, or has control characters.")
        ) from None


def _measure(text: str) -> None:
    """Raise `RecursionError` as soon as YAML proves too large or deep, before a tree is built."""
    nodes = depth = 0
    for event in yaml.parse(text, _LOADER):
        nodes += isinstance(event, yaml.NodeEvent)
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if nodes > _MOST_NODES or depth > _MOST_DEPTH:
            raise RecursionError


def _member_in_yaml(entry: object, node: Any) -> Listed:
    number = node.start_mark.line + 1
    with at_row(number):
        return _member(dict(entry) if isinstance(entry, dict) else {"user": entry}, number)


def _from_csv(text: str, default_lab: str | None) -> object:
    if text.count("\n") > 10 * _MOST_ROWS:
        raise invalid("file", _("It can have at most {most} entries.", most=_MOST_ROWS))
    (columns, width, rows), separator = max(
        ((_table(rows_of(text, each)), each) for each in SEPARATORS),
        key=lambda pair: (bool(pair[0][1]), len(pair[0][0]), pair[0][1]),
    )
    if any("\n" in cell or "\r" in cell for _number, cells in rows for cell in cells):
        # A cell can have several lines, but a stray quote would swallow the rest of the class.
        rows_of(text, separator, strict=True)
    if len(rows) > _MOST_ROWS:
        raise invalid("file", _("It can have at most {most} entries.", most=_MOST_ROWS))
    labs: dict[str, dict[str, Any]] = {}
    for number, cells in rows:
        with at_row(number):
            # With no column of users, an unknown one is likely to be that.
            is_unread = "user" not in columns and any(
                cell and at not in columns.values() for at, cell in enumerate(cells)
            )
            if is_unread or len(cells) > (width or len(columns)):
                raise invalid(
                    "file",
                    _("It has a cell under no known heading. Is one such as “user” missing?"),
                )
            row = {
                key: cells[index]
                for key, index in columns.items()
                if index < len(cells) and cells[index]
            }
            _add_row(labs, row, number, default_lab)
    if not labs:
        raise invalid("file", _("It lists nobody."))
    return {"labs": list(labs.values())}


def _table(rows: list[Row]) -> tuple[dict[str, int], int, list[Row]]:
    """Where each column is, how many there are, and the rows. With no headings, names and roles."""
    rows = [row for row in rows if not _NO_ROW.fullmatch(row[1][0])]
    tops = [
        (_columns(cells), len(cells), at)
        for at, (_number, cells) in enumerate(rows[:_MOST_TITLE_ROWS])
    ]
    # "ana, student" is no heading, though it has a heading's word.
    headed = [
        top
        for top in tops
        if top[0].keys() & {"user", "group", "lab"}
        and not _is_a_plain_entry(rows[top[2]][1])
        and not _is_among_names(rows, top[2])
    ]
    if not headed:
        has_roles = any(len(cells) > 1 for _number, cells in rows)
        return {"user": 0, **({"role": 1} if has_roles else {})}, 0, rows

    def likelihood(top: tuple[dict[str, int], int, int]) -> tuple[bool, int, int]:
        columns, cells = top[0], rows[top[2]][1]
        rank = _HEADINGS["user"].index(_folded(cells[columns["user"]])) if "user" in columns else 0
        return "user" in columns, len(columns), -rank

    columns, width, at = max(headed, key=likelihood)
    headings = list(map(_folded, rows[at][1]))
    if "user" in columns and headings[columns["user"]] == "name" and _SURNAMES & {*headings}:
        with at_row(rows[at][0]):
            raise invalid("user", _("It is required."))
    return columns, width, [row for row in rows[at + 1 :] if row[1] != rows[at][1]]


def _is_among_names(rows: list[Row], at: int) -> bool:
    """Someone can be called "student". One word above a heading is a title, but two are a list."""
    return at > 1 and all(
        len(cells) == 1 and not _NOT_A_LOGIN.search(cells[0]) for _number, cells in rows[: at + 1]
    )


def _is_a_plain_entry(cells: list[str]) -> bool:
    return len(cells) > 1 and _folded(cells[1]) in _ROLE_OF and not _columns(cells[:1])


def _columns(cells: list[str]) -> dict[str, int]:
    folded = list(map(_folded, cells))
    found = {
        key: [folded.index(word) for word in words if word in folded]
        for key, words in _HEADINGS.items()
    }
    return {key: indexes[0] for key, indexes in found.items() if indexes}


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
    lab.setdefault("members", []).append(_member(row, number))


def _member(entry: dict[str, Any], number: int) -> Listed:
    user, role, ends = (entry.get(key) for key in ("user", "role", "ends"))
    if isinstance(user, str) and _NOT_A_LOGIN.search(user):
        text = _(
            "{given} does not look like the name that someone signs in with.", given=quoted(user)
        )
        raise invalid("user", text)
    if isinstance(role, str):
        entry["role"] = _ROLE_OF.get(_folded(role), role)
    if isinstance(ends, str):
        entry["ends"] = _iso_date(ends)
    return read(Listed, {**entry, "row": number}, strict=False)


def _iso_date(given: str) -> str:
    if not (found := _DATE.fullmatch(given)):
        return given
    first, second, last = map(int, found.groups())
    if len(found[1]) == 4:
        return f"{first}-{second:02}-{last:02}"
    if len(found[3]) < 4 or (max(first, second) <= 12 and first != second):
        raise invalid(
            "ends", _("{given} can be read in two ways. Write 2030-01-31.", given=quoted(given))
        )
    return f"{last}-{min(first, second):02}-{max(first, second):02}"


def _folded(cell: str) -> str:
    return re.sub("[^a-z0-9]", "", unicodedata.normalize("NFKD", cell[:100]).casefold())
