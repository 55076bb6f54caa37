"""One step of a start, and what is known when it is judged."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from labspawner.cluster.client.api import Json
from labspawner.core.base.refusals import Problem
from labspawner.core.base.text import Text

# Long enough for the scheduler or a hook to catch up with a change made a moment ago.
PATIENCE_SECONDS = 3

_TRANSIENT = re.compile(
    r"timed out|timeout|deadline|aborted|unavailable|try again|throttl|qps exceeded"
    r"|too ?many ?requests|connection reset|unexpected eof|bad gateway",
    re.IGNORECASE,
)

LatestEvents = Mapping[str, str]
"""An object's latest event of each reason, oldest first."""


@dataclass(frozen=True)
class Facts:
    pod: Json
    events: LatestEvents = field(default_factory=dict)
    unbound_claims: Mapping[str, LatestEvents] = field(default_factory=dict)
    """The events of each unbound claim, by the name under which users know it."""
    missing_claims: tuple[str, ...] = ()
    fits_a_pool: bool = False
    making_room: Text | None = None
    """What to say while spare jobs give way to it."""
    pull_error: str = ""
    """The last image pull error that the pod showed. An older kubelet's back-off omits it."""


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


def failing(percent: int, problem: Problem, patience: float = 0) -> Stage:
    return Stage(percent, problem.text, problem.details, problem=problem, patience=patience)


def is_transient(message: str) -> bool:
    return _TRANSIENT.search(message) is not None
