"""The composition root: use cases and controllers, each built from what its constructor names."""

from collections.abc import Mapping
from functools import cache
from typing import Any, TypeVar, get_type_hints

from labspawner.operations.servers import People, Servers

Part = TypeVar("Part")


class Parts:
    """One instance of each class.

    The hub's servers and users are reached through a request's handler, so a part that needs them
    lasts as long as that request. Any other is shared, and lasts as long as the process.
    """

    def __init__(self, given: Mapping[Any, Any], shared: "Parts | None" = None) -> None:
        self._made = dict(given)
        self._shared = shared

    def with_hub(self, servers: Servers, people: People) -> "Parts":
        return Parts({Servers: servers, People: people}, shared=self)

    def get(self, kind: type[Part]) -> Part:
        part: Part = self._find_or_build(kind)
        return part

    def _find_or_build(self, kind: Any) -> Any:
        if kind not in self._made:
            if self._shared and not _needs_hub(kind):
                return self._shared.get(kind)
            self._made[kind] = kind(**{name: self.get(each) for name, each in _needs(kind).items()})
        return self._made[kind]


@cache
def _needs(kind: Any) -> dict[str, Any]:
    """The types of a constructor's parameters, by name."""
    hints = get_type_hints(kind.__init__)
    return {name: hint for name, hint in hints.items() if name != "return"}


@cache
def _needs_hub(kind: Any) -> bool:
    is_ours = getattr(kind, "__module__", "").startswith(
        ("labspawner.operations", "labspawner.controllers")
    )
    return kind in (Servers, People) or (is_ours and any(map(_needs_hub, _needs(kind).values())))
