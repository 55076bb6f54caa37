"""The proxy, and the hub, which is started again whenever it dies."""

import asyncio
import json
import os
import sys
from collections.abc import Callable
from pathlib import Path

import aiohttp

from labspawner.sandbox import SandboxError
from labspawner.sandbox.folder import Folder, write_private
from labspawner.sandbox.processes import LOOPBACK, Child, claim_port

SETTINGS_VARIABLE = "LABSPAWNER_SANDBOX"
URL_FILE = "url"

_CONFIG = """\
from labspawner.sandbox.hub_config import configure

configure(c, load_subconfig)
"""
# A hub that finds one of these would leave the sandbox's cluster, proxy or secrets.
_NOT_INHERITED = ("KUBERNETES_", "JUPYTERHUB_", "JPY_", "CONFIGPROXY_")


class HubProcess:
    def __init__(
        self, folder: Folder, port: int, config: Path | None, classes: dict[str, bool]
    ) -> None:
        self.kubeconfig = folder.hub / "kubeconfig"
        self._folder = folder
        self._port = port
        self._hub_port = claim_port()
        self._proxy_port = claim_port()
        self._password = folder.secret("password", 16)
        self.admin_token = folder.secret("admin-token")
        self._proxy_token = folder.secret("proxy-token")
        self._more_to_report: dict[str, str] = {}
        self._serving: int | None = None
        self._settings = {
            "url": f"http://{LOOPBACK}:{port}",
            "port": port,
            "hub_port": self._hub_port,
            "proxy_api": f"http://{LOOPBACK}:{self._proxy_port}",
            "proxy_token": self._proxy_token,
            "password": self._password,
            "admin_token": self.admin_token,
            "storage_classes": classes,
            "config": config and str(config.absolute()),
        }

    def use_prometheus(self, url: str) -> None:
        self._settings["prometheus_url"] = url

    def take_bookings(self) -> None:
        self._settings["takes_bookings"] = True

    def report(self, **more: str) -> None:
        """Add to `sandbox.json`, now and after each restart of the hub."""
        self._more_to_report |= more
        self._write_report()

    async def start_proxy(self, programs: Path) -> Child:
        command: list[str | Path] = [programs / "node", programs / "configurable-http-proxy"]
        command += ["--ip", LOOPBACK, "--port", str(self._port), "--log-level", "warn"]
        command += ["--api-ip", LOOPBACK, "--api-port", str(self._proxy_port)]
        env = {"CONFIGPROXY_AUTH_TOKEN": self._proxy_token}
        return await Child.start(
            "The proxy", command, self._folder.logs / "proxy.log", self._folder.hub, env
        )

    async def keep_running(self, on_ready: Callable[[str, str], None]) -> None:
        """Restart the hub whenever it dies, unless it was never ready, as with a wrong setting."""
        write_private(self._folder.hub / "jupyterhub_config.py", _CONFIG)
        has_served = False
        while True:
            hub = await self._start()
            try:
                await hub.until(self._admits)
                self._serving = hub.process.pid
                self._write_report()
                if not has_served:
                    on_ready(self._url(), self._password)
                has_served = True
                print(f"The hub exited with {await hub.process.wait()}. Starting it again.")
            except SandboxError as error:
                if not has_served:
                    raise
                print(error, flush=True)
                await asyncio.sleep(2)
            finally:
                self._serving = None
                self._folder.report.unlink(missing_ok=True)
                await hub.stop(grace=5)

    async def _start(self) -> Child:
        env = {
            key: value for key, value in os.environ.items() if not key.startswith(_NOT_INHERITED)
        }
        env |= {"KUBECONFIG": str(self.kubeconfig), SETTINGS_VARIABLE: json.dumps(self._settings)}
        (self._folder.hub / URL_FILE).unlink(missing_ok=True)
        command = [sys.executable, "-m", "jupyterhub", "--upgrade-db"]
        return await Child.start(
            "The hub", command, self._folder.logs / "hub.log", self._folder.hub, env
        )

    def _url(self) -> str:
        """The hub's URL, as written by its configuration, which alone knows the `base_url`."""
        return (self._folder.hub / URL_FILE).read_text()

    async def _admits(self) -> bool:
        headers = {"Authorization": f"token {self.admin_token}"}
        try:
            url = f"{self._url()}/hub/api/labs?limit=1"
            async with aiohttp.request("GET", url, headers=headers) as response:
                return response.status == 200
        except (OSError, aiohttp.ClientError):
            return False

    def _write_report(self) -> None:
        if self._serving is None:
            return
        report = {
            "url": self._url(),
            "password": self._password,
            "admin_token": self.admin_token,
            "kubeconfig": str(self._folder.kubeconfig),
            "hub_pid": self._serving,
            **self._more_to_report,
        }
        write_private(self._folder.report, report)
