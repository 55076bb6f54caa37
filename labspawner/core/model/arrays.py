"""An array's indices, as Slurm writes them, and their limit on tasks at once."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby

from labspawner.core.base.amounts import BadInput
from labspawner.core.base.text import _, quoted

MOST_TASKS = 10_000
_RANGE = r"([0-9]{1,7})(?:-([0-9]{1,7})(?::([0-9]{1,7}))?)?"
_WHOLE = re.compile(rf"(?P<ranges>{_RANGE}(,{_RANGE})*)(%(?P<limit>[0-9]{{1,7}}))?")
_LONGEST = 60_000


@dataclass(frozen=True)
class Array:
    indices: Sequence[int]
    """In order."""
    limit: int | None

    def position_of(self, index: int) -> int | None:
        position = bisect_left(self.indices, index)
        return position if index in self.indices[position : position + 1] else None


@lru_cache(maxsize=256)
def read_array(given: str) -> Array:
    """An array from "0-19", "1,3,5-7" or "0-15:4", with "%4" for at most four at once."""
    whole = _WHOLE.fullmatch(given) if len(given) <= _LONGEST else None
    ranges = [
        range(int(first), int(last or first) + 1, int(step or 1)) if int(step or 1) else range(0)
        for first, last, step in re.findall(_RANGE, whole["ranges"] if whole else "")
    ]
    if whole is None or not all(ranges):
        text = _(
            "{given} is not an array. Write 0-19, 1,3,5-7 or 0-15:4, and add %4 to run at most "
            "four at once.",
            given=quoted(given),
        )
        raise BadInput(text)
    if sum(map(len, ranges)) > MOST_TASKS:
        raise BadInput(_("An array has at most {most} tasks.", most=MOST_TASKS))
    indices = ranges[0] if len(ranges) == 1 else sorted({one for each in ranges for one in each})
    return Array(indices, int(whole["limit"] or 0) or None)


def as_ranges(indices: Iterable[int]) -> str:
    """Indices that are in order, as in "1,3,5-7"."""
    runs = (
        [index for _position, index in run]
        for _offset, run in groupby(enumerate(indices), lambda pair: pair[1] - pair[0])
    )
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
