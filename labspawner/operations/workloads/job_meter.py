"""What running jobs use over time, from the cluster's metrics and from their own reports."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from statistics import fmean

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.client.labelling import read_time
from labspawner.cluster.metrics.usage import UsageMonitor
from labspawner.cluster.objects.pods import read_workload
from labspawner.cluster.pods.diagnosis.status import latest_exit, main_status
from labspawner.core.base.refusals import Kind
from labspawner.core.base.resources import CORE
from labspawner.core.model.events import Clock
from labspawner.core.model.jobs import Job
from labspawner.core.model.measures import Measures, Sample
from labspawner.operations.workloads.amounts import workload_amounts

_MOST_SAMPLES = 120


@dataclass
class _Readings:
    """One run's. When there are too many, every other one goes, and fewer are taken."""

    samples: list[Sample] = field(default_factory=list)
    gap: int = 1
    peak_memory: int | None = None
    peak_vram: int | None = None
    cpu_seconds: float | None = None

    def add(self, sample: Sample) -> None:
        self.peak_memory = _highest(self.peak_memory, sample.memory)
        self.peak_vram = _highest(self.peak_vram, sample.vram)
        if self.samples and sample.seconds < self.samples[-1].seconds + self.gap:
            return
        self.samples.append(sample)
        if len(self.samples) > _MOST_SAMPLES:
            self.samples = self.samples[::2]
            self.gap = (sample.seconds - self.samples[0].seconds) // len(self.samples)


class JobMeter:
    """It keeps them in memory, so after a restart of the hub a run's chart begins anew."""

    def __init__(self, cache: ClusterCache, usage: UsageMonitor, clock: Clock) -> None:
        self._cache = cache
        self._usage = usage
        self._clock = clock
        self._by_launch: dict[str, _Readings] = {}
        usage.listeners.append(self._take_samples)

    def hear(self, job: Job, peak_memory: int, cpu_seconds: float | None) -> None:
        """Note what a job's supervisor has measured, which no metrics are needed for."""
        readings = self._by_launch.setdefault(job.launch or "", _Readings())
        readings.peak_memory = _highest(readings.peak_memory, peak_memory)
        readings.cpu_seconds = cpu_seconds

    def samples(self, job: Job) -> list[Sample]:
        return list(self._by_launch.get(job.launch or "", _Readings()).samples)

    def forget(self, job: Job) -> None:
        self._by_launch.pop(job.launch or "", None)

    def measures(self, job: Job) -> Measures | None:
        """Those of its present run so far. None if that has no pod."""
        cache = self._cache
        pod = cache.workloads.pod_of(job)
        if pod is None or job.outcome:
            return None
        workload = cache.ledger.workload(pod["metadata"]["uid"]) or read_workload(pod, cache.gpus)
        exited = latest_exit(main_status(pod))
        demand, started = workload.demand, workload.started or read_time(exited.get("startedAt"))
        reserved = Measures(
            demand.cpu,
            demand.memory,
            workload.gpus,
            demand.vram,
            workload_amounts(cache.ledger.fleet, workload).model,
            pod["spec"].get("nodeName"),
            started,
        )
        readings = self._by_launch.get(job.launch or "")
        until = read_time(exited.get("finishedAt")) or self._clock()
        return _with_use(reserved, readings, until) if readings else reserved

    def _take_samples(self) -> None:
        now, ledger = self._clock(), self._cache.ledger
        for each in ledger.all_workloads:
            is_running = each.kind is Kind.JOB and each.pod_key in self._cache.pods
            if is_running and each.started and not each.is_leaving:
                used, seconds = self._usage.of(each), int((now - each.started).total_seconds())
                sample = Sample(seconds, used.cpu, used.memory, used.vram, used.gpu_percent)
                if any(reading is not None for reading in sample[1:]):
                    self._by_launch.setdefault(each.launch, _Readings()).add(sample)


def _with_use(reserved: Measures, readings: _Readings, until: datetime) -> Measures:
    # Kubernetes' times are whole seconds.
    seconds = max(1, (until - (reserved.started or until)).total_seconds())
    cpu_seconds, mean_cpu = readings.cpu_seconds, _mean([each.cpu for each in readings.samples])
    if cpu_seconds is not None:
        # The supervisor misses processes that nobody waited for, and the samples miss short ones.
        mean_cpu = max(mean_cpu or 0, round(CORE * cpu_seconds / seconds))
    elif mean_cpu is not None:
        cpu_seconds = mean_cpu / CORE * seconds
    return replace(
        reserved,
        cpu_seconds=None if cpu_seconds is None else round(cpu_seconds, 2),
        mean_cpu=mean_cpu,
        peak_memory=readings.peak_memory,
        peak_vram=readings.peak_vram,
        gpu_percent=_mean([each.gpu_percent for each in readings.samples]),
    )


def _highest(one: int | None, other: int | None) -> int | None:
    return max((each for each in (one, other) if each is not None), default=None)


def _mean(readings: list[int | None]) -> int | None:
    known = [each for each in readings if each is not None]
    return round(fmean(known)) if known else None
