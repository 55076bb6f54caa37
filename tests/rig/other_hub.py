"""A second hub on a sandbox's cluster, with or without labspawner."""

import json
import os
import subprocess
import sys
from contextlib import suppress

import requests
import yaml

from labspawner.sandbox.processes import claim_port
from tests.rig.people import Client
from tests.rig.sandbox import Hub, programs
from tests.rig.waiting import eventually

WITH_LABS = "import labspawner; labspawner.setup(c)"

_CONFIG = """
c.JupyterHub.authenticator_class = "null"
c.Authenticator.admin_users = {{"admin"}}
c.JupyterHub.api_tokens = {{"{token}": "admin"}}
c.JupyterHub.ip = c.JupyterHub.hub_ip = "127.0.0.1"
c.JupyterHub.port, c.JupyterHub.hub_port = {port}, {hub_port}
c.ConfigurableHTTPProxy.api_url = "http://127.0.0.1:{proxy_port}"
c.ConfigurableHTTPProxy.command = {proxy}
c.JupyterHub.base_url = "{base_url}/"
c.JupyterHub.cleanup_servers = False
c.JupyterHub.allow_named_servers = True
c.JupyterHub.tornado_settings = {{"slow_spawn_timeout": 0}}
c.JupyterHub.spawner_class = "kubespawner.KubeSpawner"
c.KubeSpawner.namespace = "{namespace}"
c.KubeSpawner.storage_pvc_ensure = True
c.KubeSpawner.storage_capacity = "1Gi"
claim = {{"claimName": "{{pvc_name}}"}}
c.KubeSpawner.volumes = [{{"name": "home", "persistentVolumeClaim": claim}}]
c.KubeSpawner.volume_mounts = [{{"name": "home", "mountPath": "/home/jovyan"}}]
"""


class OtherHub(Hub):
    def __init__(self, sandbox, folder, namespace, base_url=""):
        self.kube, self.directory, self.folder = sandbox.kube, sandbox.directory, folder
        self.report = {"password": "any"}
        self.process, self.kubeconfig = None, folder / "kubeconfig"
        here = ["--namespace", namespace]
        sandbox.kubectl("create", "namespace", namespace)
        sandbox.kubectl("create", "serviceaccount", "hub", *here)
        rights = [
            "--verb=get,list,watch,create,delete",
            "--resource=pods,persistentvolumeclaims,secrets,services,events",
        ]
        sandbox.kubectl("create", "role", "hub", *rights, *here)
        sandbox.kubectl(
            "create", "rolebinding", "hub", "--role=hub", f"--serviceaccount={namespace}:hub", *here
        )
        kubeconfig = yaml.safe_load((sandbox.directory / "kubeconfig").read_text())
        kubeconfig["users"][0]["user"]["token"] = sandbox.kubectl(
            "create", "token", "hub", *here
        ).strip()
        self.kubeconfig.write_text(json.dumps(kubeconfig))

        ports = {name: claim_port() for name in ("port", "hub_port", "proxy_port")}
        proxy = [str(programs() / name) for name in ("node", "configurable-http-proxy")]
        self.url, self.hub_port = f"http://127.0.0.1:{ports['port']}{base_url}", ports["hub_port"]
        self.admin = Client(self, "admin", "token-of-the-other-admin")
        self._config = _CONFIG.format(
            token=self.admin.token, namespace=namespace, base_url=base_url, proxy=proxy, **ports
        )

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.stop()

    def start(self, extra=""):
        def serves():
            assert self.process.poll() is None, self.hub_log
            with suppress(requests.ConnectionError):
                return self.admin.get("labs" if WITH_LABS in extra else "users").status == 200

        self.stop()
        (self.folder / "jupyterhub_config.py").write_text(self._config + extra)
        with (self.folder / "hub.log").open("w") as log:
            env = os.environ | {"KUBECONFIG": str(self.kubeconfig)}
            self.process = subprocess.Popen(
                [sys.executable, "-m", "jupyterhub"],
                cwd=self.folder,
                env=env,
                stdout=log,
                stderr=log,
            )
        eventually(serves, lambda: self.hub_log)

    def stop(self):
        if self.process:
            self.process.terminate()
            self.process.wait(60)

    @property
    def hub_log(self):
        return (self.folder / "hub.log").read_text()
