"""Writes docs/settings.md from the settings' own help. `make docs` runs it."""

from pathlib import Path

from labspawner.hub.config.settings import Labs

PATH = Path(__file__).parents[1] / "docs" / "settings.md"

_START = """\
# Settings

<!-- Written by `make docs` from labspawner/hub/config/settings.py. -->

Settings go in `c.Labs`, before or after `labspawner.setup(c)`. An unknown key or a bad value stops
the hub at start-up, and the log names it. [Amounts](api.md#amounts) are written as in the API.

| Setting | Default | Meaning |
|---|---|---|
"""

_SIZES = """
## The default sizes

| Size | CPU | Memory | VRAM | Disk |
|---|---|---|---|---|
"""


def page():
    settings, rows = Labs(), []
    for name, trait in Labs.class_traits(config=True).items():
        default = getattr(settings, name)
        shown = "" if default == "" or isinstance(default, dict | list) else f"`{default!r}`"
        rows.append(f"| `{name}` | {shown.replace('.0`', '`')} | {trait.help} |\n")
    sizes = [f"| {' | '.join([name, *size.values()])} |\n" for name, size in settings.sizes.items()]
    return "".join([_START, *rows, _SIZES, *sizes])


if __name__ == "__main__":
    PATH.write_text(page())
