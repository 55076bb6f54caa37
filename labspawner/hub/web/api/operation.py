"""How a handler's method declares itself, both to answer and for docs/openapi.yaml."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import wraps
from inspect import isawaitable
from typing import Literal

from labspawner.hub.web.api.base import LabsAPIHandler

BYTES = "application/octet-stream"

Answer = Mapping[str, object] | None
Method = Callable[..., Answer | Awaitable[Answer]]


@dataclass(frozen=True)
class Query:
    """A parameter in the query string."""

    name: str
    description: str
    type: Literal["string", "integer"] = "string"
    required: bool = False


PAGING = (
    Query("offset", "How many to skip.", "integer"),
    Query("limit", "The most to return.", "integer"),
)
CONFIRM = Query("confirm", "The name of what is deleted, again.", required=True)
SEEN = Query(
    "seen",
    "Be asked first. If the change would do more than it says, it is refused as `unconfirmed`, "
    "with a fix that has the value to send here. Begin with an empty one.",
)
SHOWN = Query(
    "shown", "What a page showed under this name. If that has changed, it is refused as `stale`."
)
NEW = Query("new", "`true`: what is named is meant to be new, so tell if it is not.")


@dataclass(frozen=True)
class Operation:
    """One method of one route, as the OpenAPI document describes it."""

    summary: str
    query: Sequence[Query]
    body: object
    status: int
    media: str | None
    for_runs: bool


def operation(
    summary: str,
    *,
    query: Sequence[Query] = (),
    body: object = None,
    status: int = 200,
    media: str | None = None,
    for_runs: bool = False,
) -> Callable[[Method], Callable[..., Awaitable[None]]]:
    """Declare a method, and send what it returns as JSON with `status`.

    Its return type is the documented response. `query` and `body` (a pydantic model, a union of
    them, or `BYTES`) only describe: the use case reads the body, once it has checked the caller's
    role. A method that has no content, or writes it itself (as with another `media`), returns None.
    Only a method that is `for_runs` takes a notebook's or a job's own token.
    """

    def decorate(method: Method) -> Callable[..., Awaitable[None]]:
        @wraps(method)
        async def serve(handler: LabsAPIHandler, *in_path: str | None) -> None:
            returned = method(handler, *in_path)
            answer = await returned if isawaitable(returned) else returned
            if answer is None:
                handler.set_status(status)
            else:
                handler.answer(answer, status)

        serve.operation = Operation(summary, query, body, status, media, for_runs)  # type: ignore[attr-defined]
        return serve

    return decorate
