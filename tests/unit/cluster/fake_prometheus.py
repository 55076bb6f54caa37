"""A Prometheus on loopback that answers a query only if it names one metric."""

import re
from contextlib import asynccontextmanager

from aiohttp import web
from aiohttp.test_utils import TestServer

_ONE_METRIC = re.compile(r"(\w+)|max_over_time\((\w+)\[\d+s\]\)")


class FakePrometheus:
    def __init__(self):
        self.url, self.status = "", 200
        self.series = []
        self.headers = []
        """Those of each request."""

    def add(self, name, value, peak=None, **labels):
        self.series.append((name, labels, value, value if peak is None else peak))

    async def query(self, request):
        self.headers.append(request.headers)
        if self.status != 200:
            return web.Response(status=self.status, text=str(dict(request.headers)))
        if not (match := _ONE_METRIC.fullmatch((await request.post())["query"])):
            return web.Response(status=400, text="a regex on __name__ is not supported")
        result = [
            {"metric": {"__name__": name, **labels}, "value": [0, str(value)]}
            if match[1]
            else {"metric": labels, "value": [0, str(peak)]}
            for name, labels, value, peak in self.series
            if name in match.groups()
        ]
        return web.json_response({"status": "success", "data": {"result": result}})


@asynccontextmanager
async def serving(ssl=None):
    fake, app = FakePrometheus(), web.Application()
    app.router.add_post("/api/v1/query", fake.query)
    server = TestServer(app, host="127.0.0.1")
    await server.start_server(ssl=ssl)
    fake.url = str(server.make_url(""))
    try:
        yield fake
    finally:
        await server.close()
