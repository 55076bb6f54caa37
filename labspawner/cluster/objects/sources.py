"""Several of our modules as one file, for a pod or a laptop that has no labspawner."""

import re
from importlib.resources import files

_OUR_IMPORT = re.compile(r"^from labspawner\.(\S+) import (?:\([^)]*\)|.*)\n", re.MULTILINE)
_DOCSTRING = re.compile(r'""".*?"""\n', re.DOTALL)
_FUTURE = "from __future__ import annotations\n"


def source_of(module: str) -> str:
    """The text of a module, such as "client.hub"."""
    return files("labspawner").joinpath(module.replace(".", "/") + ".py").read_text("utf-8")


def as_one_file(module: str) -> str:
    """A module below those of ours that it imports. No two of them may define the same name."""
    parts = [_OUR_IMPORT.sub("", source_of(each)) for each in modules_in(module)]
    future = _FUTURE if any(_FUTURE in each for each in parts) else ""
    docstring = _DOCSTRING.findall(parts[-1])[0]
    bodies = [_DOCSTRING.sub("", each, count=1).replace(_FUTURE, "").strip() for each in parts]
    return f"{docstring}\n{future}\n" + "\n\n\n".join(bodies) + "\n"


def modules_in(module: str) -> list[str]:
    """A module and all that it needs, each after those that it imports."""
    imported = _OUR_IMPORT.findall(source_of(module))
    return list(dict.fromkeys([*(one for each in imported for one in modules_in(each)), module]))
