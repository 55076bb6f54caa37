"""One job's page: where it runs, what it uses, its tasks, its chain, its runs and its log."""

import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import timedelta
from typing import Any

from labspawner.core.base.durations import duration_in_words
from labspawner.core.base.refusals import Refusal
from labspawner.core.base.resources import CORE, GIB, MIB, Resource
from labspawner.core.base.text import Text, Value, _, all_of
from labspawner.core.model.jobs import LETTERS, Job
from labspawner.core.model.labs import Lab
from labspawner.core.model.measures import Measures, Sample
from labspawner.core.model.wording import explain
from labspawner.history.job_runs import PastRun
from labspawner.hub.web.api.responses.jobs import suggestion_for
from labspawner.hub.web.charts import Chart, Tick, XAxis, column_chart
from labspawner.hub.web.pages.base import LivePage
from labspawner.hub.web.tables import table
from labspawner.operations.workloads.job_changes import signal_after
from labspawner.operations.workloads.jobs import Jobs, SeenJob

_MOST_IN_A_CHAIN = 50
_TICKS = 3


class JobPage(LivePage):
    async def get(self, lab: str, name: str) -> None:
        await self.show_live(name, "job.html")

    async def live(self) -> str:
        lab_name, name = self.path_args
        jobs, lab = self.use(Jobs), self.lab(self.caller, lab_name)
        job, log, unavailable = await jobs.find(lab, name), "", None
        runs: list[PastRun] = []
        samples: list[Sample] = []
        with suppress(Refusal):
            runs, samples = await jobs.runs(lab, job), await jobs.samples(lab, job)
        is_between_rounds = runs and job.is_waiting and job.spec.schedule and not job.tasks
        last_run = runs[0].serial if is_between_rounds else None
        try:
            log = await jobs.log(self.caller, lab_name, name, last_run)
        except Refusal as refusal:
            unavailable = explain(refusal)
        chain = jobs.chain(job)
        (seen,) = await jobs.seen(self.caller, [job])
        return self.fragment(
            "job_live.html",
            lab=lab,
            seen=seen,
            used=_use_in_words(seen.measures) if seen.measures else None,
            suggestion=_suggestion_in_words(job),
            use_charts=list(_charts(samples)),
            chain=await jobs.seen(self.caller, chain[:_MOST_IN_A_CHAIN]),
            runs=[each for each in runs if each.serial != job.serial],
            log=log,
            last_run=last_run,
            is_warned=self._is_warned(seen),
            as_typed=_as_typed,
            unavailable=unavailable,
            **await self._tasks(lab, job),
        )

    def _is_warned(self, seen: SeenJob) -> bool:
        if not (seen.job.launch and seen.started and seen.time_limit):
            return False
        end = seen.started + signal_after(seen.job, seen.time_limit)
        return self.runtime.events.clock() >= end

    async def _tasks(self, lab: Lab, job: Job) -> dict[str, Any]:
        if job.tasks is None:
            return {}
        jobs, positions = self.use(Jobs), range(len(job.tasks.letters))
        view = table(positions, self.query, sorts={}, kind=job.tasks.state_at, kinds=LETTERS)
        tasks = await jobs.tasks(lab, job, view.rows)
        return {"view": view, "tasks": await jobs.seen(self.caller, tasks)}


def _as_typed(command: list[str]) -> str:
    """The form hands what was typed to a shell."""
    return command[2] if command[:-1] == ["sh", "-c"] else shlex.join(command)


def _use_in_words(measures: Measures) -> Value | None:
    parts: list[Value] = []
    if measures.mean_cpu is not None:
        cores = Resource.CPU.in_words(max(10, round(measures.mean_cpu, -1)))
        parts.append(_("{amount} on average", amount=cores))
    peaks = {Resource.MEMORY: measures.peak_memory, Resource.VRAM: measures.peak_vram}
    for resource, peak in peaks.items():
        if peak is not None:
            step = GIB // 4 if peak > GIB else MIB
            parts.append(_("up to {amount}", amount=resource.named(-(-peak // step) * step)))
    if measures.gpu_percent is not None:
        parts.append(_("{percent} percent of the GPU", percent=measures.gpu_percent))
    return all_of(parts) if parts else None


def _suggestion_in_words(job: Job) -> Text | None:
    size = suggestion_for(job)
    parts = [each.named(size[each]) if size[each] else _("no GPU") for each in size]
    return _("Next time, ask for {amounts}.", amounts=all_of(parts)) if parts else None


def _charts(samples: Sequence[Sample]) -> Iterator[tuple[str, Text, Chart]]:
    """A key, a title and a chart for each thing that was measured twice or more."""
    for key, title, unit, per_unit in (
        ("cpu", _("CPU"), _("cores"), CORE),
        ("memory", _("Memory"), "GiB", GIB),
        ("gpu_percent", _("GPU"), "%", 1),
        ("vram", _("VRAM"), "GiB", GIB),
    ):
        known = [each for each in samples if getattr(each, key) is not None]
        if len(known) < 2:
            continue
        names = [duration_in_words(timedelta(seconds=each.seconds)) for each in known]
        marked = sorted({round(step * (len(known) - 1) / _TICKS) for step in range(_TICKS + 1)})
        ticks = [Tick(names[at], 100 * (at + 0.5) / len(known)) for at in marked]
        amounts = [getattr(each, key) / per_unit for each in known]
        if chart := column_chart(unit, XAxis(_("Run time"), names, ticks), [(title, amounts)]):
            yield key, title, chart
