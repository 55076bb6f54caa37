"""How a model's cards are taken, at one moment and over time. All is in whole cards."""

from dataclasses import dataclass
from datetime import datetime, timedelta

STATES = ("used", "spare", "idle", "asked")


@dataclass
class CardStates:
    used: float = 0
    """Held by ordinary work, busy or not."""
    spare: float = 0
    idle: float = 0
    """In service, and held by nothing."""
    asked: float = 0
    """What those in the waitlist lack."""


@dataclass(frozen=True)
class ModelHistory:
    """One model's mean use in each step. A step in which the hub took no sample has None."""

    model: str
    steps: list[CardStates | None]
    most_asked: float


@dataclass(frozen=True)
class CardHistory:
    start: datetime
    step: timedelta
    samples: list[int]
    """How many samples each step has."""
    models: list[ModelHistory]

    @property
    def times(self) -> list[datetime]:
        return [self.start + number * self.step for number in range(len(self.samples))]
