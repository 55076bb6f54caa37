"""Everything that a decision may look at."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime

from labspawner.core.base.refusals import Kind
from labspawner.core.base.resources import NOTHING, Resources
from labspawner.core.ledger.ledger import Ledger
from labspawner.core.ledger.lines import Lines
from labspawner.core.ledger.node_usage import NodeUsage
from labspawner.core.ledger.promises import Promises
from labspawner.core.ledger.reservations import Reservations
from labspawner.core.model.cards import CardKind
from labspawner.core.model.holdings import StorageClass, Volume, Workload
from labspawner.core.model.lab_table import LabTable
from labspawner.core.model.labs import Lab
from labspawner.core.model.policy import Policy


@dataclass(frozen=True)
class Snapshot:
    """The state that a decision reads.

    It is a view, not a copy, and holds until the next `await`.
    """

    policy: Policy
    labs: LabTable
    ledger: Ledger
    storage_classes: Mapping[str, StorageClass] = field(default_factory=dict)
    lost_labs: Mapping[str, Lab] = field(default_factory=dict)
    """The labs whose `Lab` object is gone. What is in their namespaces still counts."""
    hub_namespace: str = ""
    """Where the servers that are in no lab run."""
    deleted_labs: Mapping[str, Lab] = field(default_factory=dict)
    """The labs in the trash or on their way there, by namespace."""
    reserved: Reservations | None = None
    """What is kept for those ahead in the waitlist. It is not free, and is never part of `used`."""
    lines: Lines | None = None
    """Who waits for what. No decision reads it."""
    tells_holders: bool = True
    """Whether reasons list their holders. False for decisions whose reasons nobody reads."""
    promises: Promises = field(default_factory=Promises)

    def refresh(self, now: datetime) -> None:
        """Work out what follows from the latest changes and from the time."""
        self.ledger.place_pending()
        self.promises.update(self.policy, self.labs, self.ledger, now)

    def used(self, lab: Lab) -> Resources:
        # Without an id, the namespace is missing or is a stranger's.
        return self.ledger.used(lab.namespace) if lab.id else NOTHING

    def spare(self, lab: Lab) -> Resources:
        return self.ledger.spare(lab.namespace) if lab.id else NOTHING

    def booked(self, lab: Lab) -> Resources:
        """What its work on bookings holds."""
        return self.ledger.booked(lab.namespace) if lab.id else NOTHING

    def free(self, lab: Lab) -> Resources:
        kept = (each.demand for each in self.reserved_in(lab))
        return (lab.budget - sum(kept, self.used(lab))).at_least(NOTHING)

    def reserved_in(self, lab: Lab) -> list[Workload]:
        """The waiters ahead that keep some of this lab's budget."""
        return self.reserved.in_lab(lab.namespace) if self.reserved else []

    def reserved_in_tenant(self, tenant: str) -> list[Workload]:
        """The waiters ahead that keep some of this tenant's cap."""
        return self.reserved.in_tenant(tenant) if self.reserved else []

    @property
    def node_usage(self) -> NodeUsage:
        """What is on each node, and what is kept there for the waiters ahead."""
        return self.reserved.node_usage if self.reserved else self.ledger.node_usage

    def counted_for(self, user: str) -> list[Workload]:
        """All that counts towards this person's limits.

        That is their work in labs but for spare jobs, their waiters ahead that are about to start,
        and their servers outside labs, which count by what they reserve, as a lab's notebooks do.
        """
        outside = [
            replace(each, demand=replace(each.demand, cpu=each.needs.cpu, memory=each.needs.memory))
            for each in self.ledger.workloads_of(user)
            if each.kind is Kind.POD and each.namespace == self.hub_namespace
        ]
        starting = self.reserved.starting_for(user) if self.reserved else []
        return [*(each for each in self.work_of(user) if not each.is_spare), *starting, *outside]

    def work_of(self, user: str) -> list[Workload]:
        """A user's notebooks and jobs in this hub's labs."""
        return [
            each
            for each in self.ledger.workloads_of(user)
            if each.kind in (Kind.NOTEBOOK, Kind.JOB) and self.labs.at(each.namespace)
        ]

    def tenant_used(self, tenant: str) -> Resources:
        lost = (
            self.ledger.used(lab.namespace)
            for lab in self.lost_labs.values()
            if lab.tenant == tenant
        )
        return sum(lost, self.ledger.used_in(self.labs.namespaces_of(tenant)))

    def workspace(self, lab: Lab, user: str, notebook: str) -> Volume | None:
        for volume in self.ledger.volumes_of(user):
            is_here = volume.kind is Kind.WORKSPACE and volume.namespace == lab.namespace
            if is_here and volume.notebook == notebook:
                return volume
        return None

    def mounted_by(self, volume: Volume) -> list[Workload]:
        return [
            each
            for each in self.ledger.workloads(volume.namespace)
            if volume.claim in each.claims and each.launch not in self.ledger.idle_helpers
        ]

    @property
    def has_gpus(self) -> bool:
        return bool(self.card_kinds)

    @property
    def card_kinds(self) -> list[CardKind]:
        """The kinds of card on the nodes, and those that a pool could bring."""
        return self.ledger.fleet.kinds

    @property
    def allowed_storage_classes(self) -> tuple[str, ...]:
        """The classes that labs may use. The first is a workspace's default."""
        usual = [self.policy.home_storage_class] if self.policy.home_storage_class else []
        usual += [each.name for each in self.storage_classes.values() if each.default]
        allowed = [*(self.policy.storage_classes or usual), *self.policy.shared_storage_classes]
        return tuple(dict.fromkeys([*(name for name in usual if name in allowed), *allowed]))

    @property
    def shared_storage_classes(self) -> tuple[str, ...]:
        """The allowed classes that serve many nodes. The first is a data volume's default."""
        known = [each.name for each in self.storage_classes.values() if each.shared]
        shared = dict.fromkeys([*self.policy.shared_storage_classes, *known])
        return tuple(name for name in shared if name in self.allowed_storage_classes)
