"""The one route of a kubelet that the API server calls here: a container's log."""

import asyncio
import ssl
from datetime import UTC, datetime, timedelta
from ipaddress import IPv4Address
from pathlib import Path

from aiohttp import web
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from labspawner.sandbox.folder import Folder, write_private
from labspawner.sandbox.processes import LOOPBACK


def write_credentials(path: Path) -> None:
    """Write one key and certificate for both ends, so that no other local user can read a log."""
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string("CN=sandbox")
    now = datetime.now(UTC)
    builder = x509.CertificateBuilder(
        name,
        name,
        key.public_key(),
        x509.random_serial_number(),
        now - timedelta(1),
        now + timedelta(3650),
    )
    # A webhook's certificate must name its address.
    address = x509.SubjectAlternativeName([x509.IPAddress(IPv4Address(LOOPBACK))])
    builder = builder.add_extension(address, critical=False)
    certificate = builder.sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)
    secret = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    write_private(path, (certificate + secret).decode())


async def serve_logs(folder: Folder) -> web.AppRunner:
    async def answer(request: web.Request) -> web.Response:
        path = folder.pod_log(request.match_info["namespace"], request.match_info["pod"])
        try:
            lines = (await asyncio.to_thread(path.read_bytes)).splitlines(keepends=True)
        except FileNotFoundError:
            lines = []
        tail = b"".join(lines[-int(request.query.get("tailLines", 0)) :])
        return web.Response(
            body=tail[: int(request.query.get("limitBytes", len(tail)))], content_type="text/plain"
        )

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder.kubelet_credentials)
    context.load_verify_locations(folder.kubelet_credentials)
    context.verify_mode = ssl.CERT_REQUIRED
    application = web.Application()
    application.router.add_get("/containerLogs/{namespace}/{pod}/{container}", answer)
    runner = web.AppRunner(application, access_log=None, shutdown_timeout=0.1)
    await runner.setup()
    await web.TCPSite(runner, LOOPBACK, 0, ssl_context=context).start()
    return runner
