"""GPU use from the series of HAMi's monitor or of DCGM's exporter."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from math import isfinite

import aiohttp

from labspawner.cluster.client.api import Json
from labspawner.core.base.resources import MIB

# Each with the factor that makes bytes or percent of it. The first that a pod has is used.
HAMI_VRAM = {"hami_vgpu_memory_used_bytes": 1, "vGPU_device_memory_usage_in_bytes": 1}
HAMI_LOAD = {
    "hami_container_device_utilization_ratio": 1,
    "Device_utilization_desc_of_container": 1,
}
DCGM_VRAM = {"DCGM_FI_DEV_FB_USED": MIB}
# MIG slices have only the second.
DCGM_LOAD = {"DCGM_FI_DEV_GPU_UTIL": 1, "DCGM_FI_PROF_GR_ENGINE_ACTIVE": 100}
_FACTORS = HAMI_VRAM | HAMI_LOAD | DCGM_VRAM | DCGM_LOAD

# Unless it honours labels, Prometheus renames the workload's, and `pod` is then the exporter.
_POD_LABELS = (
    ("exported_namespace", "exported_pod"),
    ("podnamespace", "podname"),
    ("namespace", "pod"),
)
# A card at rest can show a fraction of a percent.
BUSY_PERCENT = 1
_STEP = timedelta(minutes=10)
_FARTHEST_BACK = timedelta(days=30)
_SECONDS = 10


class PrometheusError(Exception):
    """A failed query. Its text never has the address, which can hold a password."""


@dataclass
class Series:
    """One metric of one pod, with a value for each of its cards."""

    name: str
    selector: str
    values: dict[str, float] = field(default_factory=dict)


class Prometheus:
    def __init__(self, url: str) -> None:
        self._url = url.rstrip("/")

    async def now(self) -> dict[str, dict[str, Series]]:
        """The present GPU series, by "namespace/pod" and then by metric."""
        found: dict[str, dict[str, Series]] = {}
        for result in await self._ask("query", query=f'{{__name__=~"{"|".join(_FACTORS)}"}}'):
            labels = result["metric"]
            value = float(result["value"][1])
            if (pod := _pod_of(labels)) and isfinite(value):
                name = labels["__name__"]
                matchers = ",".join(f"{key}={json.dumps(text)}" for key, text in pod.items())
                series = Series(name, f"{name}{{{matchers}}}")
                series = found.setdefault("/".join(pod.values()), {}).setdefault(name, series)
                # By card, so that an exporter which is scraped twice is not counted twice.
                series.values[_card_of(labels)] = value * _FACTORS[name]
        return found

    async def busy_within(self, names: Iterable[str], seconds: float) -> set[str]:
        """The pods that used a card at any recent sample, which polling alone would miss."""
        busy = set()
        for name in names:
            query = f"max_over_time({name}[{int(seconds)}s]) * {_FACTORS[name]} >= {BUSY_PERCENT}"
            pods = (_pod_of(result["metric"]) for result in await self._ask("query", query=query))
            busy |= {"/".join(pod.values()) for pod in pods}
        return busy

    async def idle_since(self, load: Series, started: datetime, now: datetime) -> datetime:
        """When the load was last busy, or the record's last gap, since unknown is not idle."""
        step, end = int(_STEP.total_seconds()), int(now.timestamp())
        steps = min(now - started, _FARTHEST_BACK) // _STEP
        query = (
            f"max(max_over_time({load.selector}[{step}s])) * {_FACTORS[load.name]} < {BUSY_PERCENT}"
        )
        results = await self._ask(
            "query_range", query=query, start=end - steps * step, end=end, step=step
        )
        idle = {round(time) for result in results for time, _value in result["values"]}
        back = next(each for each in range(steps + 2) if end - each * step not in idle)
        return now - max(0, back - 1) * _STEP

    async def _ask(self, route: str, **form: str | int) -> list[Json]:
        try:
            async with aiohttp.request(
                "POST",
                f"{self._url}/api/v1/{route}",
                data={key: str(value) for key, value in form.items()},
                timeout=aiohttp.ClientTimeout(_SECONDS),
            ) as response:
                if response.status != 200:
                    raise PrometheusError(f"it answers with status {response.status}")
                results: list[Json] = (await response.json())["data"]["result"]
        except (aiohttp.ClientError, TimeoutError, KeyError, TypeError, ValueError) as error:
            raise PrometheusError(f"no usable answer ({type(error).__name__})") from None
        return results


def _pod_of(labels: Json) -> dict[str, str]:
    keys = next((keys for keys in _POD_LABELS if all(key in labels for key in keys)), ())
    return {key: labels[key] for key in keys}


def _card_of(labels: Json) -> str:
    keys = ("UUID", "GPU_I_ID", "gpu", "device_uuid", "deviceuuid")
    return "/".join(labels.get(key, "") for key in keys)
