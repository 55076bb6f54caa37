"""Keeping Python's full garbage collections from stalling the hub."""

import asyncio
import gc
import time

_SLOW_SECONDS = 0.02
_THAW_SECONDS = 24 * 3600
_OLDEST_GENERATION = 2


async def keep_collections_short() -> None:
    """Exempt what has lived long from collection, whenever walking it has become slow.

    A full collection walks every object, which with 10,000 jobs takes over half a second. Frozen
    objects are still freed when nothing refers to them. Only their cycles are not, so once a day
    one collection takes in everything.
    """
    began, has_frozen_more = 0.0, False

    def freeze_if_slow(phase: str, info: dict[str, int]) -> None:
        nonlocal began, has_frozen_more
        if info["generation"] != _OLDEST_GENERATION:
            return
        if phase == "start":
            began = time.thread_time()
        elif time.thread_time() - began > _SLOW_SECONDS:
            gc.freeze()
            has_frozen_more = True

    gc.freeze()
    gc.callbacks.append(freeze_if_slow)
    try:
        while True:
            await asyncio.sleep(_THAW_SECONDS)
            if has_frozen_more:
                gc.unfreeze()
                gc.collect()
                has_frozen_more = False
    finally:
        gc.callbacks.remove(freeze_if_slow)
