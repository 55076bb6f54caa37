"""An operator's hub configuration, which stays the same while the hub's code is upgraded.

It is the hub's whole configuration and uses only the public surface, so that today's sandbox
need not understand a released one. `sandbox` is what a released sandbox tells its hub.
"""

import json
import os
import sys
from pathlib import Path

import labspawner

c = get_config()  # noqa: F821
sandbox = json.loads(os.environ["LABSPAWNER_SANDBOX"])
Path("url").write_text(sandbox["url"])


class CampusSpawner(labspawner.LabSpawner):
    def get_env(self):
        return {**super().get_env(), "SITE": "campus"}


c.JupyterHub.ip = c.JupyterHub.hub_ip = "127.0.0.1"
c.JupyterHub.port = sandbox["port"]
c.JupyterHub.hub_port = sandbox["hub_port"]
c.ConfigurableHTTPProxy.should_start = False
c.ConfigurableHTTPProxy.api_url = sandbox["proxy_api"]
c.ConfigurableHTTPProxy.auth_token = sandbox["proxy_token"]

c.JupyterHub.authenticator_class = "dummy"
c.DummyAuthenticator.password = sandbox["password"]
c.Authenticator.allow_all = True
c.Authenticator.admin_users = {"admin"}
c.JupyterHub.api_tokens = {sandbox["admin_token"]: "admin"}

c.JupyterHub.spawner_class = CampusSpawner
c.JupyterHub.allow_named_servers = True
c.JupyterHub.cleanup_servers = False
c.JupyterHub.tornado_settings = {"slow_spawn_timeout": 0}
c.KubeSpawner.namespace = "jupyterhub"
c.KubeSpawner.start_timeout = 300
c.KubeSpawner.storage_pvc_ensure = True
c.KubeSpawner.storage_capacity = "10Gi"
c.KubeSpawner.volumes = [{"name": "home", "persistentVolumeClaim": {"claimName": "{pvc_name}"}}]
c.KubeSpawner.volume_mounts = [{"name": "home", "mountPath": "/home/jovyan"}]
c.KubeSpawner.profile_list = [
    {"slug": name, "display_name": name, "kubespawner_override": {"image": name}}
    for name in ("python", "pytorch", "missing")
]

labspawner.setup(c)
c.Labs.storage_classes = ["standard", "shared"]
c.Labs.shared_storage_classes = ["shared"]
c.Labs.tenants = {"campus": {"limit": {"disk": "2000Gi"}, "labs_per_person": 20}}
c.Labs.launch_defaults = {"cpu": 1, "memory": "1Gi", "workspace": "2Gi"}
c.Labs.partitions = {"usual": {"gpus": 2}, "long": {"hours": 168, "priority": 10}}
c.Labs.configurations = {"cache": {"environment": {"HF_HOME": "/cache"}}}

# The evidence of which code this hub runs.
modules = [module for name, module in sys.modules.items() if name.split(".")[0] == "labspawner"]
files = [module.__file__ for module in modules if getattr(module, "__file__", None)]
Path(f"code-{os.getpid()}.json").write_text(json.dumps(files))
