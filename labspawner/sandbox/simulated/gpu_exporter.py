"""The series of HAMi's monitor and DCGM's exporter, for a real Prometheus to scrape.

A simulated card does no work. A pod's annotation says what to report for it.
"""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from aiohttp import web

from labspawner.cluster.client.api import Json
from labspawner.cluster.client.labelling import annotations_of
from labspawner.cluster.client.quantities import whole
from labspawner.cluster.gpus.resources import MIG_PREFIX, vendor_of
from labspawner.cluster.objects.pods import limits_of
from labspawner.core.base.resources import MIB
from labspawner.core.model.cards import Vendor
from labspawner.sandbox.folder import write_private
from labspawner.sandbox.hami.scheduler import ALLOCATED, decode
from labspawner.sandbox.processes import LOOPBACK

VRAM_USED = "sandbox.labspawner.io/vram-used-mib"
GPU_LOAD = "sandbox.labspawner.io/gpu-load-percent"
UNREPORTED_LOAD = "sandbox.labspawner.io/unreported-load-percent"
"""Load that HAMi's monitor sees on the card, and fails to put down to the container."""
PROMETHEUS_PACKAGES = ("prometheus",)


async def serve_exporter(pods: Mapping[str, Json]) -> web.BaseRunner:
    async def answer(request: web.BaseRequest) -> web.Response:
        running = [pod for pod in pods.values() if pod["status"].get("phase") == "Running"]
        if request.path == "/hami":
            return web.Response(text="".join(_hami(running)))
        return web.Response(text="".join(line for pod in running for line in _dcgm(pod)))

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


def _hami(pods: Iterable[Json]) -> Iterator[str]:
    """Each card in use has a series. A container has some only once it has touched CUDA."""
    loads = Counter[str]()
    for pod in pods:
        annotations, load = annotations_of(pod), _noted(pod, GPU_LOAD)
        shares = decode(annotations.get(ALLOCATED, ""))
        for card in (share.card for of_container in shares for share in of_container):
            loads[card] += load + _noted(pod, UNREPORTED_LOAD)
            if annotations.keys() & {VRAM_USED, GPU_LOAD}:
                used = _noted(pod, VRAM_USED) * MIB
                yield _line("hami_vgpu_memory_used_bytes", pod, used, device_uuid=card)
                yield _line("hami_container_device_utilization_ratio", pod, load, device_uuid=card)
    for card, load in loads.items():
        yield f'hami_host_gpu_utilization_ratio{{device_uuid="{card}"}} {min(load, 100)}\n'


def _dcgm(pod: Json) -> Iterator[str]:
    limits = limits_of(pod["spec"]["containers"][0])
    load = _noted(pod, GPU_LOAD)
    if ALLOCATED in annotations_of(pod):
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
