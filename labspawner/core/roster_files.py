"""Reading a roster from YAML or from a spreadsheet's CSV."""

import re
import unicodedata
from typing import Any

import yaml

from labspawner.core.fields import read
from labspawner.core.labs import Role
from labspawner.core.refusals import invalid
from labspawner.core.roster import Listed, Roster, WantedLab, at_row
from labspawner.core.spreadsheet import SEPARATORS, Row, decode, rows_of
from labspawner.core.text import _, quoted

# The likeliest first: a class list often has both a login and an address.
_HEADINGS = {
    "user": (
        "user",
        "username",
        "login",
        "userid",
        "usuario",
        "nombredeusuario",
        "nomedeusuario",
        "utilizador",
        "member",
        "student",
        "email",
        "emailaddress",
        "mail",
        "correo",
        "name",
    ),
    "group": ("group", "grupo"),
    "role": ("role", "rol", "papel", "funcao"),
    "ends": ("ends", "end", "enddate", "until", "fin", "fim"),
    "lab": ("lab", "labname", "laboratorio"),
    "size": ("size", "tamano", "tamanho"),
    "tenant": ("tenant",),
}
_ROLES = {
    Role.OWNER: ("owner", "propietario", "proprietario"),
    Role.EDITOR: ("editor",),
    Role.LAUNCHER: ("launcher", "lanzador", "lancador", "student", "estudiante", "aluno"),
    Role.VIEWER: ("viewer", "lector", "leitor", "observador"),
}
_ROLE_OF = {word: role.value for role, words in _ROLES.items() for word in words}
_IS_YAML = re.compile(r"""^(?:labs|\s*\{?\s*["']labs["'])\s*:""", re.MULTILINE)
_NOT_A_LOGIN = re.compile(r"""[\s,;|"]|^\d+[.,]\d+(?:e\+?\d+)?$|^[#=']""", re.IGNORECASE)
_DATE = re.compile(r"(\d{1,4})[-/.](\d\d?)[-/.](\d{1,4})(?:[ T]0?0:00(?::00)?)?")
_MOST_TITLE_ROWS = 20
_MOST_ROWS = 10_000
_MOST_NODES = 100_000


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
            return node.value or None
        entries = {str(plain(key)): plain(value) for key, value in node.value}
        if len(entries) < len(node.value):
            raise yaml.MarkedYAMLError(problem="a key is given twice", problem_mark=node.start_mark)
        return entries

    try:
        return plain(yaml.compose(text, yaml.BaseLoader))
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
    except (RecursionError, yaml.YAMLError):
        raise invalid(
            "file", _("It is too deep or too large, or has control characters.")
        ) from None


def _from_csv(text: str, default_lab: str | None) -> object:
    if text.count("\n") > 10 * _MOST_ROWS:
        raise invalid("file", _("It can have at most {most} entries.", most=_MOST_ROWS))
    columns, width, rows = max(
        (_table(rows_of(text, each)) for each in SEPARATORS),
        key=lambda table: (bool(table[1]), len(table[0]), table[1]),
    )
    labs: dict[str, dict[str, Any]] = {}
    for number, cells in rows:
        with at_row(number):
            if len(cells) > (width or len(columns)):
                raise invalid(
                    "file",
                    _(
                        "It has more cells than there are columns. Is a heading such as "
                        "“user” missing?"
                    ),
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
    tops = [
        (_columns(cells), len(cells), at)
        for at, (_number, cells) in enumerate(rows[:_MOST_TITLE_ROWS])
    ]
    # "ana, student" is no heading, though it has a heading's word.
    headed = [
        top
        for top in tops
        if top[0].keys() & {"user", "group", "lab"} and not _is_a_plain_entry(rows[top[2]][1])
    ]
    if not headed:
        has_roles = any(len(cells) > 1 for _number, cells in rows)
        return {"user": 0, **({"role": 1} if has_roles else {})}, 0, rows
    columns, width, at = max(headed, key=lambda top: len(top[0]))
    return columns, width, [row for row in rows[at + 1 :] if row[1] != rows[at][1]]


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
            raise invalid(key, _("An earlier row gives this lab another."))
    if is_about_the_lab and not row:
        return
    # Beside a user, a class list's group is their tutorial group and no member.
    if "user" in row:
        row.pop("group", None)
        if _NOT_A_LOGIN.search(row["user"]):
            raise invalid(
                "user",
                _(
                    "{given} does not look like the name that someone signs in with.",
                    given=quoted(row["user"]),
                ),
            )
    if "role" in row:
        row["role"] = _ROLE_OF.get(_folded(row["role"]), row["role"])
    if "ends" in row:
        row["ends"] = _iso_date(row["ends"])
    lab.setdefault("members", []).append(read(Listed, {**row, "row": number}, strict=False))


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
