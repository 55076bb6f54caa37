"""What the operator has decided, in the form that decisions use."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from enum import StrEnum
from typing import Any

from labspawner.core.base.resources import CORE, GIB, MIB, Resource, Resources
from labspawner.core.base.text import Text
from labspawner.core.model.hardware import Pool
from labspawner.core.model.labs import Person
from labspawner.core.model.site_storage import SiteVolume

DEFAULT_TENANT = "default"
LABS_PER_PERSON = 10

DEFAULT_SIZES = {
    "CPU": Resources(4 * CORE, 16 * GIB, 0, 50 * GIB),
    "S": Resources(2 * CORE, 8 * GIB, 6 * GIB, 25 * GIB),
    "M": Resources(4 * CORE, 16 * GIB, 12 * GIB, 50 * GIB),
    "L": Resources(8 * CORE, 32 * GIB, 24 * GIB, 100 * GIB),
    "XL": Resources(16 * CORE, 64 * GIB, 80 * GIB, 250 * GIB),
    "XXL": Resources(32 * CORE, 128 * GIB, 160 * GIB, 500 * GIB),
}

LAUNCH_DEFAULTS = Resources(cpu=CORE, memory=4 * GIB, disk=10 * GIB)
SIDECAR_DEFAULTS = Resources(cpu=100, memory=128 * MIB)
PIPELINE_DEFAULTS = Resources(cpu=500, memory=2 * GIB)


class NoLab(StrEnum):
    """Whether a server may start outside every lab."""

    ON = "on"
    CPU_ONLY = "cpu-only"
    OFF = "off"


@dataclass(frozen=True)
class Tenant:
    """An organisation. With no `groups` it has everyone. A resource not in `limit` has no cap."""

    name: str
    groups: frozenset[str] = frozenset()
    limit: Mapping[Resource, int] = field(default_factory=dict)
    creators: frozenset[str] | None = None
    """The groups whose people may create labs. With None, all of the tenant's may."""
    sizes: frozenset[str] | None = None
    custom_resources: bool = True
    labs_per_person: int = LABS_PER_PERSON
    guarantee: Mapping[str, int] = field(default_factory=dict)
    """The cards that are kept for it, by model, as the operator wrote that."""
    spare_jobs: bool = True

    def lets_create(self, person: Person) -> bool:
        is_creator = self.creators is None or not self.creators.isdisjoint(person.groups)
        return person.admin or (self.holds(person) and is_creator)

    def holds(self, person: Person) -> bool:
        return not self.groups or not self.groups.isdisjoint(person.groups)


@dataclass(frozen=True)
class Limit:
    """A partition's or a person's limit. An amount that is None is unlimited."""

    cpu: int | None = None
    memory: int | None = None
    vram: int | None = None
    gpus: int | None = None
    running: int | None = None


@dataclass(frozen=True)
class Partition:
    name: str
    limit: Limit = Limit()
    time_limit: timedelta | None = None
    priority: int = 0

    def time_limit_for(self, own: timedelta | None) -> timedelta | None:
        return min(filter(None, (own, self.time_limit)), default=None)


@dataclass(frozen=True)
class Configuration:
    """A bundle that users can tick. `volumes` and `mounts` are pieces of a pod's manifest."""

    title: str | Text
    description: str | Text = ""
    environment: Mapping[str, str] = field(default_factory=dict)
    labels: Mapping[str, str] = field(default_factory=dict)
    volumes: tuple[Mapping[str, Any], ...] = ()
    mounts: tuple[Mapping[str, Any], ...] = ()
    service_account: str | None = None


@dataclass(frozen=True)
class SiteOption:
    """A key of `user_options` that the site's own code reads: a list, or else a text box."""

    title: str
    choices: tuple[str | float | bool, ...] = ()
    pattern: str = ""
    default: str | float | bool | None = None


@dataclass(frozen=True)
class Policy:
    sizes: Mapping[str, Resources] = field(default_factory=lambda: DEFAULT_SIZES)
    default_size: str = "M"
    tenants: Mapping[str, Tenant] = field(
        default_factory=lambda: {DEFAULT_TENANT: Tenant(DEFAULT_TENANT)}
    )
    allow_anyway: bool = True
    no_lab: NoLab = NoLab.ON
    launch_defaults: Resources = LAUNCH_DEFAULTS
    sidecar_defaults: Resources = SIDECAR_DEFAULTS
    storage_classes: tuple[str, ...] = ()
    """The classes that labs may use. With none, the cluster's default and the homes' class."""
    shared_storage_classes: tuple[str, ...] = ()
    home_storage_class: str | None = None
    group_grace: timedelta = timedelta(hours=72)
    former_member_period: timedelta = timedelta(days=30)
    trash_period: timedelta = timedelta(days=7)
    pools: tuple[Pool, ...] = ()
    slow_start: timedelta = timedelta(hours=1)
    partitions: Mapping[str, Partition] = field(default_factory=dict)
    """The partitions by name. The first is the default."""
    person_limit: Limit = Limit()
    configurations: Mapping[str, Configuration] = field(default_factory=dict)
    longest_wait: timedelta = timedelta(hours=72)
    lease: timedelta | None = None
    idle_limit: timedelta | None = None
    warning: timedelta = timedelta(minutes=30)
    pipelines_url: str = ""
    site_volumes: tuple[SiteVolume, ...] = ()
    site_claims: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """For claims of the hub's namespace, the volume source that a lab's pod mounts instead."""
    keeps_site_homes: bool = True
    site_options: Mapping[str, SiteOption] = field(default_factory=dict)
    end_warning: timedelta = timedelta(days=7)
    binds_placement: bool = True
    passing_taints: tuple[str, ...] = ()
    fs_group: bool = True
    """Whether a pod with claims gets a default `fsGroup`."""
    has_kit: bool = True
    pipeline_defaults: Resources = PIPELINE_DEFAULTS
    prices: Mapping[str, float] = field(default_factory=dict)
    """What an hour of one whole card costs, by the key of its model."""
    currency: str = ""
    spare_jobs: bool = True
    spare_grace: timedelta = timedelta(seconds=60)
    """The longest that a job beyond its lab's budget can take to give its room back."""
    booking_hours: float = 0
    booking_horizon: timedelta = timedelta(days=30)
    booking_unused: timedelta | None = timedelta(minutes=30)

    def allows_spare_jobs(self, tenant: str) -> bool:
        return self.spare_jobs and self.tenant(tenant).spare_jobs

    def partition(self, chosen: str | None) -> Partition:
        usual = next(iter(self.partitions.values()), Partition(""))
        return self.partitions.get(chosen or "", usual)

    def tenant(self, name: str) -> Tenant:
        # A lab outlives its tenant's entry in the settings, and then has no cap and cannot grow.
        return self.tenants.get(name) or Tenant(name, sizes=frozenset(), custom_resources=False)

    def tenants_of(self, person: Person) -> list[Tenant]:
        """The tenants in which this person may create labs."""
        return [tenant for tenant in self.tenants.values() if tenant.lets_create(person)]
