"""The real jupyterhub-idle-culler and real JupyterLab, under the values that we recommend."""

from pathlib import Path

import requests
import yaml

from tests.rig.jupyter import run_code
from tests.rig.sandbox import Sandbox
from tests.rig.waiting import DEADLINE_SECONDS, eventually

VALUES = yaml.safe_load((Path(__file__).parents[3] / "helm-values" / "base.yaml").read_text())
CONFIG = """
import sys

command = [sys.executable, "-m", "jupyterhub_idle_culler", "--timeout=20", "--cull-every=2"]
scopes = ["list:users", "read:users:activity", "read:servers", "delete:servers"]
c.JupyterHub.services = [{"name": "culler", "command": command}]
c.JupyterHub.load_roles = [{"name": "culler", "services": ["culler"], "scopes": scopes}]
c.JupyterHub.last_activity_interval = 2
c.KubeSpawner.environment = {"JUPYTERHUB_ACTIVITY_INTERVAL": "2"}
"""
TRAIN = "open('notes', 'w').write('kept'); import threading; threading.Event().wait()"


def test_it_ignores_our_polls_keeps_the_files_and_spares_a_busy_kernel(tmp_path):
    with Sandbox(tmp_path, config=CONFIG, stub=False) as sandbox:
        lab = sandbox.user("ana").create_lab()
        lab.run("advised")
        lab.stop("advised")
        settings = lab.folder_of(lab.workspace()["name"]) / ".jupyter" / "jupyter_server_config.py"
        settings.parent.mkdir(exist_ok=True)
        settings.write_text(VALUES["singleuser"]["extraFiles"]["busy-is-active"]["stringData"])

        # The one with our advice falls silent first, so it would be the first to go.
        for name, gpus in (("advised", 0), ("plain", 1)):
            lab.run(name, gpus=gpus)
            run_code(lab, name, TRAIN, wait=False)
        polled = f"{sandbox.url}/user/ana/plain/labspawner/api/lab-run/status"
        answers = set()

        def is_culled_though_polled():
            headers = {"Authorization": f"token {lab.client.token}"}
            answers.add(requests.get(polled, headers=headers, allow_redirects=False).status_code)
            return lab.notebook("plain")["state"] == "stopped"

        eventually(is_culled_though_polled, deadline=DEADLINE_SECONDS + 30)
        assert 300 in answers

        assert lab.notebook("advised")["state"] == "running"
        assert lab.notebook("plain")["problem"]["message"] == "culler stopped it."
        assert lab.used == {"cpu": 1, "memory": 4096, "vram": 0, "disk": 20480}
        assert [path.read_text() for path in sandbox.directory.glob("volumes/*/notes")] == [
            "kept"
        ] * 2
