"""A job: what was asked for, and its state."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from posixpath import join, normpath, split, splitext
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from labspawner.core.base.amounts import BadInput
from labspawner.core.base.fields import Fields, Name, ShortText
from labspawner.core.base.paths import HOME
from labspawner.core.base.refusals import Kind, Problem
from labspawner.core.base.text import _, quoted
from labspawner.core.model.holdings import DEFAULT_NOTEBOOK
from labspawner.core.model.hours import Hours
from labspawner.core.model.policy import Partition
from labspawner.core.model.request import Key

YIELDING_KEYS = {"working_folder"}
"""A job's keys that a site may have among its own options, which then come first."""
_LONGEST_COMMAND = 16_000
_YEAR_MINUTES = 366 * 24 * 60


class JobState(StrEnum):
    WAITING = "waiting"
    STARTING = "starting"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"


def _runnable(words: list[str]) -> list[str]:
    whole = "".join(words)
    if (
        not (words and words[0])
        or len(whole) > _LONGEST_COMMAND
        or "\0" in whole
        or whole.encode(errors="ignore").decode() != whole
    ):
        raise BadInput(
            _(
                "It must be a program and its arguments, of at most {most} characters.",
                most=_LONGEST_COMMAND,
            )
        )
    return words


def _moment(given: str) -> str:
    try:
        time = datetime.fromisoformat(given)
        return (time if time.tzinfo else time.replace(tzinfo=UTC)).astimezone(UTC).isoformat()
    except (OverflowError, ValueError):
        raise BadInput(
            _("{given} is not a time. Write 2030-01-31T22:00Z.", given=quoted(given))
        ) from None


class JobSpec(Fields):
    """The keys of a job's body that are not launch options."""

    command: Annotated[list[str], Field(max_length=1000), AfterValidator(_runnable)] | None = None
    notebook: ShortText | None = None
    workspace_of: ShortText | None = None
    working_folder: ShortText | None = None
    after: Name | None = None
    not_before: Annotated[ShortText, AfterValidator(_moment)] | None = None
    hours: Hours | None = None
    minutes: Annotated[float, Field(ge=0.01, le=_YEAR_MINUTES, allow_inf_nan=False)] | None = None
    signal: Literal["SIGUSR1", "SIGUSR2", "SIGINT", "SIGTERM", "SIGHUP"] = "SIGUSR1"
    grace_seconds: Annotated[int, Field(ge=0, le=600)] = 60
    requeue: bool = False

    @model_validator(mode="after")
    def _has_one_thing_to_run(self) -> Self:
        if (self.command is None) == (self.notebook is None):
            raise BadInput(_("Give a command or a notebook file, and not both."))
        return self

    @property
    def home(self) -> str | None:
        return "" if self.workspace_of == DEFAULT_NOTEBOOK else self.workspace_of

    def to_json(self) -> dict[str, Any]:
        return self.model_dump(exclude_none=True, by_alias=True)

    def time_limit(self, partition: Partition) -> timedelta | None:
        own = timedelta(minutes=self.minutes or 0)
        return min(filter(None, (own, partition.time_limit)), default=None)

    def command_line(self, name: str) -> list[str]:
        """The command to run. A notebook file's results go into a copy beside it."""
        if self.command:
            return self.command
        path = normpath(join(HOME, self.notebook or ""))
        output = f"--output={splitext(split(path)[1])[0]}.{name}.ipynb"
        # Relative to the home, which is the working folder. "./" keeps it from reading as a flag.
        if self.working_folder:
            path = join(".", self.notebook or "")
        elif path.startswith(f"{HOME}/"):
            path = "." + path.removeprefix(HOME)
        return ["jupyter", "nbconvert", "--to=notebook", "--execute", output, path]


@dataclass(frozen=True)
class Outcome:
    state: JobState
    time: datetime
    exit_code: int | None = None
    problem: Problem | None = None


@dataclass(frozen=True)
class FalseStarts:
    """How often in a row the cluster did not start a job, why last, and until when it pauses."""

    count: int
    problem: Problem
    until: datetime
    gpu_rejections: int = 0
    """How many of them were because a node could not hand over the GPU."""


@dataclass(frozen=True)
class Job:
    """A job. Each wait and each run is a Kubernetes Job, and the highest `serial` is current."""

    id: str
    lab: str
    namespace: str
    name: str
    user: str
    spec: JobSpec
    options: Mapping[str, Any]
    since: datetime
    groups: frozenset[str] = frozenset()
    serial: int = 1
    requeues: int = 0
    launch: str | None = None
    """The id of its run's launch, or None while it waits."""
    outcome: Outcome | None = None
    is_drained: bool = False
    """Whether this run is being ended for maintenance."""
    has_succeeded: bool | None = None
    """The result in the Job's own status, which outlives the pod. None until it has ended."""
    is_suspended: bool = False
    """Whether its Job is. If that is a run with no outcome, a queue such as Kueue holds it."""
    false_starts: FalseStarts | None = None
    may_open_files: bool = True
    """Whether the token that submitted it could open its user's files."""
    started: datetime | None = field(default=None, compare=False)
    """When this run began, as its Job's status has it."""

    @property
    def key(self) -> Key:
        return Kind.JOB, self.lab, self.name

    @property
    def object_name(self) -> str:
        return f"{self.name}-{self.serial}"

    @property
    def is_waiting(self) -> bool:
        return self.launch is None and self.outcome is None


@dataclass(frozen=True)
class SortedJobs:
    """A lab's jobs in the orders in which they are listed."""

    latest_first: Sequence[Job]
    running: Sequence[Job]
    """With those that are starting, the latest first."""
    waiting: Sequence[Job]
    """In the waitlist or in a queue such as Kueue, the earliest first."""
    ended: Sequence[Job]
    """The latest first."""

    @classmethod
    def of(cls, jobs: Iterable[Job]) -> "SortedJobs":
        latest_first = sorted(jobs, key=lambda job: job.since, reverse=True)
        running, waiting, ended = [], [], []
        for job in latest_first:
            if job.outcome:
                ended.append(job)
            elif job.is_waiting or job.is_suspended:
                waiting.append(job)
            else:
                running.append(job)
        return cls(latest_first, running, waiting[::-1], ended)
