"""Following a new pod until Jupyter listens in it, and telling how it is going."""

import asyncio
from collections.abc import AsyncIterator, Callable
from urllib.parse import urlsplit

from labspawner.cluster.api import Json
from labspawner.cluster.diagnosis import Stage, is_serving, stage_of, why_it_cannot_start
from labspawner.cluster.inventory import Inventory
from labspawner.core.refusals import Failure, Problem
from labspawner.core.text import _

_PROBE_PAUSE_SECONDS = 0.05
_PROBE_SECONDS = 1


class Narration:
    """The stages so far. Each reader gets all of them, however late it starts."""

    def __init__(self) -> None:
        self._stages = [stage_of(None)]
        self._grown = asyncio.Event()

    @property
    def latest(self) -> Stage:
        return self._stages[-1]

    def tell(self, stage: Stage) -> None:
        if stage.text != self.latest.text:
            self._stages.append(stage)
            self._grown.set()
            self._grown = asyncio.Event()

    async def follow(self) -> AsyncIterator[Stage]:
        told = 0
        while True:
            if told == len(self._stages):
                await self._grown.wait()
            yield self._stages[told]
            told += 1


class StartupWatch:
    def __init__(
        self, inventory: Inventory, key: str, narration: Narration, url_of: Callable[[Json], str]
    ) -> None:
        self._inventory = inventory
        self._key = key
        self._narration = narration
        self._url_of = url_of

    async def url(self, answer_seconds: float) -> str:
        """Where Jupyter listens, once it does. Raises `Failure` as soon as there is no hope."""
        changes = self._inventory.changes
        await changes.until(("pod", self._key), self._has_settled)
        url = self._url_of(self._hopeful_pod())
        try:
            async with asyncio.timeout(answer_seconds):
                # Kubernetes has no event for this: without a readiness probe it cannot know.
                while not await _listens(url):
                    self._hopeful_pod()
                    await asyncio.sleep(_PROBE_PAUSE_SECONDS)
        except TimeoutError:
            text = _(
                "Its container runs, but Jupyter did not answer in {seconds} seconds. "
                "Tell an administrator if this happens again.",
                seconds=answer_seconds,
            )
            raise Failure(Problem("no_answer", text)) from None
        return url

    def _has_settled(self) -> bool:
        pod = self._inventory.pods.get(self._key)
        if pod is None or why_it_cannot_start(pod):
            return True
        self._narration.tell(stage_of(pod))
        return is_serving(pod)

    def _hopeful_pod(self) -> Json:
        if problem := why_it_cannot_start(self._inventory.pods.get(self._key)):
            raise Failure(problem)
        return self._inventory.pods[self._key]


async def _listens(url: str) -> bool:
    address = urlsplit(url)
    port = address.port or (443 if address.scheme == "https" else 80)
    try:
        async with asyncio.timeout(_PROBE_SECONDS):
            _reader, writer = await asyncio.open_connection(address.hostname, port)
    except OSError:
        return False
    writer.close()
    return True
