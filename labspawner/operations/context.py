"""What every use case works with."""

from dataclasses import dataclass
from typing import TypeVar

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.metrics.usage import UsageMonitor
from labspawner.cluster.stores.labs import LabStore
from labspawner.core.model.events import Events
from labspawner.core.model.labs import Lab, Person, Role
from labspawner.history.audit import Audit
from labspawner.history.job_logs import JobLogs
from labspawner.operations.access import lab_for
from labspawner.operations.activity.accounting import Accounting
from labspawner.operations.activity.notifier import Notifier
from labspawner.operations.queue.manager import QueueManager
from labspawner.operations.servers import People, Servers
from labspawner.operations.workloads.launcher import Launcher

UseCases = TypeVar("UseCases", bound="Context")


@dataclass(frozen=True)
class Context:
    cache: ClusterCache
    store: LabStore
    launcher: Launcher
    events: Events
    servers: Servers
    people: People
    audit: Audit
    usage: UsageMonitor
    waitlist: QueueManager
    notifier: Notifier
    accounting: Accounting
    job_logs: JobLogs
    copying: dict[tuple[str, str], int]
    """The percentage of each copy into a workspace that is under way, by namespace and claim."""

    def as_(self, use_cases: type[UseCases]) -> UseCases:
        return use_cases(**vars(self))

    def lab(self, caller: Person, name: str, role: Role = Role.VIEWER) -> Lab:
        return lab_for(self.cache.snapshot(), name, caller, role)

    def launchers_of(self, lab: Lab) -> set[str]:
        """Everyone who may launch in the lab, by name or through a group."""
        names = {user for user, role in lab.users.items() if role is not Role.VIEWER}
        groups = [group for group, role in lab.groups.items() if role is not Role.VIEWER]
        return names.union(*map(self.people.in_group, groups))
