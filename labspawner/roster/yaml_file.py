"""Reading a roster from YAML."""

import re
from typing import Any

import yaml

from labspawner.core.base.refusals import invalid
from labspawner.core.base.text import _
from labspawner.roster.entries import read_member
from labspawner.roster.wanted import Listed, at_row

_IS_YAML = re.compile(
    r"""^[ \t]*(?:\{[ \t]*)?["']?labs["']?[ \t]*:""", re.MULTILINE | re.IGNORECASE
)
_MOST_NODES = 100_000
_MOST_DEPTH = 100
# PyYAML's wheels come with libyaml, which parses some twenty times as fast.
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


def is_yaml(text: str) -> bool:
    return bool(_IS_YAML.search(text[:20_000]))


def from_yaml(text: str) -> object:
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
        return read_member(dict(entry) if isinstance(entry, dict) else {"user": entry}, number)
