"""What all stores share: errors in words, and writes that hold only for the version read."""

from collections.abc import Awaitable, Callable, Coroutine, Hashable, Iterator
from contextlib import contextmanager, suppress
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.client.api import Json, KubeError
from labspawner.core.base.refusals import Code, Refusal, refuse, unreachable
from labspawner.core.base.text import _

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

WATCH_SECONDS = 10
_MOST_REDONE = 10


class Outdated(Refusal):
    """A write was decided on an object that has changed since. The cache now has the change."""


def redone_if_outdated(
    change: Callable[Arguments, Awaitable[Result]],
) -> Callable[Arguments, Coroutine[Any, Any, Result]]:
    """Make a function that reads, decides and writes start over if another writer came between."""

    @wraps(change)
    async def redone(*given: Arguments.args, **named: Arguments.kwargs) -> Result:
        for _attempt in range(_MOST_REDONE):
            with suppress(Outdated):
                return await change(*given, **named)
        return await change(*given, **named)

    return redone


async def patch_version(
    cache: ClusterCache,
    path: str,
    version: str,
    changes: Json,
    topic: Hashable,
    cached: Callable[[], Json | None],
) -> Json:
    """Patch an object if it still has this resourceVersion, or else raise `Outdated`.

    `cached` gives the object from the cache, which announces its changes under `topic`.
    """

    def has_moved_on() -> bool:
        item = cached()
        return item is None or item["metadata"]["resourceVersion"] != version

    metadata = {**changes.get("metadata", {}), "resourceVersion": version}
    with kubernetes_errors(cache):
        try:
            return await cache.api.patch(path, {**changes, "metadata": metadata})
        except KubeError as error:
            is_conflict = error.reason == "Conflict"
            # One in doubt may have landed, and the next decision must see that too.
            if is_conflict or error.in_doubt:
                is_seen = await cache.changes.until(topic, has_moved_on, WATCH_SECONDS)
                if is_conflict and is_seen:
                    raise Outdated(unreachable().reasons) from error
            raise


async def until_seen(cache: ClusterCache, topic: Hashable, shows_it: Callable[[], object]) -> None:
    """Wait for the cache to show a write. Refuses if it does not in time."""
    if not await cache.changes.until(topic, shows_it, WATCH_SECONDS):
        raise unreachable()


@contextmanager
def kubernetes_errors(cache: ClusterCache) -> Iterator[None]:
    """Kubernetes' own text goes to the log, and the person gets a sentence."""
    try:
        yield
    except KubeError as error:
        cache.log.warning("A write to Kubernetes failed: %s", error)
        if error.is_transient:
            raise unreachable() from error
        if error.reason == "AlreadyExists":
            raise refuse(Code.NAME_TAKEN, _("That name is taken. Choose another.")) from error
        if error.status == 404:
            raise refuse(Code.NOT_FOUND, _("It no longer exists.")) from error
        text = _("Kubernetes did not accept the change. Tell an administrator.")
        raise refuse(Code.CLUSTER_UNREACHABLE, text) from error
