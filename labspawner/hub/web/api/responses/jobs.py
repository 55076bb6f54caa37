"""Jobs, their tasks and their runs as JSON."""

from collections.abc import Mapping
from typing import Any, Literal, NotRequired, cast

from typing_extensions import TypedDict

from labspawner.core.admission.fixes.on_other_terms import run_as_spare
from labspawner.core.base.refusals import OUT_OF_MEMORY
from labspawner.core.base.resources import CORE, Resource
from labspawner.core.base.text import Language, written
from labspawner.core.model.jobs import Job, JobState
from labspawner.core.model.measures import Measures, suggested_size
from labspawner.history.job_runs import PastRun
from labspawner.hub.web.api.responses.common import time_or_none
from labspawner.hub.web.api.responses.refusals import OfferModel, ProblemModel, problem_model
from labspawner.hub.web.api.responses.workloads import StandingModel, standing_model
from labspawner.operations.workloads.jobs import SeenJob

JobHoursModel = TypedDict("JobHoursModel", {"from": str, "to": str, "timezone": str})


class JobSpecModel(TypedDict):
    """The keys of `JobSpec.to_json`, but for `slurm`, which has a whole script."""

    command: NotRequired[list[str]]
    notebook: NotRequired[str]
    parameters: NotRequired[dict[str, Any]]
    title: NotRequired[str]
    workspace_of: NotRequired[str]
    working_folder: NotRequired[str]
    array: NotRequired[str]
    after: NotRequired[str | list[str]]
    after_end: NotRequired[list[str]]
    after_failure: NotRequired[list[str]]
    not_before: NotRequired[str]
    hours: NotRequired[JobHoursModel]
    schedule: NotRequired[str]
    timezone: NotRequired[str]
    minutes: NotRequired[float]
    signal: Literal["SIGUSR1", "SIGUSR2", "SIGINT", "SIGTERM", "SIGHUP"]
    grace_seconds: int
    requeue: bool
    spare: bool


class JobAmountsModel(TypedDict):
    """CPU in cores, and the others in MiB. Each is null while unknown."""

    cpu: float | None
    memory: float | None
    gpus: int | None
    vram: float | None


class JobUseModel(TypedDict):
    """What a run has used: `cpu` on average, and `memory` and `vram` at most."""

    cpu: float | None
    cpu_seconds: float | None
    memory: float | None
    vram: float | None
    gpu_percent: float | None


class TaskCountsModel(TypedDict):
    waiting: int
    starting: int
    running: int
    succeeded: int
    failed: int
    cancelled: int


class ArrayPartsModel(TypedDict):
    tasks: NotRequired[TaskCountsModel]
    task: NotRequired[int]


class JobModel(JobSpecModel, ArrayPartsModel):
    """A job, an array with its `tasks`, or an array's `task`, which is an index.

    `time_limit` is in minutes, and `suggested` has the options that would have suited it better.
    `making_room` is what to show while spare jobs give way to it. `must_end` is set by a booking.
    """

    name: str
    number: int
    user: str
    state: JobState
    options: Mapping[str, Any]
    submitted: str
    due: str | None
    started: str | None
    ended: str | None
    time_limit: float | None
    node: str | None
    reserved: JobAmountsModel
    used: JobUseModel
    suggested: dict[str, Any]
    requeues: int
    waiting: StandingModel | None
    making_room: str | None
    must_end: str | None
    offers: list[OfferModel]
    exit_code: int | None
    problem: ProblemModel | None


class TasksModel(TypedDict):
    """Some of an array's tasks, of `total` that match. `waiting` has the indices of all that do."""

    items: list[JobModel]
    total: int
    waiting: str


class PastRunModel(TypedDict):
    """A run that has ended. `run` names it to the route for logs."""

    run: int
    state: JobState
    started: str | None
    ended: str
    node: str | None
    used: JobUseModel
    exit_code: int | None
    problem: ProblemModel | None


