"""Keeping Python's full garbage collections from stalling the hub."""

import asyncio
import gc

_MOST_UNFROZEN = 30_000
_THAW_SECONDS = 24 * 3600
_OLDEST_GENERATION = 2
_COLLECTIONS_BETWEEN_FULL_ONES = 1


async def keep_collections_short() -> None:
    """Exempt what has lived long from collection, whenever there is much of it.

    A full collection walks every object, which with 10,000 jobs takes over half a second. Frozen
    objects are still freed when nothing refers to them. Only their cycles are not, so once a day
    one collection takes in everything.
    """
    has_frozen_more = False

    def freeze_survivors(phase: str, info: dict[str, int]) -> None:
        nonlocal has_frozen_more
        has_ended = phase == "stop" and info["generation"] == _OLDEST_GENERATION
        if has_ended and len(gc.get_objects()) > _MOST_UNFROZEN:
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
