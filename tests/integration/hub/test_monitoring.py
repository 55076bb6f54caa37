"""The hub's series, and the dashboard and alerts that read them, on a real Prometheus."""

import json
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest
import requests
import yaml

from labspawner.sandbox.processes import claim_port
from labspawner.sandbox.simulated.gpu_exporter import PROMETHEUS_PACKAGES
from tests.rig.sandbox import programs
from tests.rig.waiting import eventually

MONITORING = Path(__file__).parents[3] / "monitoring"
TENANT = 'c.Labs.tenants = {"capped": {"limit": {"disk": "11Gi"}}}'


@pytest.fixture
def ask(hub, tmp_path):
    job = {
        "job_name": "hub",
        "metrics_path": "/hub/metrics",
        "bearer_token": hub.admin.token,
        "static_configs": [{"targets": [hub.url.removeprefix("http://")]}],
    }
    every = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    settings = {
        "global": every,
        "scrape_configs": [job],
        "rule_files": [str(MONITORING / "alerts.yaml")],
    }
    (tmp_path / "prometheus.yml").write_text(json.dumps(settings))
    address = f"127.0.0.1:{claim_port()}"

    def ask(query):
        with suppress(requests.RequestException):
            answer = requests.get(f"http://{address}/api/v1/query", {"query": query}).json()
            return [float(each["value"][1]) for each in answer["data"]["result"]]

    command = [programs(PROMETHEUS_PACKAGES) / "prometheus", f"--web.listen-address={address}"]
    with subprocess.Popen(command, cwd=tmp_path) as prometheus:
        yield ask
        prometheus.terminate()


def test_every_panel_and_alert_finds_its_series(hub, ana, ask):
    with hub.configured(TENANT):
        eventually(lambda: ask("labspawner_launches_total == 0 and on() labspawner_tenant_cap"))
        lab = ana.create_lab(resources={"cpu": 4, "memory": "16Gi", "vram": "12Gi", "disk": "11Gi"})
        lab.launch("work", profile="missing").expect(202)
        lab.until_notebook("work", "stopped")
        lab.run("work", cpu=1.5, gpus=1)
        lab.launch("more", cpu=4, workspace={"size": "1Gi"}).refused(409, "lab_full")

        expected = {
            f'labspawner_lab_used{{lab="{lab.name}", resource="cpu"}}': [1.5],
            f'labspawner_lab_cap{{lab="{lab.name}", resource="vram"}}': [12 * 2**30],
            'labspawner_tenant_used{tenant="capped", resource="disk"}': [10 * 2**30],
            'labspawner_refusals_total{code="lab_full"}': [1],
            'labspawner_failures_total{code="bad_image"}': [1],
            "min(labspawner_watch_up)": [1],
            'ALERTS{alertname="LabspawnerTenantDiskIsNearlyFull"}': [1],
        }
        eventually(
            lambda: all(ask(query) == expected[query] for query in expected),
            lambda: list(map(ask, expected)),
        )

        panels = json.loads((MONITORING / "dashboard.json").read_text())["panels"]
        (group,) = yaml.safe_load((MONITORING / "alerts.yaml").read_text())["groups"]
        queries = [target["expr"] for panel in panels for target in panel["targets"]]
        # Without its threshold, since most alerts rightly do not fire.
        queries += [rule["expr"].rsplit(" ", 2)[0] for rule in group["rules"]]
        eventually(
            lambda: all(map(ask, queries)), lambda: [each for each in queries if not ask(each)]
        )
