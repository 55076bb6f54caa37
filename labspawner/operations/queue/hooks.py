"""Running the operator's hooks for an entry of the waitlist. They can hang."""

import asyncio
from collections.abc import Coroutine
from typing import Any, TypeVar

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.cache.workloads import WORKLOADS, Entry

Result = TypeVar("Result")

HOOK_SECONDS = 300


class HooksHang(Exception):
    """The hooks did not return in time, and were cancelled."""


async def while_unchanged(
    cache: ClusterCache, entry: Entry, work: Coroutine[Any, Any, Result]
) -> Result | None:
    """The result of work that runs hooks for an entry. Raises `HooksHang` if it takes too long.

    As soon as the entry is cancelled or changed, the work is cancelled, and the result is None.
    """

    def has_changed() -> bool:
        return cache.workloads.entries.get(entry.key) != entry

    working = asyncio.create_task(work)
    watching = asyncio.create_task(cache.changes.until(WORKLOADS, has_changed))
    try:
        done, _pending = await asyncio.wait(
            [working, watching], timeout=HOOK_SECONDS, return_when=asyncio.FIRST_COMPLETED
        )
    finally:
        working.cancel()
        watching.cancel()
    if not done:
        raise HooksHang(f"The hooks for {entry.name!r} took more than {HOOK_SECONDS} seconds")
    if working not in done:
        return None
    result = working.result()
    return None if has_changed() else result
