"""Going through many things without holding up the event loop."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterable
from typing import TypeVar

Item = TypeVar("Item")

_TURN_SECONDS = 0.005


async def yielding(items: Iterable[Item]) -> AsyncIterator[Item]:
    """Iterate over a copy of the items, and let the event loop run every few milliseconds."""
    began = time.monotonic()
    for item in list(items):
        yield item
        if time.monotonic() - began > _TURN_SECONDS:
            await asyncio.sleep(0)
            began = time.monotonic()
