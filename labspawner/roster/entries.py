"""One member, as a row or a YAML entry lists them."""

import re
from typing import Any

from labspawner.core.base.fields import read
from labspawner.core.base.refusals import invalid
from labspawner.core.base.text import _, quoted
from labspawner.roster.wanted import Listed
from labspawner.roster.words import ROLE_OF, could_be_a_login, folded

_DATE = re.compile(r"(\d{1,4})[-/.](\d\d?)[-/.](\d{1,4})(?:[ T]0?0:00(?::00)?)?")


def read_member(entry: dict[str, Any], number: int) -> Listed:
    user, role, ends = (entry.get(key) for key in ("user", "role", "ends"))
    if isinstance(user, str) and not could_be_a_login(user):
        text = _(
            "{given} does not look like the name that someone signs in with.", given=quoted(user)
        )
        raise invalid("user", text)
    if isinstance(role, str):
        entry["role"] = ROLE_OF.get(folded(role), role)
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
