import asyncio
import gc
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest

from labspawner.hub import garbage


class Cycle:
    def __init__(self):
        self.itself = self


@pytest.fixture
async def keeping(monkeypatch):
    monkeypatch.setattr(garbage, "_THAW_SECONDS", 0)
    task = asyncio.create_task(garbage.keep_collections_short())
    await asyncio.sleep(0)
    yield
    task.cancel()
    await asyncio.wait([task])
    gc.unfreeze()


async def test_the_survivors_of_a_long_collection_are_left_out_until_the_thaw(keeping, monkeypatch):
    monkeypatch.setattr(garbage, "_LONG_COLLECTION_SECONDS", -1)
    cycle = Cycle()
    seen = weakref.ref(cycle)
    gc.collect()
    del cycle
    gc.collect()
    assert seen() is not None
    await asyncio.sleep(0)
    assert seen() is None


async def test_a_collection_in_another_thread_breaks_no_tuple_that_is_being_built(keeping):
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor() as threads:
            collecting = threads.submit(lambda: [gc.collect() for _each in range(2000)])
            while not collecting.done():
                assert len(tuple(each for each in range(500))) == 500
    finally:
        sys.setswitchinterval(interval)


async def test_the_survivors_of_a_short_collection_are_not_frozen(keeping, monkeypatch):
    monkeypatch.setattr(garbage, "_LONG_COLLECTION_SECONDS", float("inf"))
    cycle = Cycle()
    seen = weakref.ref(cycle)
    gc.collect()
    del cycle
    gc.collect()
    assert seen() is None
