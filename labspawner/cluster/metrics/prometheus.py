"""GPU use from the series of HAMi's monitor or of DCGM's exporter."""

import asyncio
import json
import ssl
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from math import isfinite
from pathlib import Path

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
HAMI_CARD_LOAD = {"hami_host_gpu_utilization_ratio": 1, "HostCoreUtilization": 1}
_CARD_LOAD = HAMI_CARD_LOAD | {"DCGM_FI_DEV_GPU_UTIL": 1}
_LOADS = HAMI_LOAD | DCGM_LOAD | _CARD_LOAD
_FACTORS = HAMI_VRAM | DCGM_VRAM | _LOADS

# Unless it honours labels, Prometheus renames the workload's, and `pod` is then the exporter.
_POD_LABELS = (
    ("exported_namespace", "exported_pod"),
    ("podnamespace", "podname"),
    ("namespace", "pod"),
)
_CARD_LABELS = ("UUID", "device_uuid", "deviceuuid", "gpu")
# A card at rest can show a fraction of a percent.
BUSY_PERCENT = 1
_STEP = timedelta(minutes=10)
_FARTHEST_BACK = timedelta(days=30)
_SECONDS = 10
_HINTS = dict.fromkeys((401, 403), "; see Labs.prometheus_token_file and Labs.prometheus_headers")


class PrometheusError(Exception):
    """A failed query. Its text never has the address, which can hold a password."""


@dataclass
class Series:
    """One metric of one pod or one card, with a value for each card."""

    name: str
    selector: str
    values: dict[str, float] = field(default_factory=dict)
    peaks: dict[str, float] = field(default_factory=dict)
    """For a load, the highest of its recent samples, which polling alone would miss."""

    @property
    def peak(self) -> float:
        return max(self.peaks.values(), default=0)


@dataclass
class Readings:
    pods: dict[str, dict[str, Series]] = field(default_factory=dict)
    """By "namespace/pod", and then by metric."""
    cards: dict[str, Series] = field(default_factory=dict)
    """The load of each whole card, by its uuid."""

    def add(self, name: str, labels: Json, value: float, peak: float) -> None:
        card, holders = _card_of(labels), []
        if name not in HAMI_CARD_LOAD and (pod := _pod_of(labels)):
            of_pod = self.pods.setdefault("/".join(pod.values()), {})
            holders.append(of_pod.setdefault(name, Series(name, _selector(name, pod))))
        if name in _CARD_LOAD and (key := next(filter(labels.get, _CARD_LABELS), None)):
            holders.append(
                self.cards.setdefault(card, Series(name, _selector(name, {key: labels[key]})))
            )
        # By card, so that an exporter which is scraped twice is not counted twice.
        for series in holders:
            series.values[card] = value
            series.peaks[card] = max(peak, series.peaks.get(card, 0))


class Prometheus:
    def __init__(
        self,
        url: str,
        token_file: str = "",
        ca_file: str = "",
        headers: Mapping[str, str] | None = None,
    ) -> None:
        self._url = url.rstrip("/")
        self._token_file = token_file
        self._headers = dict(headers or {})
        self._ssl: ssl.SSLContext | bool = (
            ssl.create_default_context(cafile=ca_file) if ca_file else True
        )

    async def now(self, recent_seconds: float) -> Readings:
        """The present GPU series. Each metric is asked for by name, as some services insist."""
        readings = Readings()
        for name, factor in _FACTORS.items():
            results, peaks = await self._ask("query", query=name), {}
            if results and name in _LOADS:
                recent = f"max_over_time({name}[{int(recent_seconds)}s])"
                peaks = {
                    _identity(each): _value(each) for each in await self._ask("query", query=recent)
                }
            for result in results:
                if isfinite(value := _value(result)):
                    peak = max(value, peaks.get(_identity(result), 0))
                    readings.add(name, result["metric"], value * factor, peak * factor)
        return readings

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
        headers = await self._with_token(self._headers)
        try:
            async with (
                aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(_SECONDS)) as session,
                session.post(
                    f"{self._url}/api/v1/{route}",
                    data={key: str(value) for key, value in form.items()},
                    headers=headers,
                    ssl=self._ssl,
                ) as response,
            ):
                if response.status != 200:
                    hint = _HINTS.get(response.status, "")
                    raise PrometheusError(f"it answers with status {response.status}{hint}")
                results: list[Json] = (await response.json())["data"]["result"]
        except aiohttp.ClientConnectorCertificateError:
            raise PrometheusError(
                "its certificate is not trusted; see Labs.prometheus_ca_file"
            ) from None
        except (aiohttp.ClientError, TimeoutError, KeyError, TypeError, ValueError) as error:
            raise PrometheusError(f"no usable answer ({type(error).__name__})") from None
        return results

    async def _with_token(self, headers: Mapping[str, str]) -> Mapping[str, str]:
        """Read each time, since Kubernetes renews a service account's."""
        if not self._token_file:
            return headers
        try:
            token = await asyncio.to_thread(Path(self._token_file).read_text)
        except (OSError, ValueError) as error:
            cause = type(error).__name__
            raise PrometheusError(f"Labs.prometheus_token_file cannot be read ({cause})") from None
        return {**headers, "Authorization": f"Bearer {token.strip()}"}


def first(series: Mapping[str, Series], names: Iterable[str]) -> Series | None:
    return next((series[name] for name in names if name in series), None)


def _value(result: Json) -> float:
    return float(result["value"][1])


def _identity(result: Json) -> frozenset[tuple[str, str]]:
    """A series' labels. A function's result has lost its name."""
    return frozenset(each for each in result["metric"].items() if each[0] != "__name__")


def _selector(name: str, labels: Mapping[str, str]) -> str:
    return f"{name}{{{','.join(f'{key}={json.dumps(text)}' for key, text in labels.items())}}}"


def _pod_of(labels: Json) -> dict[str, str]:
    keys = next((keys for keys in _POD_LABELS if all(key in labels for key in keys)), ())
    return {key: labels[key] for key in keys}


def _card_of(labels: Json) -> str:
    """A card's uuid, or else its number, with a MIG slice's own after it."""
    card = next(filter(None, map(labels.get, _CARD_LABELS)), "")
    return "/".join(filter(None, (card, labels.get("GPU_I_ID"))))
