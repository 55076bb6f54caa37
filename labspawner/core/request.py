"""A launch as admission sees it, and what admission makes of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from labspawner.core.cards import CardKind, GpuAsk, Vendor
from labspawner.core.hardware import Constraints, Needs, Toleration
from labspawner.core.holdings import Volume, Workload
from labspawner.core.labs import Lab, Person
from labspawner.core.options import LaunchOptions
from labspawner.core.refusals import Kind
from labspawner.core.resources import NOTHING, Resources
from labspawner.core.site_storage import SiteMount

Key = tuple[Kind, str, str]


@dataclass(frozen=True)
class Template:
    """What the operator's settings and the chosen environment put in the pod."""

    cpu: int | None = None
    memory: int | None = None
    gpus: int = 0
    vram: int | None = None
    gpu_vendor: Vendor | None = None
    gpu_resource: str | None = None
    unusable_vendors: frozenset[Vendor] = frozenset()
    """Those whose cards the environment is marked as having no libraries for."""
    beside: Resources = NOTHING
    """Taken by the containers that run beside the main one."""
    before: Resources = NOTHING
    """The most that is taken while init containers run."""
    constraints: Constraints = field(default_factory=Constraints)
    gpu_tolerations: tuple[Toleration, ...] = ()
    has_hooks: bool = False
    storage_class: str | None = None
    mount_paths: tuple[str, ...] = ()
    claims: tuple[str, ...] = ()
    """Those that it mounts besides the home."""
    stray_home: str | None = None
    """A home or working folder that no lasting volume is under."""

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
    choices: Mapping[str, str] = field(default_factory=dict)
    """The environment's own options, which fixes must carry along."""
    kind: Kind = Kind.NOTEBOOK
    belongs_to: str | None = None
    """The id of the lab in which a notebook of this name already is."""
    measured: Footprint | None = None
    """Known once hooks have had their say. It then stands in for the options' amounts."""
    actor: str | None = None
    """Who asked, if it was not the person themselves."""

    workspace_of: str | None = None
    """For a job, the notebook whose workspace is its home. With None it has no lasting home."""

    @property
    def home(self) -> str | None:
        return self.name if self.kind is Kind.NOTEBOOK else self.workspace_of

    @property
    def key(self) -> Key:
        """A notebook's name is unique to its person, and a job's to its lab."""
        return (
            self.kind,
            self.user if self.kind is Kind.NOTEBOOK else self.options.lab or "",
            self.name,
        )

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


@dataclass(frozen=True)
class Plan:
    """A request with every default filled in. `cpu` and `memory` are the main container's."""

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
    """Those on which it is expected to land."""
    needs_new_node: bool = False
    site_mounts: tuple[SiteMount, ...] = ()

    @property
    def volumes(self) -> list[Volume]:
        return [*filter(None, [self.workspace]), *(mount.volume for mount in self.mounts)]

    @property
    def demand(self) -> Resources:
        return self.workload.demand + Resources(disk=sum(each.size for each in self.new_volumes))
