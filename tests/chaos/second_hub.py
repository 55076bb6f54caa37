"""Another hub process for the sandbox's labs, as during a rolling update."""

import json
import subprocess
import sys
from contextlib import suppress

import psutil
import requests

from labspawner.sandbox.hub_process import SETTINGS_VARIABLE
from labspawner.sandbox.processes import claim_port
from tests.chaos.work import PEOPLE, TENANTS
from tests.rig.unreliable_api import UnreliableApi
from tests.rig.waiting import eventually

# JupyterHub does not share a database or a proxy between two processes, so this one has its own
# database and no proxy. What it starts from the waitlist is an orphan to the sandbox's hub.
_CONFIG = f"""
from jupyterhub.proxy import Proxy

class NoProxy(Proxy):
    should_start = False
    async def add_route(self, routespec, target, data): pass
    async def delete_route(self, routespec): pass
    async def get_all_routes(self): return dict()

c.JupyterHub.proxy_class = NoProxy
c.Authenticator.allowed_users = set({PEOPLE})
c.JupyterHub.load_groups = {{name: {{"users": users}} for name, users in {TENANTS}.items()}}
"""


class SecondHub:
    """It has the first one's settings, and an `api` of its own by which it can be cut off."""

    def __init__(self, sandbox, folder):
        self.api = UnreliableApi(sandbox.folder)
        self._sandbox, self._folder, self._port = sandbox, folder, claim_port()

    def __enter__(self):
        sandbox, folder = self._sandbox, self._folder
        env = psutil.Process(sandbox.hub_pid).environ()
        settings = json.loads(env[SETTINGS_VARIABLE]) | {"hub_port": self._port}
        usual = (sandbox.directory / "hub" / "jupyterhub_config.py").read_text()
        folder.mkdir(parents=True)
        (folder / "jupyterhub_config.py").write_text(usual + _CONFIG + self.api.config)
        self.api.__enter__()
        with (folder / "hub.log").open("w") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-m", "jupyterhub"],
                cwd=folder,
                env=env | {SETTINGS_VARIABLE: json.dumps(settings)},
                stdout=log,
                stderr=log,
            )
        self.pid = self._process.pid
        return self

    def __exit__(self, *error):
        self._process.kill()
        self._process.wait()
        self.api.__exit__()

    def until_serving(self):
        def serves():
            assert self._process.poll() is None, self.log
            with suppress(requests.ConnectionError):
                return requests.get(
                    f"http://127.0.0.1:{self._port}/hub/api/labs?limit=1",
                    headers={"Authorization": f"token {self._sandbox.admin.token}"},
                    timeout=60,
                ).ok

        eventually(serves, lambda: self.log, deadline=300)

    def end(self, signal, patience):
        """Its exit code, or None if it had to be killed."""
        self._process.send_signal(signal)
        with suppress(subprocess.TimeoutExpired):
            return self._process.wait(patience)
        self._process.kill()
        self._process.wait()

    @property
    def log(self):
        return (self._folder / "hub.log").read_text()
