"""Keeping Python's full garbage collections from stalling the hub."""

import asyncio
import gc
import time

_LONG_COLLECTION_SECONDS = 0.02
_THAW_SECONDS = 24 * 3600
_OLDEST_GENERATION = 2
_COLLECTIONS_BETWEEN_FULL_ONES = 1


async def keep_collections_short() -> None:
    """Exempt what has lived long from collection, whenever one has taken long.

    A full collection walks every object, which with 10,000 jobs takes over half a second. Frozen
    objects are still freed when nothing refers to them. Only their cycles are not, so once a day
    one collection takes in everything.
    """
    began, has_frozen_more = 0.0, False

    # Survivors are not counted: `gc.get_objects` breaks a tuple that another thread is building.
    def freeze_survivors(phase: str, info: dict[str, int]) -> None:
        nonlocal began, has_frozen_more
        if info["generation"] != _OLDEST_GENERATION:
            return
        if phase == "start":
            began = time.thread_time()
        elif time.thread_time() - began > _LONG_COLLECTION_SECONDS:
            gc.freeze()
            has_frozen_more = True

    gc.freeze()
    thresholds = gc.get_threshold()
    # Python lets ten collections' survivors pile up, which take 100 ms to walk.
    gc.set_threshold(*thresholds[:2], _COLLECTIONS_BETWEEN_FULL_ONES)
    gc.callbacks.append(freeze_survivors)
    try:
        while True:
            await asyncio.sleep(_THAW_SECONDS)
            if has_frozen_more:
                gc.unfreeze()
                gc.collect()
                has_frozen_more = False
    finally:
        gc.callbacks.remove(freeze_survivors)
        gc.set_threshold(*thresholds)
