"""Two hubs on one sandbox, which differ only in `labspawner.setup(c)`."""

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
