"""One stream of what happened, for logs, audit and notices."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any

Clock = Callable[[], datetime]


def system_clock() -> datetime:
    return datetime.now(UTC)


class Action(StrEnum):
    LAB_CREATED = "lab_created"
    LAB_RESIZED = "lab_resized"
    LAB_DELETED = "lab_deleted"
    LAB_RESTORED = "lab_restored"
    LAUNCHED = "launched"
    REFUSED = "refused"
    FAILED = "failed"
    STOPPED = "stopped"


@dataclass(frozen=True)
class Event:
    time: datetime
    action: Action
    actor: str | None
    lab: str
    details: Mapping[str, Any] = field(default_factory=dict)


class Events:
    """Listeners run in the publisher's step, so they must hand slow work elsewhere."""

    def __init__(self, clock: Clock, log: logging.Logger) -> None:
        self._clock = clock
        self._log = log
        self._listeners: list[Callable[[Event], None]] = []

    def subscribe(self, listener: Callable[[Event], None]) -> None:
        self._listeners.append(listener)

    def publish(self, action: Action, actor: str | None, lab: str, /, **details: Any) -> None:
        event = Event(self._clock(), action, actor, lab, details)
        for listener in self._listeners:
            try:
                listener(event)
            except Exception:
                # What the event reports has already happened, and must not look as if it failed.
                self._log.exception("A listener failed on %s in lab %r", action, lab)
