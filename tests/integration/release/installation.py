"""A release's own sandbox, whose hub can be upgraded in place to today's code."""

import json
import os
from pathlib import Path

from tests.integration.release.releases import HERE, ROOT, run_python
from tests.rig.sandbox import Sandbox

CONFIG = (HERE / "hub_config.py").read_text()
CLUSTER = """
nodes:
  - {name: gpu, cpu: 64, memory: 256Gi, gpus: {count: 2, model: L4, vram: 24Gi}}
  - {name: old, cpu: 8, memory: 32Gi}
images:
  missing: {missing: true}
"""


class Installation(Sandbox):
    """Python looks for labspawner in `image`, which is empty until the upgrade, then in `tree`.

    The sandbox's own process has found it in `tree` by then, and so never loads today's modules.
    """

    def __init__(self, folder, tree):
        self.tree, self.image = tree, folder / "image"
        self.image.mkdir()
        path = os.pathsep.join([str(self.image), str(tree)])
        super().__init__(folder, config=CONFIG, cluster=CLUSTER, env={"PYTHONPATH": path})

    def apply_manifests_of(self, tree):
        manifests = run_python(tree, "-m", "labspawner.cli", "manifests")
        self.kubectl("apply", "-f", "-", input=manifests)

    def upgrade(self):
        """As docs/operating.md says: the manifests, then the hub's image."""
        self.apply_manifests_of(ROOT)
        (self.image / "labspawner").symlink_to(ROOT / "labspawner")
        (self.directory / "hub" / "jupyterhub_config.py").write_text(CONFIG)
        self.restart_hub()

    def packages_in_use(self):
        """The folders from which the running hub has loaded labspawner's modules."""
        files = json.loads((self.directory / "hub" / f"code-{self.hub_pid}.json").read_text())
        return {_package_of(Path(file).resolve()) for file in files}


def _package_of(file):
    return next(folder for folder in file.parents if folder.name == "labspawner")
