"""A relay between the sandbox's hub and its API server, which can be told to misbehave."""

import asyncio
import json
import ssl
import threading
from collections import Counter
from contextlib import suppress
from random import Random

import aiohttp
from aiohttp import web

from labspawner.sandbox.processes import claim_port
from tests.rig.kube import Kube

_REASONS = {409: "Conflict", 410: "Expired", 429: "TooManyRequests", 500: "InternalError"}


class UnreliableApi:
    """With `config` in the hub's configuration, the hub of the sandbox in `folder` uses it."""

    def __init__(self, folder, seed=0):
        self.is_down = False
        self.delay = 0
        self.error = None
        """A status that half of the requests get. A 500 can come after the write was made."""
        self.on_write = lambda method, path, is_done: None
        self.turned_away = Counter()
        self.folder, self._random = folder, Random(seed)
        self._port, self._session, self._watches = claim_port(), None, {}
        self._loop = asyncio.new_event_loop()
        self.config = f'c.KubeSpawner.k8s_api_host = "http://127.0.0.1:{self._port}"\n'

    def __enter__(self):
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self._run(self._serve())
        return self

    def __exit__(self, *error):
        self._run(self._close())
        self._loop.call_soon_threadsafe(self._loop.stop)

    def go_down(self):
        self.is_down = True
        self.end_watches()

    def end_watches(self, as_expired=False):
        async def end():
            for response, (request, upstream) in list(self._watches.items()):
                with suppress(ConnectionError):
                    if as_expired:
                        event = {"type": "ERROR", "object": _status(410)}
                        await response.write(json.dumps(event).encode() + b"\n")
                upstream.close()
                _hang_up(request)

        self._run(end())

    def _run(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _serve(self):
        server = web.Server(self._relay, access_log=None, handler_cancellation=True)
        self._runner = web.ServerRunner(server, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self._port).start()

    async def _close(self):
        await self._runner.cleanup()
        if self._session:
            await self._session.close()

    async def _relay(self, request):
        method, body = request.method, await request.read()
        await asyncio.sleep(self._random.uniform(0, self.delay))
        if self.is_down:
            self.turned_away[request.path] += 1
            return _hang_up(request)
        error = self.error if self._random.random() < 0.5 else None
        if method == "GET" and error == 409:
            error = None
        if error and (error != 500 or method == "GET" or self._random.random() < 0.5):
            return web.json_response(_status(error), status=error)
        if method != "GET":
            self.on_write(method, request.path, False)
        try:
            return await self._pass_on(request, body, error)
        except (aiohttp.ClientError, ConnectionError):
            return _hang_up(request)

    async def _pass_on(self, request, body, error):
        kept = ("Authorization", "Content-Type", "Accept")
        headers = {key: request.headers[key] for key in kept if key in request.headers}
        async with self._connection().request(
            request.method, request.rel_url, data=body or None, headers=headers
        ) as upstream:
            if request.method != "GET":
                self.on_write(request.method, request.path, True)
            if error:
                return web.json_response(_status(error), status=error)
            answer = {"status": upstream.status, "headers": {"Content-Type": upstream.content_type}}
            if "watch" not in request.query:
                return web.Response(body=await upstream.read(), **answer)
            response = web.StreamResponse(**answer)
            await response.prepare(request)
            self._watches[response] = request, upstream
            try:
                async for line in upstream.content:
                    await asyncio.sleep(self._random.uniform(0, self.delay / 10))
                    await response.write(line)
            finally:
                del self._watches[response]
            return response

    def _connection(self):
        if self._session is None:
            kube = Kube(self.folder / "sandbox" / "kubeconfig")
            context = ssl.create_default_context(cafile=kube.certificate)
            self._session = aiohttp.ClientSession(
                kube.server,
                connector=aiohttp.TCPConnector(ssl=context, limit=0),
                timeout=aiohttp.ClientTimeout(),
            )
        return self._session


def _status(code):
    return {"kind": "Status", "code": code, "reason": _REASONS[code], "message": "injected"}


def _hang_up(request):
    if request.transport:
        request.transport.close()
    return web.Response()
