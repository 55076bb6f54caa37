"""One rule for the names of labs, notebooks and volumes.

It is JupyterHub 6's rule for servers, which also makes a valid part of a Kubernetes name.
"""

import re
import unicodedata
from collections.abc import Callable
from itertools import count

from labspawner.core.base.amounts import BadInput
from labspawner.core.base.text import _, quoted, sentences

LONGEST_NAME = 30

_NAME = re.compile(r"[a-z][a-z0-9]*(?:-[a-z0-9]+)*")


def is_name(text: str) -> bool:
    return len(text) <= LONGEST_NAME and _NAME.fullmatch(text) is not None


def nearest_name(text: str) -> str | None:
    """The valid name that looks most like `text`, if any of it can be kept."""
    letters = unicodedata.normalize("NFKD", text[:200].casefold())
    unaccented = "".join(char for char in letters if not unicodedata.combining(char))
    name = "-".join(re.findall(r"[a-z0-9]+", unaccented))
    if name[:1].isdigit():
        name = f"x-{name}"
    return name[:LONGEST_NAME].rstrip("-") or None


def free_name(like: str, is_taken: Callable[[str], object]) -> str:
    """The first of "train", "train-2", "train-3", … that is not taken."""
    stem = like[: LONGEST_NAME - 4].rstrip("-")
    names = (f"{stem}-{number}" if number > 1 else like for number in count(1))
    return next(name for name in names if not is_taken(name))


def parse_name(given: object) -> str:
    if isinstance(given, str) and is_name(given):
        return given
    parts = [
        _(
            "{given} cannot be used. A name has 1 to 30 lowercase letters, digits and single "
            "hyphens, starts with a letter and does not end with a hyphen.",
            given=quoted(given),
        )
    ]
    if isinstance(given, str) and (suggestion := nearest_name(given)):
        parts.append(_("Try {suggestion}.", suggestion=suggestion))
    raise BadInput(sentences(parts))
