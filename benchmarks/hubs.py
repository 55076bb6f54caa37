"""Hubs on one sandbox, which differ only in their spawner."""

from tests.rig.other_hub import WITH_LABS, OtherHub

POD_START_SECONDS = 8
CLUSTER = f"""
nodes:
  - {{name: cpu, count: 4, cpu: 64, memory: 256Gi}}
images:
  slow: {{pull_seconds: {POD_START_SECONDS}}}
"""
START_TIMEOUT = 30
_CONFIG = f"""
c.JupyterHub.concurrent_spawn_limit = 0
c.KubeSpawner.cpu_limit = c.KubeSpawner.cpu_guarantee = 1
c.KubeSpawner.mem_limit = c.KubeSpawner.mem_guarantee = "4G"
c.KubeSpawner.profile_list = [
    {{"display_name": "quick"}},
    {{"display_name": "slow", "kubespawner_override": {{"image": "slow"}}}},
    {{
        "display_name": "huge",
        "kubespawner_override": {{
            "cpu_limit": 100, "cpu_guarantee": 100, "start_timeout": {START_TIMEOUT}
        }},
    }},
]
"""
# One server in the hub's own process answers for every notebook.
_EMPTY_SPAWNER = """
from jupyterhub.spawner import Spawner
from labspawner.sandbox.simulated.stub import serve_stub

class EmptySpawner(Spawner):
    stub = None
    is_started = False

    async def start(self):
        EmptySpawner.stub = self.stub or await serve_stub("127.0.0.1", 0)
        self.is_started = True
        return self.stub.addresses[0]

    async def poll(self):
        return None if self.is_started else 0

    async def stop(self, now=False):
        self.is_started = False

c.JupyterHub.spawner_class = EmptySpawner
"""


class StockHub(OtherHub):
    name = "stock"

    def __init__(self, sandbox, folder):
        (folder / self.name).mkdir()
        super().__init__(sandbox, folder / self.name, self.name)

    def start(self, extra=""):
        super().start(_CONFIG + extra)


class LabsHub(StockHub):
    name = "labs"

    def __init__(self, sandbox, folder):
        super().__init__(sandbox, folder)
        sandbox.apply_manifests("--namespace", self.name)

    def start(self, extra=""):
        super().start(f"{WITH_LABS}\n{extra}")


class EmptyHub(StockHub):
    """What JupyterHub and its proxy cost by themselves, which no spawner can go below."""

    name = "empty"

    def start(self, extra=""):
        super().start(_EMPTY_SPAWNER + extra)
