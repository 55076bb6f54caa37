"""One step of a start, and what is known when it is judged."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from labspawner.cluster.api import Json
from labspawner.core.refusals import Problem
from labspawner.core.text import Text

# Long enough for the scheduler or a hook to catch up with a change made a moment ago.
PATIENCE_SECONDS = 3

Said = Mapping[str, str]
"""An object's latest event of each reason, oldest first."""


@dataclass(frozen=True)
class Facts:
    pod: Json
    said: Said = field(default_factory=dict)
    unbound_claims: Mapping[str, Said] = field(default_factory=dict)
    """By the names under which people know them."""
    missing_claims: tuple[str, ...] = ()
    fits_a_pool: bool = False


@dataclass(frozen=True)
class Stage:
    percent: int
    text: Text
    details: str = ""
    slow: bool = False
    """Whether it is a healthy step that can take long, and so is not held to `start_timeout`."""
    problem: Problem | None = None
    """What the start fails with, once this stage has lasted for `patience`."""
    patience: float = 0


def hopeless(percent: int, problem: Problem, patience: float = 0) -> Stage:
    return Stage(percent, problem.text, problem.details, problem=problem, patience=patience)


def is_passing(message: str) -> bool:
    signs = ("timed out", "timeout", "deadline", "aborted", "unavailable", "try again", "throttl")
    return any(sign in message.lower() for sign in signs)
