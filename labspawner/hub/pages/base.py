"""A page for a signed-in person."""

from typing import Any

from tornado.httputil import url_concat
from tornado.web import Finish

from labspawner.core.refusals import Refusal
from labspawner.hub import rendering
from labspawner.hub.errors import SpawnError
from labspawner.hub.handlers import LabsHandler


class Page(LabsHandler):
    async def prepare(self) -> None:
        await super().prepare()
        if self.current_user is None:
            self.redirect(url_concat(self.get_login_url(), {"next": self.request.uri}))
            raise Finish
        self.set_header("Cache-Control", "no-store")

    def fragment(self, template: str, **context: Any) -> str:
        return rendering.render(template, self.language, base_url=self.hub.base_url, **context)

    async def show(self, title: str, script: str, content: str) -> None:
        page = self.render_template(
            "labspawner/page.html", title=title, script=script, content=content
        )
        self.finish(await page)

    def log_exception(self, kind: Any, error: Any, traceback: Any) -> None:
        if not isinstance(error, Refusal):
            super().log_exception(kind, error, traceback)

    def write_error(self, status_code: int, **kwargs: Any) -> None:
        error = kwargs.get("exc_info", (None, None))[1]
        if isinstance(error, Refusal):
            status_code = error.code.status
            self.set_status(status_code)
            kwargs["exc_info"] = (SpawnError, SpawnError(error, self.language), None)
        super().write_error(status_code, **kwargs)
