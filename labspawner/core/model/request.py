"""A launch as admission sees it, and what admission makes of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Any

from labspawner.core.base.paths import HOME
from labspawner.core.base.refusals import Kind
from labspawner.core.base.resources import NOTHING, Resource, Resources
from labspawner.core.model.bookings import Booking
from labspawner.core.model.cards import CardKind, GpuAsk, Vendor
from labspawner.core.model.hardware import CardKey, Constraints, Needs, Toleration
from labspawner.core.model.holdings import Volume, Workload
from labspawner.core.model.labs import Lab, Person
from labspawner.core.model.options import LaunchOptions
from labspawner.core.model.site_storage import SiteMount
from labspawner.core.model.variables import Secret

Key = tuple[Kind, str, str]


@dataclass(frozen=True)
class Range:
    """What an environment says of CPU or of memory."""

    guarantee: int | None = None
    limit: int | None = None
    hub_guarantee: int | None = None
    """The hub-wide guarantee, which counts only under a limit larger than the lab's budget."""

    def settle(self, named: int | None, usual: int, budget: int) -> tuple[int, int]:
        """What is reserved, and the most that may be used. A named amount is both."""
        if named:
            return named, named
        if self.guarantee:
            limit = self.limit or max(self.guarantee, budget)
            return min(self.guarantee, limit), limit
        limit = self.limit or usual
        if self.limit and self.hub_guarantee and limit > budget:
            return min(self.hub_guarantee, limit), limit
        return limit, limit


@dataclass(frozen=True)
class Layout:
    """Where the operator's pod keeps files."""

    homes: tuple[str, ...] = (HOME,)
    """The person's home, then its other names."""
    mount_paths: tuple[str, ...] = ()
    """Where the main container has mounts."""
    claims: tuple[tuple[str, str], ...] = ()
    """Each claim that it needs in the lab, with the path at which it is mounted."""
    has_site_home: bool = False
    """Whether the person's home outside labs is at /home/jovyan, so that it needs no workspace."""
    has_other_home: bool = False
    """Whether it is on a lasting volume at another path, where it stays beside the workspace."""
    unsafe_folder: str | None = None
    """A folder for work that is on no lasting volume, and where the workspace cannot go."""


@dataclass(frozen=True)
class Template:
    """What the operator's settings and the chosen environment put in the pod."""

    cpu: Range = Range()
    memory: Range = Range()
    gpus: int = 0
    vram: int | None = None
    gpu_vendor: Vendor | None = None
    gpu_resource: str | None = None
    gpu_cores: int = 0
    unusable_vendors: frozenset[Vendor] = frozenset()
    """The vendors whose cards the environment is marked as having no libraries for."""
    beside: Resources = NOTHING
    """What the containers that run beside the main one take."""
    before: Resources = NOTHING
    """The most that is taken while init containers run."""
    constraints: Constraints = field(default_factory=Constraints)
    gpu_tolerations: tuple[Toleration, ...] = ()
    has_hooks: bool = False
    storage_class: str | None = None
    layout: Layout = Layout()
    is_privileged: bool = False

    @property
    def gpu_constraints(self) -> Constraints:
        tolerations = self.constraints.tolerations + self.gpu_tolerations
        return replace(self.constraints, tolerations=tolerations)


@dataclass(frozen=True)
class Footprint:
    """What a finished manifest really takes."""

    demand: Resources
    needs: Needs
    gpus_as_planned: bool = False
    """Whether hooks left the GPUs alone, so that the cards are still ours to choose."""


