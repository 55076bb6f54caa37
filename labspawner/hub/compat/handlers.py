"""The private parts of the hub's request handlers."""

import asyncio
from types import SimpleNamespace
from typing import Any, TypeVar

from jinja2.runtime import Context
from jupyterhub.app import JupyterHub
from jupyterhub.handlers import BaseHandler
from tornado.httputil import HTTPServerRequest

Handler = TypeVar("Handler")


class HandlerWithPolls(BaseHandler):  # type: ignore[misc]
    """A handler whose polls are no activity: an open page is no sign that its reader is there.

    Noting it would also have the hub wait for its disk, for each open page twice a minute.
    """

    @property
    def is_a_poll(self) -> bool:
        return False

    def _record_activity(self, obj: Any, timestamp: Any = None) -> bool:
        return not self.is_a_poll and bool(super()._record_activity(obj, timestamp))


def handler_rendering(context: Context) -> Any:
    """The handler that renders a template. The hub passes none, but `static_url` is bound to it."""
    return getattr(context.get("static_url"), "__self__", None)


def seen_as(kind: type[Handler], handler: BaseHandler) -> Handler:
    """A request that one of the hub's handlers serves, with the methods of one of ours.

    It is for reading and drawing only. A second handler, made in the usual way, would take over
    the connection.
    """
    ours = object.__new__(kind)
    vars(ours).update(vars(handler))
    return ours


async def handler_without_a_request(app: JupyterHub) -> Any:
    """A handler for work in the background, since routing and throttling live in handlers.

    Returns once the hub serves.
    """
    await asyncio.shield(app._start_future)
    connection: Any = SimpleNamespace(set_close_callback=lambda callback: None)
    request = HTTPServerRequest("POST", app.hub.base_url, connection=connection)
    handler = BaseHandler(app.tornado_application, request)
    handler._jupyterhub_user = SimpleNamespace(kind="service", name=None)
    return handler
