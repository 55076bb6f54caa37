"""A small cache for results that their owner keeps current."""

from collections.abc import Callable
from typing import TypeVar

Key = TypeVar("Key")
Value = TypeVar("Value")


class LRUCache(dict[Key, Value]):
    """A dict of bounded size that forgets what has gone unused for longest."""

    def __init__(self, most: int = 64) -> None:
        self._most = most

    def recall(self, key: Key, work_out: Callable[[], Value]) -> Value:
        value = self[key] = self.pop(key) if key in self else work_out()
        if len(self) > self._most:
            del self[next(iter(self))]
        return value
