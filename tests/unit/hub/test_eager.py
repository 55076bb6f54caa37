import asyncio

import pytest

from labspawner.hub.compat.eager import eagerly


async def test_an_error_before_the_first_suspension_is_raised_at_once():
    async def refuse():
        raise LookupError

    with pytest.raises(LookupError):
        eagerly(refuse())


async def test_work_that_suspends_goes_on_and_can_be_cancelled():
    steps = []

    async def work():
        steps.append("begun")
        try:
            await asyncio.sleep(0)
            steps.append("resumed")
            await asyncio.Event().wait()
        finally:
            steps.append("cleaned up")

    future = eagerly(work())
    assert steps == ["begun"]
    while "resumed" not in steps:  # noqa: ASYNC110
        await asyncio.sleep(0)
    future.cancel()
    await asyncio.wait([future])
    assert (steps[-1], future.cancelled()) == ("cleaned up", True)
