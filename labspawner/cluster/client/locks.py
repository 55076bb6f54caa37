"""Locks that are made as they are needed, one for each key."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from weakref import WeakValueDictionary


class KeyedLocks:
    """One change to a lab, or to a part of it, at a time: each is decided on the last's result."""

    def __init__(self) -> None:
        self._locks: WeakValueDictionary[tuple[str, ...], asyncio.Lock] = WeakValueDictionary()

    @asynccontextmanager
    async def held(self, *key: str) -> AsyncIterator[None]:
        async with self._locks.setdefault(key, asyncio.Lock()):
            yield

    def is_held(self, *key: str) -> bool:
        lock = self._locks.get(key)
        return lock is not None and lock.locked()
