"""Passes JupyterLab's requests on to the hub, with the run's token.

With `subdomain_host` the page cannot call the hub itself, and the token stays out of the browser.
"""

import os
from pathlib import Path
from typing import Any
from urllib.parse import quote

from jupyter_server.auth.decorator import authorized
from jupyter_server.base.handlers import APIHandler
from tornado import web
from tornado.httpclient import HTTPClientError
from tornado.simple_httpclient import SimpleAsyncHTTPClient

_PASSED_ON = ("Accept-Language", "If-None-Match", "Time-Zone")
_SECONDS = 60
# The hub's proxy takes any answer below 300 for activity, which would keep the culler away.
_OK_BUT_NO_ACTIVITY = 300


class HubHandler(APIHandler):
    auth_resource = "labspawner"

    def initialize(self, client: SimpleAsyncHTTPClient) -> None:
        self._client = client
        self._track_activity = self.request.method != "GET"

    @web.authenticated
    @authorized
    async def get(self, path: str) -> None:
        await self._pass_on(path)

    @web.authenticated
    @authorized
    async def post(self, path: str) -> None:
        await self._pass_on(path)

    @web.authenticated
    @authorized
    async def delete(self, path: str) -> None:
        await self._pass_on(path)

    async def _pass_on(self, path: str) -> None:
        request = self.request
        headers = {name: request.headers[name] for name in _PASSED_ON if name in request.headers}
        try:
            answer = await self._client.fetch(
                f"{os.environ['LAB_URL']}/hub/api/{quote(path)}?{request.query}",
                method=request.method,
                headers={**headers, "Authorization": f"token {os.environ['LAB_TOKEN']}"},
                body=request.body if request.method == "POST" else None,
                follow_redirects=False,
                raise_error=False,
                request_timeout=_SECONDS,
            )
        except (HTTPClientError, OSError):
            self.set_status(502)
            return
        is_read = request.method == "GET" and answer.code == 200
        self.set_status(_OK_BUT_NO_ACTIVITY if is_read else answer.code)
        self.set_header("Cache-Control", "no-store")
        if "Etag" in answer.headers:
            self.set_header("Etag", answer.headers["Etag"])
        self.finish(answer.body or None)


def _jupyter_server_extension_points() -> "list[dict[str, str]]":
    return [{"module": __name__}]


def _load_jupyter_server_extension(server: Any) -> None:
    settings = server.web_app.settings
    # Unlike pycurl, this client ignores the proxy that a person's variables may name.
    client = SimpleAsyncHTTPClient(force_instance=True)
    route = settings["base_url"] + r"labspawner/api/(lab[\w-]*(?:/[\w-]+)*)"
    server.web_app.add_handlers(".*$", [(route, HubHandler, {"client": client})])
    root, home = Path(server.root_dir).resolve(), Path.home().resolve()
    in_home = home == root or home in root.parents
    # As a job's `working_folder` has it.
    folder = root.relative_to(home) if in_home else root
    settings.setdefault("page_config_data", {})["labspawnerFolder"] = str(folder)
