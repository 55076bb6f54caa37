"""What the use cases need from the hub."""

from collections.abc import Callable, Collection, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple, Protocol

from labspawner.cluster.client.api import Json
from labspawner.core.base.refusals import Kind, Problem
from labspawner.core.base.text import Text
from labspawner.core.model.jobs import Job
from labspawner.core.model.labs import Lab, Person
from labspawner.core.model.request import Plan, Request
from labspawner.operations.workloads.launcher import Launch


class NotebookState(StrEnum):
    WAITING = "waiting"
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
    shared: bool = False
    has_home: bool = False
    """Whether it has also run outside labs, on a home volume."""
    groups: frozenset[str] = frozenset()
    """The lab's groups that its user was in at the launch."""
    progress: Text | None = None
    """The step that a start is at."""
    is_orphan: bool = False
    lab_name: str | None = None
    """The name of the lab that it last ran in, which may have gone since."""
    launch: str | None = None
    """The id of the run that it has now."""


class Listed(NamedTuple):
    """As much of a notebook as it takes to choose the few that a page shows of hundreds."""

    user: str
    name: str
    state: NotebookState
    read: Callable[[], Notebook]
    """The whole of it. This must be called before the next `await`."""

    @classmethod
    def of(cls, notebook: Notebook) -> "Listed":
        return cls(notebook.user, notebook.name, notebook.state, lambda: notebook)


class People(Protocol):
    def find(self, user: str) -> Person | None: ...

    def existing(self, users: Collection[str]) -> set[str]:
        """Those of some names that the hub has a user for. It is one query, so give hundreds."""

    def group_named(self, name: str) -> str | None:
        """The hub's group of this name, or else one whose name differs only in case."""

    def in_group(self, group: str) -> list[str]: ...

    def normalize_name(self, user: str, field: str) -> str:
        """The name under which this person signs in. Refuses one that nobody could have."""


class Servers(Protocol):
    def notebooks(self, lab: Lab) -> list[Notebook]: ...

    def listing(self, lab: Lab) -> list[Listed]: ...

    def lab_ids(self) -> Mapping[str, Collection[str]]:
        """By name, the ids of the labs that have had servers, whether or not they still exist."""

    def placed_in(self, lab_id: str) -> list[Listed]: ...

    def find(self, user: str, name: str) -> Notebook | None: ...

    def url_of(self, user: str, name: str) -> str: ...

    def of_user(self, user: str) -> list[Notebook]: ...

    async def validate_name(self, user: str, name: str) -> None:
        """Refuse a name that the hub would not give this user a server under."""

    async def read_request(self, user: str, name: str, options: Mapping[str, Any]) -> Request:
        """Read options against the environments that this user is offered. Changes nothing."""

    async def start(self, launch: Launch, options: Mapping[str, Any]) -> None:
        """Start the server, and return once it has passed its final check.

        A refusal leaves none.
        """

    async def stop(
        self,
        user: str,
        name: str,
        actor: str | None = None,
        why: Problem | None = None,
        *,
        patiently: bool = False,
    ) -> None:
        """Stop it or cancel its start. Waits a while for that to finish, or else to the end."""

    def save_options(self, notebook: Notebook, options: Mapping[str, Any]) -> None: ...

    def remove(self, notebook: Notebook) -> None:
        """Forget a stopped notebook. Its workspace stays."""

    def share(self, notebook: Notebook, users: Collection[str] | None) -> None:
        """Let exactly these people open it. None closes it."""

    async def read_job_request(self, job: Job) -> Request: ...

    async def job_pod(self, job: Job, request: Request, plan: Plan) -> Json:
        """The pod that a notebook of these options would have, after the operator's hooks.

        Raises `Failure` for a hook's error. Either way, `job_ended` must follow.
        """

    async def job_ended(self, job: Job) -> None:
        """Run the operator's hooks for a stop."""

    def pod_basics(self, user: str, namespace: str) -> AbstractAsyncContextManager[Json]:
        """A pod's spec with only the image, user and placement of this person's notebooks."""

    def file_server_basics(
        self, user: str, namespace: str, kind: Kind
    ) -> AbstractAsyncContextManager[Json]:
        """The same, with the user that Jupyter runs as, for a volume of this kind."""

    async def home_claim(self, user: str, name: str, namespace: str) -> tuple[str, str]:
        """The claim that this server has for its home outside labs, and the folder in it.

        Hooks see the lab's `namespace`, so that they leave a server outside labs alone.
        """
