"""What a job runs and when: the keys of its body that are not launch options."""

import json
import keyword
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, PlainValidator, model_validator

from labspawner.core.base.amounts import BadInput
from labspawner.core.base.fields import Fields, Name, ShortText, parse_time
from labspawner.core.base.names import parse_name
from labspawner.core.base.text import _, quoted
from labspawner.core.model.arrays import read_array
from labspawner.core.model.cron import Cron
from labspawner.core.model.holdings import DEFAULT_NOTEBOOK
from labspawner.core.model.hours import Hours, Zone
from labspawner.core.model.policy import Partition

YIELDING_KEYS = {
    *("working_folder", "title", "array", "schedule", "timezone", "parameters", "slurm"),
    *("after_end", "after_failure", "spare"),
}
"""A job's keys that a site or a profile may have among its own options, which then come first."""
_LONGEST_COMMAND = 16_000
_LONGEST_SCRIPT = 32_000
_LONGEST_PATH = 4096
_MOST_PARENTS = 100
_YEAR_MINUTES = 366 * 24 * 60


class Condition(StrEnum):
    """How a job must have ended for another to start, as the key that names it."""

    SUCCESS = "after"
    END = "after_end"
    FAILURE = "after_failure"


def _is_text(given: str, most: int) -> bool:
    """Whether it could be a program's argument."""
    is_encodable = given.encode(errors="ignore").decode() == given
    return len(given) <= most and "\0" not in given and is_encodable


def _runnable(words: list[str]) -> list[str]:
    if not (words and words[0] and _is_text("".join(words), _LONGEST_COMMAND)):
        raise BadInput(
            _(
                "It must be a program and its arguments, of at most {most} characters.",
                most=_LONGEST_COMMAND,
            )
        )
    return words


def _script(given: str) -> str:
    if not (given.startswith("#!") and _is_text(given, _LONGEST_SCRIPT)):
        text = _("It must begin with #!, and have at most {most} characters.", most=_LONGEST_SCRIPT)
        raise BadInput(text)
    return given


def _path(given: str) -> str:
    if not (given and given.isprintable() and len(given) <= _LONGEST_PATH):
        raise BadInput(_("It must be one line of text."))
    return given


def _moment(given: str) -> str:
    return parse_time(given).isoformat()


def _names(given: object) -> str | list[str]:
    if not isinstance(given, list):
        return parse_name(given)
    if len(given) > _MOST_PARENTS:
        raise BadInput(_("It can have at most {most} entries.", most=_MOST_PARENTS))
    return list(dict.fromkeys(map(parse_name, given)))


def _array(given: str) -> str:
    read_array(given)
    return given


def _cron(given: str) -> str:
    Cron.read(given)
    return given


def _parameters(given: dict[str, Any]) -> dict[str, Any]:
    for name in given:
        if not name.isidentifier() or keyword.iskeyword(name):
            raise BadInput(_("{given} cannot be a variable's name.", given=quoted(name)))
    try:
        is_storable = len(json.dumps(given, allow_nan=False)) <= _LONGEST_COMMAND
    except ValueError:
        is_storable = False
    if not is_storable:
        raise BadInput(_("It must be JSON, of at most {most} characters.", most=_LONGEST_COMMAND))
    return given


Names = Annotated[str | list[str], PlainValidator(_names)]
Minutes = Annotated[float, Field(ge=0.01, le=_YEAR_MINUTES, allow_inf_nan=False)]
_Path = Annotated[str, AfterValidator(_path)]


class Batch(Fields):
    """What `sbatch` adds. The command is then the script's name and its arguments."""

    script: Annotated[str, AfterValidator(_script)]
    output: _Path
    error: _Path | None = None
    submit_dir: _Path | None = None
    append: bool = False
    counts_tasks: bool = False
    signals_only_the_shell: bool = False


class JobSpec(Fields):
    """The keys of a job's body that are not launch options."""

    command: Annotated[list[str], Field(max_length=1000), AfterValidator(_runnable)] | None = None
    notebook: ShortText | None = None
    parameters: Annotated[dict[str, Any], AfterValidator(_parameters)] | None = None
    title: ShortText | None = None
    workspace_of: ShortText | None = None
    working_folder: ShortText | None = None
    array: Annotated[str, AfterValidator(_array)] | None = None
    after: Names | None = None
    after_end: Annotated[list[Name], Field(max_length=_MOST_PARENTS)] | None = None
    after_failure: Annotated[list[Name], Field(max_length=_MOST_PARENTS)] | None = None
    not_before: Annotated[ShortText, AfterValidator(_moment)] | None = None
    hours: Hours | None = None
    schedule: Annotated[ShortText, AfterValidator(_cron)] | None = None
    timezone: Zone | None = None
    minutes: Minutes | None = None
    signal: Literal["SIGUSR1", "SIGUSR2", "SIGINT", "SIGTERM", "SIGHUP"] = "SIGUSR1"
    grace_seconds: Annotated[int, Field(ge=0, le=600)] = 60
    requeue: bool = False
    spare: bool = False
    slurm: Batch | None = None

    @model_validator(mode="after")
    def _agrees_with_itself(self) -> Self:
        if (self.command is None) == (self.notebook is None) or (self.slurm and self.notebook):
            raise BadInput(_("Give a command or a notebook file, and not both."))
        if self.parameters and not self.notebook:
            raise BadInput(_("Only a notebook file takes parameters."))
        if self.timezone and not self.schedule:
            raise BadInput(_("A time zone is for a schedule, and it has none."))
        if self.schedule and self.named_parents:
            raise BadInput(
                _("Give the schedule to the first job of the chain. The rest follow it.")
            )
        return self

    @property
    def home(self) -> str | None:
        return "" if self.workspace_of == DEFAULT_NOTEBOOK else self.workspace_of

    @property
    def named_parents(self) -> list[tuple[str, Condition]]:
        """The names of the jobs that it runs after, each with how that must have ended."""
        named = {
            Condition.SUCCESS: [self.after] if isinstance(self.after, str) else self.after,
            Condition.END: self.after_end,
            Condition.FAILURE: self.after_failure,
        }
        return [(name, condition) for condition in named for name in named[condition] or ()]

    def to_json(self) -> dict[str, Any]:
        return self.model_dump(exclude_none=True, by_alias=True)

    @property
    def own_time_limit(self) -> timedelta | None:
        return timedelta(minutes=self.minutes) if self.minutes else None

    def time_limit(self, partition: Partition) -> timedelta | None:
        return partition.time_limit_for(self.own_time_limit)

    def with_grace_at_most(self, ceiling: timedelta) -> Self:
        seconds = min(self.grace_seconds, int(ceiling.total_seconds()))
        return self.model_copy(update={"grace_seconds": seconds})

    def due_after(self, moment: datetime) -> datetime | None:
        """When its schedule next runs it, if it has one."""
        if self.schedule is None:
            return None
        earliest = datetime.fromisoformat(self.not_before) if self.not_before else moment
        # No cron line could be followed past the last year that there is.
        earliest = min(earliest, datetime(9000, 1, 1, tzinfo=UTC)) - timedelta(seconds=1)
        return Cron.read(self.schedule).next_after(max(moment, earliest), self.timezone or "UTC")
