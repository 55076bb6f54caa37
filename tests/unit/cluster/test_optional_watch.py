"""Watching an API that the cluster may lack or deny."""

import asyncio
import logging
from contextlib import asynccontextmanager
from unittest.mock import AsyncMock, Mock

import pytest

from labspawner.cluster.client import watch as module
from labspawner.cluster.client.api import KubeError
from labspawner.cluster.client.watch import Watch

ITEM = {"metadata": {"name": "slice", "uid": "1", "resourceVersion": "1"}}
PAGE = {"items": [ITEM], "metadata": {"resourceVersion": "1"}}


@asynccontextmanager
async def after(answers, *, is_optional=True):
    """A watch and the names that it holds, once its lists have had these answers."""
    answers, names, is_through = list(answers), set(), asyncio.Event()

    async def get(*_path, **_query):
        if not answers:
            is_through.set()
            await asyncio.Future()
        if isinstance(answer := answers.pop(0), int):
            raise KubeError(answer, "", "refused")
        return answer

    async def follow(*_path, **_query):
        yield {"type": "OPENED"}
        raise KubeError(410, "Expired", "")

    watch = Watch(
        Mock(get=AsyncMock(side_effect=get), watch=follow),
        "/slices",
        lambda item: names.add(item["metadata"]["name"]),
        lambda ref: names.remove(ref.name),
        logging.getLogger(__name__),
        is_optional=is_optional,
    )
    running = asyncio.create_task(watch.run())
    try:
        await asyncio.wait_for(is_through.wait(), 5)
        yield watch, names
    finally:
        running.cancel()


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(module, "_ABSENT_SECONDS", 0)
    monkeypatch.setattr(module, "pauses", lambda _first: iter(int, 1))


@pytest.mark.parametrize(
    ("answers", "is_fresh", "held"),
    [
        ([404], True, set()),
        ([403], True, set()),
        ([500], False, set()),
        ([404, PAGE], True, {"slice"}),
        ([PAGE, 404], True, set()),
        ([PAGE, 403], False, {"slice"}),
    ],
    ids=["absent", "denied", "failing", "installed later", "removed", "a right taken away"],
)
async def test_only_an_absent_or_never_granted_api_counts_as_empty(answers, is_fresh, held):
    async with after(answers) as (watch, names):
        assert (watch.fresh, names) == (is_fresh, held)


@pytest.mark.parametrize("status", [403, 404])
async def test_an_api_that_is_needed_is_never_taken_for_empty(status):
    async with after([status], is_optional=False) as (watch, _names):
        assert not watch.fresh
