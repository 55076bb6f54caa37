"""The sandbox hub's configuration. What varies comes in through its environment."""

import json
import os
from pathlib import Path
from secrets import compare_digest
from typing import Any

from jupyterhub.auth import Authenticator
from traitlets import Unicode
from traitlets.config import Config

import labspawner
from labspawner.core.base.paths import HOME
from labspawner.sandbox.folder import write_private
from labspawner.sandbox.hub_process import SETTINGS_VARIABLE, URL_FILE
from labspawner.sandbox.installation import SITE
from labspawner.sandbox.processes import LOOPBACK


class SandboxAuthenticator(Authenticator):  # type: ignore[misc]
    """Lets any name sign in with the one generated password."""

    password = Unicode(config=True)

    async def authenticate(self, handler: Any, data: dict[str, str]) -> str | None:
        matches = compare_digest(data["password"].encode(), self.password.encode())
        return data["username"] if matches else None


def configure(c: Config, load_subconfig: Any) -> None:
    settings = json.loads(os.environ[SETTINGS_VARIABLE])
    _configure_hub(c, settings)
    _configure_spawner(c)
    labspawner.setup(c)
    classes = settings["storage_classes"]
    c.Labs.storage_classes = list(classes)
    c.Labs.shared_storage_classes = [name for name, is_shared in classes.items() if is_shared]
    c.Labs.prometheus_url = settings.get("prometheus_url", "")
    c.Labs.usage_seconds = 5
    if settings.get("takes_bookings"):
        c.Labs.booking_hours = 200
    if settings["config"]:
        path = Path(settings["config"])
        load_subconfig(path.name, str(path.parent))
    base_url = c.JupyterHub.get("base_url", "/").strip("/")
    write_private(Path(URL_FILE), f"{settings['url']}/{base_url}".rstrip("/"))


def _configure_hub(c: Config, settings: dict[str, Any]) -> None:
    c.JupyterHub.authenticator_class = SandboxAuthenticator
    c.SandboxAuthenticator.password = settings["password"]
    c.Authenticator.allow_all = True
    c.Authenticator.admin_users = {"admin"}
    c.JupyterHub.api_tokens = {settings["admin_token"]: "admin"}

    c.JupyterHub.ip = c.JupyterHub.hub_ip = LOOPBACK
    c.JupyterHub.port = settings["port"]
    c.JupyterHub.hub_port = settings["hub_port"]
    c.ConfigurableHTTPProxy.should_start = False
    c.ConfigurableHTTPProxy.api_url = settings["proxy_api"]
    c.ConfigurableHTTPProxy.auth_token = settings["proxy_token"]

    c.JupyterHub.allow_named_servers = True
    c.JupyterHub.default_url = lambda handler: f"{handler.hub.base_url}labs"
    # As Zero-to-JupyterHub has them.
    c.JupyterHub.cleanup_servers = False
    c.JupyterHub.concurrent_spawn_limit = 64
    c.JupyterHub.tornado_settings = {"slow_spawn_timeout": 0}


def _configure_spawner(c: Config) -> None:
    c.KubeSpawner.namespace = SITE.namespace
    c.KubeSpawner.start_timeout = 300
    c.KubeSpawner.http_timeout = 120
    c.KubeSpawner.storage_pvc_ensure = True
    c.KubeSpawner.storage_capacity = "10Gi"
    c.KubeSpawner.volumes = [{"name": "home", "persistentVolumeClaim": {"claimName": "{pvc_name}"}}]
    c.KubeSpawner.volume_mounts = [{"name": "home", "mountPath": HOME}]
    c.KubeSpawner.profile_list = [
        {
            "slug": "python",
            "display_name": "Python",
            "description": "JupyterLab with this machine's Python.",
        },
        {
            "slug": "pytorch",
            "display_name": "PyTorch",
            "description": "Stands for a CUDA image. In the sandbox it is the same Python.",
            "cuda": True,
            "kubespawner_override": {"image": "jupyter/pytorch-notebook:cuda12-latest"},
        },
        {
            "slug": "minimal",
            "display_name": "Minimal",
            "description": "Stands for an image without CUDA.",
            "cuda": False,
        },
    ]
