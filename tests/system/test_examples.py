"""Each file in jupyterhub_config/, on a cluster with no GPUs or with them."""

from pathlib import Path

from tests.rig.browsing import signed_in
from tests.rig.sandbox import Sandbox

EXAMPLES = Path(__file__).parents[2] / "jupyterhub_config"


def test_minimal_on_a_cluster_with_no_gpus(tmp_path):
    cluster = "nodes: [{name: small, cpu: 8, memory: 32Gi}]"
    with Sandbox(
        tmp_path, config=(EXAMPLES / "minimal.py").read_text(), cluster=cluster
    ) as sandbox:
        lab = sandbox.user("ana").create_lab()
        assert lab.read()["budget"]["vram"] == 0
        lab.run("work")
        assert "This cluster has no GPUs." in lab.launch("more", gpus=1).expect(409).message
        session = signed_in(sandbox, "ana")
        for page in ("labs", "spawn"):
            assert "VRAM" not in session.get(f"{sandbox.url}/hub/{page}").text
