"""Notebooks, and what waits, as JSON."""

from collections.abc import Mapping
from typing import Any

from typing_extensions import TypedDict

from labspawner.core.base.resources import NOTHING, Resource
from labspawner.core.base.text import Language, written
from labspawner.core.model.holdings import DEFAULT_NOTEBOOK
from labspawner.core.model.leases import announced_end
from labspawner.core.model.usage import Usage
from labspawner.hub.web.api.responses.common import AmountsModel, amounts_model, time_or_none
from labspawner.hub.web.api.responses.refusals import ProblemModel, fix_model, problem_model
from labspawner.operations.queue.manager import Standing
from labspawner.operations.servers import NotebookState
from labspawner.operations.workloads.notebook_list import Seen


class StandingModel(TypedDict):
    """What an entry of the waitlist waits for, and its `place` among those who wait for that."""

    place: int | None
    overall_place: int | None
    reason: str
    summary: str
    cause: str
    since: str
    latest_start: str | None


class LiveUsageModel(TypedDict):
    """What a notebook uses now. Each is null while unknown."""

    cpu: float | None
    memory: float | None
    vram: float | None
    gpu_percent: float | None
    gpu_idle_since: str | None


class NotebookModel(TypedDict):
    user: str
    name: str
    state: NotebookState
    url: str
    shared: bool
    orphan: bool
    options: Mapping[str, Any]
    progress: str | None
    reserved: AmountsModel
    usage: LiveUsageModel
    waiting: StandingModel | None
    stops_at: str | None
    problem: ProblemModel | None


def notebook_model(seen: Seen, language: Language) -> NotebookModel:
    notebook = seen.notebook
    problem = problem_model(notebook.problem, language)
    if problem:
        problem["fixes"] = [fix_model(fix, language) for fix in seen.fixes]
    return {
        "user": notebook.user,
        "name": notebook.name or DEFAULT_NOTEBOOK,
        "state": notebook.state,
        "url": notebook.url,
        "shared": notebook.shared,
        "orphan": notebook.is_orphan,
        "options": notebook.options,
        "progress": language.say(notebook.progress) if notebook.progress else None,
        "reserved": amounts_model(seen.workload.demand if seen.workload else NOTHING),
        "usage": _usage_model(seen.usage),
        "waiting": standing_model(seen.standing, language),
        "stops_at": time_or_none(announced_end(seen.workload)) if seen.workload else None,
        "problem": problem,
    }


def standing_model(standing: Standing | None, language: Language) -> StandingModel | None:
    if standing is None:
        return None
    return {
        "place": standing.place,
        "overall_place": standing.overall_place,
        "reason": language.say(standing.reason),
        "summary": language.say(standing.summary),
        "cause": str(standing.cause),
        "since": written(standing.since),
        "latest_start": time_or_none(standing.latest_start),
    }


def _usage_model(usage: Usage) -> LiveUsageModel:
    return {
        "cpu": _used(usage, Resource.CPU),
        "memory": _used(usage, Resource.MEMORY),
        "vram": _used(usage, Resource.VRAM),
        "gpu_percent": usage.gpu_percent,
        "gpu_idle_since": time_or_none(usage.idle_since),
    }


def _used(usage: Usage, resource: Resource) -> float | None:
    amount = usage.of(resource)
    return None if amount is None else resource.public(amount)
