import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.rig.sandbox import Sandbox

EXAMPLES = os.environ.get("LABSPAWNER_FUZZ_EXAMPLES", "10")
# No notebook or job ever starts, so no generated command is run. A pod that serves files does.
CONFIG = """
def hang(spawner, pod):
    pod.spec.containers[0].image = "hung"
    return pod

c.KubeSpawner.profile_list = []
c.KubeSpawner.modify_pod_hook = hang
c.Labs.booking_hours = 1000
"""
CLUSTER = "images: {hung: {hangs: true}}"


@pytest.mark.long
def test_no_generated_request_gets_a_500_or_hangs(tmp_path):
    with Sandbox(tmp_path, config=CONFIG, cluster=CLUSTER) as sandbox:
        ana = sandbox.user("ana")
        lab = ana.create_lab("vision", size="XL")
        lab.create_volume("work").expect(201)
        lab.launch("work").expect(202)
        lab.submit("work", "pass").expect(202)
        booking = ana.post(f"{lab.path}/bookings", {"gpu_model": "A100", "hours": 1}).expect(201)
        (tmp_path / "schemathesis.toml").write_text(
            '[parameters]\n"path.lab" = "vision"\n"path.name" = "work"\n"path.node" = "rtx-1"\n'
            f'"path.id" = "{booking.body["id"]}"\n'
        )
        for_admins = "lab-admin|suspension|boost|restore"
        for person, routes in ((ana, "exclude"), (sandbox.admin, "include")):
            done = subprocess.run(
                [
                    Path(sys.executable).with_name("schemathesis"),
                    "run",
                    Path(__file__).parents[3] / "docs" / "openapi.yaml",
                    f"--url={sandbox.url}/hub/api",
                    f"--header=Authorization: token {person.token}",
                    f"--{routes}-path-regex={for_admins}",
                    "--checks=not_a_server_error,response_schema_conformance",
                    "--phases=coverage,fuzzing",
                    f"--max-examples={EXAMPLES}",
                    "--seed=1",
                    "--generation-database=none",
                    "--suppress-health-check=all",
                    "--request-timeout=60",
                    "--continue-on-failure",
                ],
                cwd=tmp_path,
                capture_output=True,
                text=True,
            )
            print(done.stdout)
            assert done.returncode == 0, done.stderr
        assert "Uncaught exception" not in sandbox.hub_log
