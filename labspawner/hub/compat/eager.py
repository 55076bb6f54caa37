"""Running a coroutine at once, as far as it goes, as Python 3.12's eager tasks do."""

import asyncio
import types
from collections.abc import Coroutine, Generator
from typing import Any, TypeVar

Result = TypeVar("Result")


def eagerly(work: Coroutine[Any, Any, Result]) -> asyncio.Future[Result]:
    """Run a coroutine up to its first suspension, and return a future for the rest.

    An error from before that suspension is raised here, not from the future.
    """
    try:
        awaited = work.send(None)
    except StopIteration as finished:
        done: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        done.set_result(finished.value)
        return done

    async def finish() -> Result:
        return await _resume(work, awaited)

    return asyncio.create_task(finish())


@types.coroutine
def _resume(work: Coroutine[Any, Any, Result], awaited: Any) -> Generator[Any, None, Result]:
    while True:
        try:
            try:
                yield awaited
            except BaseException as error:
                awaited = work.throw(error)
            else:
                awaited = work.send(None)
        except StopIteration as finished:
            result: Result = finished.value
            return result
