"""Serving the extender and the webhook on loopback."""

import secrets
import ssl
from functools import partial
from pathlib import Path

from aiohttp import web

from labspawner.cluster.client.api import KubeApi, collection_of
from labspawner.sandbox.hami import webhook
from labspawner.sandbox.hami.scheduler import Scheduler
from labspawner.sandbox.installation import apply
from labspawner.sandbox.processes import LOOPBACK


async def serve_hami(
    api: KubeApi, scheduler: Scheduler, credentials: Path, *, has_webhook: bool
) -> tuple[web.AppRunner, str]:
    """Start both, and return their runner and the extender's address."""
    # Other users of this machine can reach the ports, but cannot guess the path.
    prefix = f"/{secrets.token_hex(16)}"
    application = web.Application()
    application.router.add_post(f"{prefix}/filter", scheduler.filter)
    application.router.add_post(f"{prefix}/webhook", partial(webhook.review, scheduler))
    runner = web.AppRunner(application, access_log=None, shutdown_timeout=0.1)
    await runner.setup()
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(credentials)
    for secured in (None, context):
        await web.TCPSite(runner, LOOPBACK, 0, ssl_context=secured).start()
    plain, secure = (f"{LOOPBACK}:{address[1]}{prefix}" for address in runner.addresses)
    registration = webhook.registration(f"https://{secure}/webhook", _certificate(credentials))
    if has_webhook:
        await apply(api, registration)
    else:
        await api.delete(collection_of(registration).path(name=registration["metadata"]["name"]))
    return runner, f"http://{plain}"


def _certificate(credentials: Path) -> bytes:
    """The file without the key that follows its certificate."""
    return credentials.read_bytes().partition(b"-----BEGIN PRIVATE")[0]
