"""What the use cases need from the hub."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Protocol

from labspawner.core.labs import Lab
from labspawner.core.refusals import Problem
from labspawner.core.request import Request
from labspawner.operations.launches import Launch


class NotebookState(StrEnum):
    STARTING = "starting"
    RUNNING = "running"
    STOPPING = "stopping"
    STOPPED = "stopped"


@dataclass(frozen=True)
class Notebook:
    """A hub server. The default server's `name` is empty."""

    user: str
    name: str
    lab_id: str | None
    state: NotebookState
    url: str
    options: Mapping[str, Any]
    problem: Problem | None = None


class Servers(Protocol):
    def notebooks(self, lab: Lab) -> list[Notebook]: ...

    def find(self, user: str, name: str) -> Notebook | None: ...

    def normalize_name(self, user: str, field: str) -> str:
        """The name under which this person signs in. Refuses one that nobody could have."""

    async def vet_name(self, user: str, name: str) -> None:
        """Refuse a name that the hub would not give this user a server under."""

    async def read_request(self, user: str, name: str, options: Mapping[str, Any]) -> Request:
        """Read options against the environments that this user is offered. Changes nothing."""

    async def start(self, launch: Launch, options: Mapping[str, Any]) -> None:
        """Return once the launch has passed its final check. A refusal leaves no new server."""

    async def stop(self, user: str, name: str) -> None:
        """Stop it or cancel its start. Waits a while for that to finish."""
