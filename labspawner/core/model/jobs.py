"""A job and its state. An array is a job that stands for its tasks, which are jobs too."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from hashlib import sha256
from typing import Any

from labspawner.core.base.refusals import Kind, Problem
from labspawner.core.base.text import _
from labspawner.core.model.arrays import MOST_TASKS, Array, read_array
from labspawner.core.model.job_spec import Condition, JobSpec
from labspawner.core.model.measures import Measures
from labspawner.core.model.request import Key

DEPENDENCY_FAILED = "dependency_failed"
NOT_NEEDED = "not_needed"
"""The code of a job that was to run only if another failed."""
TASKS_FAILED = "tasks_failed"
GAVE_WAY = Problem("gave_way", _("It gave way to other work, as a spare job does."))
BOOKING_ENDED = Problem("booking_ended", _("The booking that it ran on has ended."))
CARD_BOOKED = Problem("card_booked", _("It had not ended when the booking of its card began."))
UNNUMBERED = 900_000_000
"""A job that was stored with no number gets one above this, from its id."""
_NUMBERS_BEGAN = datetime(2024, 1, 1, tzinfo=UTC)
_SERIALS_OF_A_TASK = 1000


class JobState(StrEnum):
    WAITING = "waiting"
    STARTING = "starting"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"


LETTERS = {
    JobState.WAITING: "w",
    JobState.RUNNING: "r",
    JobState.SUCCEEDED: "s",
    JobState.FAILED: "f",
    JobState.CANCELLED: "c",
}
"""How `Tasks` writes a state. A task that is starting counts as running."""
_STATES = {letter: state for state, letter in LETTERS.items()}


@dataclass(frozen=True)
class Outcome:
    state: JobState
    time: datetime
    exit_code: int | None = None
    problem: Problem | None = None
    measures: Measures | None = None

    def to_json(self) -> dict[str, Any]:
        return {
            "state": self.state,
            "time": self.time.isoformat(),
            "exit_code": self.exit_code,
            "problem": self.problem and self.problem.to_json(),
            "measures": self.measures and self.measures.to_json(),
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Outcome":
        problem = stored["problem"]
        return cls(
            JobState(stored["state"]),
            datetime.fromisoformat(stored["time"]),
            stored["exit_code"],
            problem and Problem.from_json(problem),
            Measures.from_json(stored.get("measures")),
        )


@dataclass(frozen=True)
class FalseStarts:
    """How often in a row the cluster did not start a job, why last, and until when it pauses."""

    count: int
    problem: Problem
    until: datetime
    gpu_rejections: int = 0
    """How many of them were because a node could not hand over the GPU."""


@dataclass(frozen=True)
class Parent:
    """A job that another runs after. One that was stored with no `number` has only its name."""

    name: str
    condition: Condition
    number: int | None = None

    def is_met_by(self, outcome: Outcome) -> bool:
        has_succeeded = outcome.state is JobState.SUCCEEDED
        return self.condition is Condition.END or has_succeeded == (
            self.condition is Condition.SUCCESS
        )


@dataclass(frozen=True)
class Tasks:
    """The states of an array's tasks: one of `LETTERS` for each, in the order of their indices."""

    letters: str
    measures: Measures | None = None
    problem: Problem | None = None
    """Of the first that failed."""
    exit_code: int | None = None
    """The highest."""

    def count(self, state: JobState) -> int:
        return self.letters.count(LETTERS[state])

    def state_at(self, position: int) -> JobState:
        return _STATES[self.letters[position]]

    @property
    def has_begun(self) -> bool:
        """Whether a task has started since the array was submitted or run again."""
        return bool(self.count(JobState.RUNNING) or self.measures)

    def with_states(self, states: Mapping[int, JobState]) -> "Tasks":
        letters = bytearray(self.letters, "ascii")
        for position, state in states.items():
            letters[position] = ord(LETTERS[state])
        return replace(self, letters=letters.decode())

    def turning(self, old: JobState, new: JobState) -> "Tasks":
        return replace(self, letters=self.letters.replace(LETTERS[old], LETTERS[new]))

    def with_outcome(self, outcome: Outcome) -> "Tasks":
        """With what one task's end adds to the figures of all. Twice is the same as once."""
        measures = self.measures or outcome.measures
        if measures and outcome.measures:
            measures = measures.with_task(outcome.measures)
        failure = outcome.problem if outcome.state is JobState.FAILED else None
        codes = (each for each in (self.exit_code, outcome.exit_code) if each is not None)
        return Tasks(self.letters, measures, self.problem or failure, max(codes, default=None))


@dataclass(frozen=True)
class Task:
    """Which task of which array a job is."""

    array: str
    array_id: str
    index: int


