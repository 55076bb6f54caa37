"""The two things that draw on a budget: workloads and volumes."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
from functools import lru_cache
from hashlib import sha256

from labspawner.core.base.names import nearest_name
from labspawner.core.base.refusals import Holder, Kind
from labspawner.core.base.resources import Resource, Resources
from labspawner.core.model.hardware import Assignment, Needs
from labspawner.core.model.trash import Deletion

DEFAULT_NOTEBOOK = "-"
"""How the default server, whose name is empty, is written in paths and lists."""


@dataclass(frozen=True, kw_only=True)
class Asker(Holder):
    """An entry of the waitlist for which something is kept. It holds nothing."""

    waits_as: Kind


@dataclass(frozen=True, slots=True)
class Workload:
    """A pod, or a launch that is about to be one. Its lab is the one that has `namespace`."""

    id: str
    kind: Kind
    user: str | None
    name: str
    namespace: str
    demand: Resources
    needs: Needs
    assignment: Assignment | None = None
    claims: tuple[str, ...] = ()
    """The `claim` of each volume that it mounts."""
    scheduled: bool = False
    """Whether `assignment` is the scheduler's choice, and no longer our guess."""
    pod: str = ""
    launch: str = ""
    """The id that its pod is marked with."""
    is_leaving: bool = False
    started: datetime | None = None
    time_limit: timedelta | None = None
    lease_ends: datetime | None = None
    """The end of its lease, once its user has been warned of it."""
    pinned_to: frozenset[str] = frozenset()
    """The ids of the only cards that its pod accepts, while it has none."""
    waits_as: Kind | None = None
    """If it is only what is kept for an entry of the waitlist, the kind of that entry."""
    is_spare: bool = False
    """Whether it is a job that runs beyond the caps, and gives way to all other work."""
    booked_until: datetime | None = None
    """If it runs on a booking and not on its lab's budget, when it has to stop."""

    @property
    def is_budgeted(self) -> bool:
        """Whether it counts towards its lab's budget and its tenant's cap."""
        return not (self.is_spare or self.booked_until)

    @property
    def pod_key(self) -> str:
        return f"{self.namespace}/{self.pod}"

    @property
    def gpus(self) -> int:
        return self.needs.gpu.count if self.needs.gpu else 0

    def holder(self, resource: Resource) -> Holder:
        amount, name = self.demand[resource], self.name or DEFAULT_NOTEBOOK
        if self.waits_as:
            return Asker(Kind.WAITER, amount, name, self.user, waits_as=self.waits_as)
        return Holder(self.kind, amount, name, self.user)


class Access(StrEnum):
    MANY_NODES = "ReadWriteMany"
    ONE_NODE = "ReadWriteOnce"
    ONE_POD = "ReadWriteOncePod"


@dataclass(frozen=True, slots=True)
class Volume:
    """A claim, or one that is about to be created.

    A workspace has a `notebook`, and a `user` unless that person was deleted.
    """

    name: str
    namespace: str
    kind: Kind
    size: int
    storage_class: str | None = None
    user: str | None = None
    notebook: str | None = None
    access: Access = Access.ONE_NODE
    uid: str | None = None
    bound: bool = False
    deleting: bool = False
    locked: bool = False
    left_at: datetime | None = None
    """When a workspace's user stopped being a member of its lab."""
    former_user: str | None = None
    backing: str | None = None
    """The persistent volume that it is bound to."""
    last_used: datetime | None = None
    home_copy: str | None = None
    """How the latest copy of a home into it went, as it is stored."""
    claim: str = ""
    """Its name in Kubernetes, which is `name` unless a claim in the trash had that first."""
    deletion: Deletion | None = None
    """Set while it is in the trash."""
    restoring: bool = False

    def __post_init__(self) -> None:
        if not self.claim:
            object.__setattr__(self, "claim", self.name)

    @property
    def label(self) -> str:
        if self.kind is Kind.WORKSPACE:
            return f"{self.notebook or 'default'}-workspace"
        return self.name

    def holder(self) -> Holder:
        return Holder(self.kind, self.size, self.label, self.user)


@dataclass(frozen=True, slots=True)
class StorageClass:
    name: str
    default: bool = False
    expandable: bool = False
    shared: bool = False
    """Whether its volumes can be mounted on many nodes at once."""
    binds_late: bool = False


@lru_cache(maxsize=1024)
def workspace_name(user: str, notebook: str, attempt: int = 0) -> str:
    """A workspace's claim name. It is deterministic, so a repeated create makes no duplicate."""
    digest = sha256(f"{user}/{notebook}/{attempt}".encode(errors="replace")).hexdigest()
    return f"{nearest_name(notebook) or 'default'}-workspace-{digest[:10]}"
