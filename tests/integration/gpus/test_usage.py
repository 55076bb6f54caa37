"""Real use beside what is reserved, from a real Prometheus that scrapes the sandbox's exporter."""

import json
import subprocess
import threading
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
import requests

from labspawner.sandbox.processes import claim_port
from labspawner.sandbox.simulated.gpu_exporter import (
    GPU_LOAD,
    PROMETHEUS_PACKAGES,
    UNREPORTED_LOAD,
    VRAM_USED,
    prometheus_command,
)
from tests.rig.browsing import signed_in
from tests.rig.sandbox import Sandbox, programs
from tests.rig.waiting import eventually


def use_gpu(lab, vram, load, unreported=0):
    annotations = {VRAM_USED: str(vram), GPU_LOAD: str(load), UNREPORTED_LOAD: str(unreported)}
    lab.client.sandbox.kube.patch(
        "pods",
        lab.namespace,
        lab.pod()["metadata"]["name"],
        {"metadata": {"annotations": annotations}},
    )


@pytest.mark.parametrize(
    ("options", "vram"),
    [
        ({"gpus": 2, "vram": 2048}, 2000),
        ({"gpu_model": "GTX 1080 Ti"}, 1000),
        ({"profile": "slice"}, 1000),
        ({"gpu_model": "Tesla T4"}, None),
    ],
    ids=["HAMi", "DCGM", "DCGM under MIG", "a shared card's VRAM is not the pod's"],
)
def test_gpu_use_and_idleness_follow_the_series(large_lab, options, vram):
    def usage():
        return large_lab.notebook("work")["usage"]

    large_lab.run("work", **{"gpus": 1} | options)
    use_gpu(large_lab, 1000, 40)
    eventually(lambda: usage()["gpu_percent"] == 40, usage)
    assert (usage()["vram"], usage()["gpu_idle_since"]) == (vram, None)
    use_gpu(large_lab, 1000, 0)
    eventually(lambda: usage()["gpu_idle_since"], usage)


def test_a_share_that_never_touched_cuda_is_idle_and_one_that_its_card_contradicts_is_not(
    large_lab,
):
    def usage():
        found = large_lab.notebook("work")["usage"]
        return found["vram"], found["gpu_percent"], bool(found["gpu_idle_since"])

    large_lab.run("work", gpus=1, vram=2048, gpu_model="NVIDIA A40")
    eventually(lambda: usage() == (0, 0, True), usage)
    use_gpu(large_lab, 1000, 0, unreported=100)
    eventually(lambda: usage() == (1000, None, False), usage)


def record_days(folder, pods):
    """Gives the sandbox's Prometheus a past. Each pod's load goes by how many hours ago it was."""
    name, now = "hami_container_device_utilization_ratio", int(time.time())
    samples = "".join(
        f'{name}{{namespace="jupyterhub-lab-vision",pod="{pod}"}} {value} {now - minutes * 60}000\n'
        for minutes in range(5 * 24 * 60, 0, -5)
        for pod, load in pods.items()
        if (value := load(minutes / 60)) is not None
    )
    samples += "".join(
        f'hami_host_gpu_utilization_ratio{{device_uuid="GPU-only-0"}} 0 {now - minutes * 60}000\n'
        for minutes in range(5 * 24 * 60, 0, -5)
    )
    home, port = folder / "sandbox" / "control-plane", claim_port()
    home.mkdir(parents=True)
    # An empty Prometheus takes samples of any age, so they must come in its very first scrape.
    (folder / "hami").write_text(samples)
    files = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder))
    threading.Thread(target=files.serve_forever, daemon=True).start()
    query = {"query": f'count_over_time({name}{{job="hami"}}[6d]) > 1000'}

    def is_taken():
        with suppress(requests.RequestException):
            return requests.get(f"http://127.0.0.1:{port}/api/v1/query", query).json()["data"][
                "result"
            ]

    command = prometheus_command(programs(PROMETHEUS_PACKAGES), home, port, files.server_port)
    settings = json.loads((home / "prometheus.yml").read_text())
    del settings["scrape_configs"][1:]
    (home / "prometheus.yml").write_text(json.dumps(settings))
    with subprocess.Popen(command) as prometheus:
        try:
            eventually(is_taken)
        finally:
            prometheus.terminate()
            files.shutdown()


def test_a_gpu_idle_for_days_is_shown_with_its_holder_beside_real_cpu_and_memory(tmp_path):
    record_days(
        tmp_path,
        {
            "jupyter-ben--idle": lambda hours: 90 if hours > 80 else 0,
            "jupyter-ben--gap": lambda hours: None if 5.5 < hours < 7 else 0,
        },
    )
    cluster = """
    nodes: [{name: only, cpu: 8, memory: 32Gi, gpus: {model: NVIDIA A30, vram: 24Gi}}]
    monitoring: {metrics_server: true, prometheus: true}
    """
    with Sandbox(
        tmp_path, config="c.Labs.usage_seconds = 1", cluster=cluster, stub=False
    ) as sandbox:
        lab = sandbox.user("ana").create_lab("vision")
        his = lab.share(sandbox.user("ben"))
        for name in ("idle", "gap"):
            his.run(name, gpus=1, vram="4Gi")
        long_ago = (datetime.now(UTC) - timedelta(days=5)).strftime("%Y-%m-%dT%H:%M:%SZ")
        for pod in lab.pods():
            sandbox.kube.set_status(pod, startTime=long_ago)
            has_used_cuda = {"metadata": {"annotations": {VRAM_USED: "1000"}}}
            sandbox.kube.patch("pods", lab.namespace, pod["metadata"]["name"], has_used_cuda)
        sandbox.restart_hub()

        def all_known():
            return all(None not in each["usage"].values() for each in lab.notebooks())

        eventually(all_known, lab.notebooks)
        assert 30 < his.notebook("idle")["usage"]["memory"] < 4096
        page = signed_in(sandbox, "ana").get(f"{sandbox.url}/hub/labs/vision").text
        rows = {
            name: page.partition(f'data-notebook="{name}" data-user="ben"')[2].partition("</li>")[0]
            for name in ("idle", "gap")
        }
        assert "GPU idle for 3 days" in rows["idle"]
        assert "GPU idle for 5 hours" in rows["gap"]
        assert "unknown" not in page