@dataclass(frozen=True)
class Job:
    """A job. Each wait and each run is a Kubernetes Job, and the highest `serial` is current."""

    id: str
    """New whenever it is submitted or run again."""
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
    """Whether this run is being ended so that the job is queued again."""
    drained_for: str = ""
    """The code of the problem for which it is, if that was noted."""
    has_succeeded: bool | None = None
    """The result in the Job's own status, which outlives the pod. None until it has ended."""
    is_suspended: bool = False
    """Whether its Job is. If that is a run with no outcome, a queue such as Kueue holds it."""
    false_starts: FalseStarts | None = None
    may_open_files: bool = True
    """Whether the token that submitted it could open its user's files."""
    started: datetime | None = field(default=None, compare=False)
    """When this run began, as its Job's status has it."""
    number: int = 0
    """Its identity in its lab, which it keeps when it is run again. A task has its array's."""
    parents: tuple[Parent, ...] = ()
    due: datetime | None = None
    """For one that runs on a schedule, the time of this run."""
    is_last_run: bool = False
    """Whether its schedule was cancelled after this run had ended."""
    task: Task | None = None
    tasks: Tasks | None = field(default=None, compare=False)
    """For an array. It is the same entry of the waitlist, however its tasks get on."""

    @property
    def key(self) -> Key:
        return Kind.JOB, self.lab, self.name

    @property
    def object_name(self) -> str:
        # No job's name has two hyphens in a row.
        return f"{self.name.replace('_', '--')}-{self.serial}"

    @property
    def lock(self) -> tuple[str, str, str]:
        """What to hold while changing it. An array and its tasks share one."""
        return self.lab, "job", self.task.array if self.task else self.name

    @property
    def is_waiting(self) -> bool:
        """For an array, whether any of its tasks is."""
        has_more = self.tasks is None or self.tasks.count(JobState.WAITING) > 0
        return self.launch is None and self.outcome is None and has_more

    @property
    def repeats(self) -> bool:
        """Whether its schedule goes on. One that failed before it was due would do so again."""
        if not (self.spec.schedule and self.due and self.user) or self.is_last_run or self.task:
            return False
        return not self.outcome or (not self.was_cancelled and self.outcome.time >= self.due)

    @property
    def was_cancelled(self) -> bool:
        """Whether it was itself, and not only one of its tasks or for want of a job before it."""
        if self.outcome is None or self.outcome.state is not JobState.CANCELLED:
            return False
        problem = self.outcome.problem
        return problem is None or problem.code not in (TASKS_FAILED, NOT_NEEDED)

    @property
    def order(self) -> float:
        """A figure that is higher than those of the jobs that it runs after."""
        return self.number if self.number < UNNUMBERED else minutes_of(self.since)

    @property
    def was_held_back(self) -> bool:
        """Whether it ended, unrun, for how a job before it did."""
        problem = self.outcome.problem if self.outcome else None
        return problem is not None and problem.code in (DEPENDENCY_FAILED, NOT_NEEDED)

    @property
    def without_its_run(self) -> "Job":
        return replace(self, outcome=None, tasks=None)

    @property
    def array(self) -> Array:
        assert self.spec.array is not None
        return read_array(self.spec.array)

    @property
    def is_at_its_limit(self) -> bool:
        limit = self.array.limit if self.tasks else None
        return bool(limit and self.tasks and self.tasks.count(JobState.RUNNING) >= limit)

    @property
    def own_number(self) -> int:
        """The number that Slurm's commands show. A task's begins with its array's."""
        if self.task is None:
            return self.number
        return self.number * MOST_TASKS + (self.array.position_of(self.task.index) or 0)

    def new_task(self, index: int) -> "Job":
        """A task of this array, as it is until it first runs."""
        return Job(
            sha256(f"{self.id}/{index}".encode()).hexdigest()[:32],
            self.lab,
            self.namespace,
            f"{self.name}_{index}",
            self.user,
            self.spec,
            self.options,
            self.since,
            self.groups,
            # Above any that it had before the array was run again.
            serial=self.serial * _SERIALS_OF_A_TASK,
            may_open_files=self.may_open_files,
            number=self.number,
            task=Task(self.name, self.id, index),
        )

    def again(self, id: str, now: datetime, *, all_tasks: bool) -> "Job":
        """The same job, waiting anew. Unless `all_tasks`, those that have succeeded stay so."""
        tasks = None
        if self.tasks:
            kept = "" if all_tasks else LETTERS[JobState.SUCCEEDED]
            waiting = LETTERS[JobState.WAITING]
            tasks = Tasks("".join(each if each == kept else waiting for each in self.tasks.letters))
        return Job(
            id,
            self.lab,
            self.namespace,
            self.name,
            self.user,
            self.spec,
            self.options,
            now,
            self.groups,
            serial=self.serial + 1,
            may_open_files=self.may_open_files,
            number=self.number,
            parents=self.parents,
            due=self.spec.due_after(max(now, self.due or now) if self.repeats else now),
            tasks=tasks,
        )


def minutes_of(time: datetime) -> float:
    """The count of minutes that jobs' numbers keep up with."""
    return (time - _NUMBERS_BEGAN) / timedelta(minutes=1)


def fresh_tasks(spec: JobSpec, letters: str = "") -> Tasks | None:
    """An array's tasks, which all wait but for the first ones, if their letters are given."""
    if spec.array is None:
        return None
    return Tasks(letters.ljust(len(read_array(spec.array).indices), LETTERS[JobState.WAITING]))


@dataclass(frozen=True)
class SortedJobs:
    """A lab's jobs in the orders in which they are listed. Tasks are not among them."""

    latest_first: Sequence[Job]
    running: Sequence[Job]
    """With those that are starting, the latest first."""
    waiting: Sequence[Job]
    """In the waitlist or in a queue such as Kueue, the earliest first."""
    ended: Sequence[Job]
    """The latest first."""

    @classmethod
    def of(cls, jobs: Iterable[Job]) -> "SortedJobs":
        listed = (job for job in jobs if job.task is None)
        latest_first = sorted(listed, key=lambda job: job.since, reverse=True)
        running, waiting, ended = [], [], []
        for job in latest_first:
            if job.outcome:
                ended.append(job)
            elif job.tasks and job.tasks.count(JobState.RUNNING):
                running.append(job)
            elif job.is_waiting or job.is_suspended:
                waiting.append(job)
            else:
                running.append(job)
        return cls(latest_first, running, waiting[::-1], ended)

    @property
    def still_to_start(self) -> list[Job]:
        """Those that wait, and the arrays that run and have tasks that wait."""
        return [*self.waiting, *(job for job in self.running if job.is_waiting)]
