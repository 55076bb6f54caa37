"""A few lines of HTTP in place of JupyterLab, so that hundreds of notebooks fit one machine."""

from aiohttp import web
from jupyterhub import __version__ as hub_version


async def _answer(request: web.BaseRequest) -> web.Response:
    return web.json_response({"stub": True}, headers={"X-JupyterHub-Version": hub_version})


async def serve_stub(address: str, port: int) -> web.BaseRunner:
    runner = web.ServerRunner(web.Server(_answer, access_log=None), shutdown_timeout=0.1)
    await runner.setup()
    await web.TCPSite(runner, address, port).start()
    return runner
