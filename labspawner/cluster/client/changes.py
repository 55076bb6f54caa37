"""Waiting for the watches to show something, without polling."""

import asyncio
from collections.abc import Callable, Hashable


class Changes:
    def __init__(self) -> None:
        self._listeners: dict[Hashable, list[Callable[[], None]]] = {}
        self._followers: dict[str, list[Callable[[str], None]]] = {}

    def listen(self, topic: Hashable, listener: Callable[[], None]) -> Callable[[], None]:
        """Call `listener` at each change of a topic. Returns the function that unsubscribes it."""
        self._listeners.setdefault(topic, []).append(listener)

        def stop() -> None:
            self._listeners[topic].remove(listener)
            if not self._listeners[topic]:
                del self._listeners[topic]

        return stop

    def announce(self, topic: Hashable) -> None:
        for listener in list(self._listeners.get(topic, ())):
            listener()
        if isinstance(topic, tuple):
            for follower in self._followers.get(topic[0], ()):
                follower(topic[1])

    def follow(self, kind: str, follower: Callable[[str], None]) -> None:
        """Tell `follower` the name in each topic of this kind, such as ("lab", name), for good."""
        self._followers.setdefault(kind, []).append(follower)

    async def until(
        self, topic: Hashable, condition: Callable[[], object], timeout: float | None = None
    ) -> bool:
        """Whether the condition held in time. If it holds already, this does not suspend."""
        if condition():
            return True
        met = asyncio.Event()
        # Judged at each change, so that a state which passes quickly is not missed.
        stop = self.listen(topic, lambda: met.set() if condition() else None)
        try:
            async with asyncio.timeout(timeout):
                await met.wait()
        except TimeoutError:
            return False
        finally:
            stop()
        return True
