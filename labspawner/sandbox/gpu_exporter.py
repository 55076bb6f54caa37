"""The series of HAMi's monitor and DCGM's exporter, for a real Prometheus to scrape.

A simulated card does no work. A pod's annotation says what to report for it.
"""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path

from aiohttp import web

from labspawner.cluster.client.api import Json
from labspawner.cluster.client.labelling import annotations_of
from labspawner.cluster.client.quantities import whole
from labspawner.cluster.gpus import hami
from labspawner.cluster.gpus.resources import MIG_PREFIX, vendor_of
from labspawner.cluster.objects.pods import limits_of
from labspawner.core.base.resources import MIB
from labspawner.core.model.cards import Vendor
from labspawner.sandbox.folder import write_private
from labspawner.sandbox.processes import LOOPBACK

VRAM_USED = "sandbox.labspawner.io/vram-used-mib"
GPU_LOAD = "sandbox.labspawner.io/gpu-load-percent"
PROMETHEUS_PACKAGES = ("prometheus",)


async def serve_exporter(pods: Mapping[str, Json]) -> web.BaseRunner:
    async def answer(request: web.BaseRequest) -> web.Response:
        series = _hami if request.path == "/hami" else _dcgm
        running = (pod for pod in pods.values() if pod["status"].get("phase") == "Running")
        return web.Response(text="".join(line for pod in running for line in series(pod)))

    runner = web.ServerRunner(web.Server(answer, access_log=None), shutdown_timeout=0.1)
    await runner.setup()
    await web.TCPSite(runner, LOOPBACK, 0).start()
    return runner


def prometheus_command(
    programs: Path, home: Path, port: int, exporter_port: int
) -> list[str | Path]:
    # A target's own labels, as the Prometheus operator adds them, push the workload's aside.
    target = {
        "targets": [f"{LOOPBACK}:{exporter_port}"],
        "labels": {"namespace": "gpu", "pod": "exporter"},
    }
    jobs = [
        {
            "job_name": job,
            "metrics_path": f"/{job}",
            "honor_labels": job == "hami",
            "static_configs": [target],
        }
        for job in ("hami", "dcgm")
    ]
    write_private(
        home / "prometheus.yml", {"global": {"scrape_interval": "1s"}, "scrape_configs": jobs}
    )
    return [
        programs / "prometheus",
        f"--config.file={home / 'prometheus.yml'}",
        f"--storage.tsdb.path={home / 'prometheus'}",
        f"--web.listen-address={LOOPBACK}:{port}",
    ]


def _hami(pod: Json) -> Iterator[str]:
    entries = annotations_of(pod).get(hami.ALLOCATED, "").replace(";", ":").split(":")
    for card in (entry.partition(",")[0] for entry in entries if entry):
        yield _line(
            "hami_vgpu_memory_used_bytes", pod, _noted(pod, VRAM_USED) * MIB, device_uuid=card
        )
        yield _line(
            "hami_container_device_utilization_ratio", pod, _noted(pod, GPU_LOAD), device_uuid=card
        )


def _dcgm(pod: Json) -> Iterator[str]:
    limits = limits_of(pod["spec"]["containers"][0])
    load = _noted(pod, GPU_LOAD)
    if hami.ALLOCATED in annotations_of(pod):
        return
    for resource in (name for name in limits if vendor_of(name) is Vendor.NVIDIA):
        for card in map(str, range(whole(limits[resource]))):
            yield _line("DCGM_FI_DEV_FB_USED", pod, _noted(pod, VRAM_USED), gpu=card)
            if resource.startswith(MIG_PREFIX):
                yield _line("DCGM_FI_PROF_GR_ENGINE_ACTIVE", pod, load / 100, gpu=card)
            else:
                yield _line("DCGM_FI_DEV_GPU_UTIL", pod, load, gpu=card)


def _noted(pod: Json, annotation: str) -> int:
    text = annotations_of(pod).get(annotation, "")
    return int(text) if text.isdecimal() else 0


def _line(name: str, pod: Json, value: float, **labels: str) -> str:
    labels |= {"namespace": pod["metadata"]["namespace"], "pod": pod["metadata"]["name"]}
    return f"{name}{{{','.join(f'{key}={json.dumps(labels[key])}' for key in labels)}}} {value}\n"
