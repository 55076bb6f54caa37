import asyncio
import gc
import weakref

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


async def test_many_survivors_are_left_out_until_the_thaw(keeping, monkeypatch):
    monkeypatch.setattr(garbage, "_MOST_UNFROZEN", -1)
    cycle = Cycle()
    seen = weakref.ref(cycle)
    gc.collect()
    del cycle
    gc.collect()
    assert seen() is not None
    await asyncio.sleep(0)
    assert seen() is None


async def test_a_few_survivors_are_not_frozen(keeping, monkeypatch):
    monkeypatch.setattr(garbage, "_MOST_UNFROZEN", float("inf"))
    cycle = Cycle()
    seen = weakref.ref(cycle)
    gc.collect()
    del cycle
    gc.collect()
    assert seen() is None
