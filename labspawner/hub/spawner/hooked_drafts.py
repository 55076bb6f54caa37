"""The operator's hooks around work that is not a server: a job, a download or a copy."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import replace
from typing import Any

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.client.api import Json
from labspawner.core.base.refusals import HOOK_REFUSED, Failure
from labspawner.core.model.request import Plan
from labspawner.hub.compat.protocols import HubSpawner
from labspawner.hub.compat.spawner import StartBypassed, resolved
from labspawner.hub.spawner.notebook_pod import build_pod
from labspawner.hub.spawner.site_code import problem_of

# A hook that hangs must not keep a job from ending. It goes on by itself after this long.
_AFTER_STOP_SECONDS = 10


async def run_hooks_before_start(draft: HubSpawner) -> None:
    """Run the hooks that precede a server's start, from which a pod gets its uid and mounts."""
    await resolved(draft.authenticator.pre_spawn_start(draft.user, draft))
    await draft.run_apply_user_options()
    await resolved(draft.run_pre_spawn_hook())


async def run_hooks_after_stop(draft: HubSpawner) -> None:
    """Run the hooks that follow a stop, and log their errors. They also follow a failed start."""

    async def run() -> None:
        for hook in (
            draft.run_post_stop_hook,
            lambda: draft.authenticator.post_spawn_stop(draft.user, draft),
        ):
            try:
                await resolved(hook())
            except Exception:
                draft.log.exception("A hook failed after work of %r had ended", draft.user.name)

    await asyncio.wait([draft.lab_runtime.in_background(run())], timeout=_AFTER_STOP_SECONDS)


@asynccontextmanager
async def hooked(draft: HubSpawner) -> AsyncIterator[bool]:
    """Run the hooks around a block, and give whether all passed. A failure is only logged."""
    passed = False
    try:
        try:
            await run_hooks_before_start(draft)
            passed = True
        except Exception:
            draft.log.exception("A hook failed while reaching the files of %r", draft.user.name)
        yield passed
    finally:
        await run_hooks_after_stop(draft)


async def pod_after_hooks(draft: HubSpawner, plan: Plan, cache: ClusterCache) -> Json:
    """The pod of a start that is cancelled where it would send it.

    That way a job also gets what a subclass does in `start()`.
    """
    built: asyncio.Future[Json] = asyncio.get_running_loop().create_future()

    async def build_and_wait() -> str:
        built.set_result(await build_pod(draft, plan, cache))
        return await asyncio.Future()

    async def start() -> None:
        await run_hooks_before_start(draft)
        await resolved(draft.start())
        raise StartBypassed

    draft.start_in_lab = build_and_wait
    draft.lab_record.is_admitted = True
    starting: asyncio.Future[Any] = asyncio.create_task(start())
    try:
        await asyncio.wait([built, starting], return_when=asyncio.FIRST_COMPLETED)
    finally:
        starting.cancel()
    if not built.done():
        with _as_failure(draft):
            starting.result()
    return built.result()


@contextmanager
def _as_failure(draft: HubSpawner) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        problem = problem_of(error)
        if problem.code != HOOK_REFUSED:
            draft.log.exception("Cannot build the pod for a job of %r", draft.user.name)
        details = draft.lab_record.without_token(problem.details)
        raise Failure(replace(problem, details=details)) from None