def job_model(seen: SeenJob, language: Language) -> JobModel:
    job, outcome, amounts = seen.job, seen.job.outcome, seen.amounts
    spec = job.spec.to_json()
    spec.pop("slurm", None)
    return {
        "name": job.name,
        "number": job.own_number,
        "user": job.user,
        "state": seen.state,
        **cast(JobSpecModel, spec),
        **_array_parts(seen),
        "options": job.options,
        "submitted": written(job.since),
        "due": time_or_none(job.due),
        "started": time_or_none(seen.started),
        "ended": time_or_none(seen.ended),
        "time_limit": seen.time_limit.total_seconds() / 60 if seen.time_limit else None,
        "node": seen.measures.node if seen.measures else None,
        "reserved": {
            "cpu": _public(Resource.CPU, amounts.cpu),
            "memory": _public(Resource.MEMORY, amounts.memory),
            "gpus": amounts.gpus,
            "vram": _public(Resource.VRAM, amounts.vram),
        },
        "used": _use_model(seen.measures),
        "suggested": _as_options(suggestion_for(job)),
        "requeues": job.requeues,
        "waiting": standing_model(seen.standing, language),
        "making_room": language.say(seen.making_room) if seen.making_room else None,
        "must_end": time_or_none(seen.must_end),
        "offers": _offers(seen, language),
        "exit_code": outcome.exit_code if outcome else None,
        "problem": problem_model(outcome.problem, language) if outcome else None,
    }


def _offers(seen: SeenJob, language: Language) -> list[OfferModel]:
    if not seen.could_be_spare:
        return []
    return [{"kind": "spare", "label": language.say(run_as_spare(seen.amounts.gpus or 0))}]


def _array_parts(seen: SeenJob) -> ArrayPartsModel:
    if seen.task_counts:
        counts = {state.value: count for state, count in seen.task_counts.items()}
        return {"tasks": cast(TaskCountsModel, counts)}
    return {"task": seen.job.task.index} if seen.job.task else {}


def past_run_model(run: PastRun, language: Language) -> PastRunModel:
    outcome, measures = run.outcome, run.outcome.measures
    return {
        "run": run.serial,
        "state": outcome.state,
        "started": time_or_none(measures.started if measures else None),
        "ended": written(outcome.time),
        "node": measures.node if measures else None,
        "used": _use_model(measures),
        "exit_code": outcome.exit_code,
        "problem": problem_model(outcome.problem, language),
    }


def suggestion_for(job: Job) -> dict[Resource, int]:
    """Empty for a run that broke off for another reason, which shows little of what it needs."""
    if (outcome := job.outcome) is None or outcome.measures is None:
        return {}
    code = outcome.problem.code if outcome.problem else None
    if code not in (None, OUT_OF_MEMORY, "time_limit") or outcome.state is JobState.CANCELLED:
        return {}
    # sbatch asks for whole cores.
    cpu_step = CORE if job.spec.slurm else CORE // 2
    return suggested_size(outcome.measures, cpu_step, ran_out_of_memory=code == OUT_OF_MEMORY)


def _as_options(size: Mapping[Resource, int]) -> dict[str, Any]:
    options: dict[str, Any] = {each.value: each.compact(size[each]) for each in size if size[each]}
    return options | ({"gpus": 0} if size.get(Resource.VRAM) == 0 else {})


def _use_model(measures: Measures | None) -> JobUseModel:
    used = measures or Measures(0, 0)
    return {
        "cpu": _public(Resource.CPU, used.mean_cpu),
        "cpu_seconds": used.cpu_seconds,
        "memory": _public(Resource.MEMORY, used.peak_memory),
        "vram": _public(Resource.VRAM, used.peak_vram),
        "gpu_percent": used.gpu_percent,
    }


def _public(resource: Resource, amount: int | None) -> float | None:
    return None if amount is None else resource.public(amount)