@dataclass(frozen=True)
class Request:
    id: str
    person: Person
    name: str
    options: LaunchOptions
    template: Template = field(default_factory=Template)
    choices: Mapping[str, Any] = field(default_factory=dict)
    """The environment's and the site's own options, which fixes must carry along."""
    kind: Kind = Kind.NOTEBOOK
    belongs_to: str | None = None
    """The id of the lab in which a notebook of this name already is."""
    measured: Footprint | None = None
    """The finished pod's footprint, once hooks have run. It replaces the options' amounts."""
    admitted_gpu: GpuAsk | None = None
    """The size of card that an earlier check of this launch chose, which is tried first."""
    actor: str | None = None
    """Who asked, if it was not the person themselves."""
    user_options: Mapping[str, Any] = field(default_factory=dict)
    """The options as the site's own code gets them: as given, over every default."""
    workspace_of: str | None = None
    """For a job, the notebook whose workspace is its home. With None it has no lasting home."""
    profile_keys: frozenset[str] = frozenset()
    """The names of its profile's own options, given or not."""
    array: str | None = None
    """For a task, the name of its array, whose place in the waitlist it has."""
    time_limit: timedelta | None = None
    """A job's own. Its partition's may be shorter."""
    is_spare: bool = False

    @property
    def home(self) -> str | None:
        return self.name if self.kind is Kind.NOTEBOOK else self.workspace_of

    @property
    def key(self) -> Key:
        """The waitlist's key. A notebook's name is unique to its user, and a job's to its lab."""
        scope = self.user if self.kind is Kind.NOTEBOOK else self.options.lab or ""
        return self.kind, scope, self.array or self.name

    @property
    def user(self) -> str:
        return self.person.name or ""


@dataclass(frozen=True)
class Mount:
    volume: Volume
    path: str
    read_only: bool


@dataclass(frozen=True)
class Tie:
    """The node that a launch must go to, because `holder` has `volume` mounted there."""

    node: str
    volume: Volume
    holder: Workload
    can_give_way: bool = False
    """Whether the holder is a spare job, which leaves if the launch has to go elsewhere."""


@dataclass(frozen=True)
class Plan:
    """A request with every default filled in. The main container reserves `cpu` and `memory`."""

    lab: Lab
    workload: Workload
    cpu: int
    memory: int
    gpu: GpuAsk | None
    workspace: Volume | None
    new_volumes: tuple[Volume, ...]
    mounts: tuple[Mount, ...] = ()
    tie: Tie | None = None
    whole_cards: bool = False
    """Whether its VRAM is the size of a card that cannot be divided."""
    cards: tuple[CardKind, ...] = ()
    """The kind of each card on which it is expected to land."""
    needs_new_node: bool = False
    site_mounts: tuple[SiteMount, ...] = ()
    limits: Resources = NOTHING
    """The most CPU and memory that the main container may use."""
    has_site_home: bool = False
    """Whether the person's own folder on the site's storage takes the workspace's place."""
    variables: Mapping[str, str] = field(default_factory=dict)
    secrets: tuple[Secret, ...] = ()
    booking: Booking | None = None
    """The booking that it runs on, in place of its lab's budget."""
    own_cards: frozenset[CardKey] = frozenset()
    """Those that are promised to its lab or tenant, which it takes first."""
    closed_cards: frozenset[CardKey] = frozenset()
    makes_room: bool = False
    """Whether spare jobs have to give way for it."""

    @property
    def places_to_try(self) -> list[Needs]:
        """Its needs on its own cards, and then on all that are not promised to others."""
        needs = self.workload.needs
        if not (self.own_cards or self.closed_cards or self.booking):
            return [needs]
        scope = needs.scope._replace(closed=self.closed_cards)
        on_its_own = replace(needs, scope=scope._replace(only=self.own_cards))
        if self.booking:
            return [on_its_own]
        return [*([on_its_own] if self.own_cards else ()), replace(needs, scope=scope)]

    @property
    def charged(self) -> Resources:
        """What it adds to its lab's and its tenant's use. New volumes always count."""
        return self.demand if self.workload.is_budgeted else Resources(disk=self.demand.disk)

    @property
    def bursts(self) -> list[Resource]:
        """The resources of which it may use more than it reserves."""
        reserved = Resources(self.cpu, self.memory)
        return [each for each in Resource if self.limits[each] > reserved[each]]

    @property
    def volumes(self) -> list[Volume]:
        return [*filter(None, [self.workspace]), *(mount.volume for mount in self.mounts)]

    @property
    def demand(self) -> Resources:
        return self.workload.demand + Resources(disk=sum(each.size for each in self.new_volumes))
