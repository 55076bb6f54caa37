"""The site's own storage, which the operator mounts into labs."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import quote

from labspawner.core.base.paths import HOME
from labspawner.core.model.labs import Lab

_PLACEHOLDER = re.compile(r"\{(user|lab)\}")


@dataclass(frozen=True)
class SiteMount:
    """A mount of the site's storage. `source` is the operator's piece of a pod's manifest."""

    name: str
    source: Mapping[str, Any]
    sub_path: str
    path: str
    read_only: bool

    @property
    def is_home(self) -> bool:
        return self.path == HOME


@dataclass(frozen=True)
class SiteVolume:
    """A mount and the labs that get it. With neither `tenants` nor `labs`, all do."""

    template: SiteMount
    tenants: frozenset[str] = frozenset()
    labs: frozenset[str] = frozenset()

    @property
    def is_personal(self) -> bool:
        return "{user}" in f"{self.template.source}{self.template.sub_path}"

    def serves(self, lab: Lab) -> bool:
        return (
            not (self.tenants or self.labs) or lab.tenant in self.tenants or lab.name in self.labs
        )

    def for_(self, user: str, lab: Lab) -> SiteMount:
        def fill(path: str) -> str:
            return _PLACEHOLDER.sub(
                lambda found: folder_name(user if found[1] == "user" else lab.name), path
            )

        source = self.template.source
        if nfs := source.get("nfs"):
            source = {"nfs": {**nfs, "path": fill(nfs["path"])}}
        return replace(self.template, source=source, sub_path=fill(self.template.sub_path))


def folder_name(name: str) -> str:
    """A name escaped as one folder that no other name shares. An ordinary name is unchanged."""
    escaped = quote(name, safe="@", errors="surrogatepass")
    return f"%2E{escaped[1:]}" if escaped.startswith(".") else escaped or "%"


def is_sound_template(path: str) -> bool:
    """Whether a path has no ".." and at most one placeholder in each folder's name.

    With two in one, "a-b" and "c" would get the same folder as "a" and "b-c".
    """
    return all(
        part != ".." and not {"{", "}"} & set(_PLACEHOLDER.sub("", part, count=1))
        for part in path.split("/")
    )
