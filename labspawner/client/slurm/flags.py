"""Reading flags as Slurm's commands do, which is as getopt does."""

from __future__ import annotations

import getopt
from collections.abc import Sequence


class UsageError(Exception):
    """What was asked cannot be done here. The message names the flag."""


def read_flags(
    words: Sequence[str], known: str, *, ends_at_a_word: bool = False
) -> tuple[list[tuple[str, str]], list[str]]:
    """Each flag by its long name with its value, and the other words.

    `known` lists flags, such as "J,job-name= wait". One that ends in "=" takes a value.
    """
    names, shorts, longs = {}, "+" if ends_at_a_word else "", []
    for flag in known.split():
        short, _comma, long = flag.rpartition(",")
        names[f"--{long.rstrip('=')}"] = names[f"-{short}"] = long.rstrip("=")
        shorts += short + ":" * long.endswith("=") if short else ""
        longs.append(long)
    try:
        pairs, rest = getopt.gnu_getopt(list(words), shorts, longs)
    except getopt.GetoptError as error:
        if "not recognized" not in error.msg:
            raise UsageError(error.msg) from None
        dashes = "--" if len(error.opt) > 1 else "-"
        raise UsageError(
            f"{dashes}{error.opt} is unknown, or not supported here. See --help"
        ) from None
    return [(names[flag], value) for flag, value in pairs], rest


def values_of(flags: Sequence[tuple[str, str]], name: str) -> list[str]:
    """All that a flag lists, with commas or by being given again."""
    return [one for flag, value in flags if flag == name for one in value.split(",") if one]


def usage_of(line: str, known: str) -> str:
    flags = (flag.rpartition(",") for flag in known.split())
    listed = (f"  {f'-{short},' if short else '   '} --{long}" for short, _comma, long in flags)
    return "\n".join(
        [f"usage: {line}", "", "This is labspawner's, and takes these flags:", *listed]
    )
