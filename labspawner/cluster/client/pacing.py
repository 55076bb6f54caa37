"""Going through many things without holding up the event loop."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterable
from typing import TypeVar
from weakref import WeakKeyDictionary

Item = TypeVar("Item")

_TURN_SECONDS = 0.005
_lines: WeakKeyDictionary[asyncio.AbstractEventLoop, asyncio.Lock] = WeakKeyDictionary()


async def next_turn() -> None:
    """Let the event loop run. Of all who wait here, one goes on at a time.

    After a plain `sleep(0)`, twenty pages would each take their next few milliseconds at once.
    """
    async with _lines.setdefault(asyncio.get_running_loop(), asyncio.Lock()):
        await asyncio.sleep(0)


async def yielding(items: Iterable[Item]) -> AsyncIterator[Item]:
    """Iterate over a copy of the items, and let the event loop run every few milliseconds."""
    began = time.monotonic()
    for item in list(items):
        yield item
        if time.monotonic() - began > _TURN_SECONDS:
            await next_turn()
            began = time.monotonic()
