"""The nested values of `c.Labs`."""

import re
from collections.abc import Mapping
from datetime import timedelta
from posixpath import normpath
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import AfterValidator, Field, model_validator

from labspawner.cluster.gpus.declared import Declaration
from labspawner.cluster.gpus.hami import USUAL_NAMES
from labspawner.cluster.gpus.resources import NVIDIA, vendor_of
from labspawner.core.admission.pre_launch import PreLaunch
from labspawner.core.base.amounts import BadInput
from labspawner.core.base.fields import Cores, Fields, Name, ShortText, Size, SomeCores, SomeSize
from labspawner.core.base.paths import HOME
from labspawner.core.base.resources import Resource
from labspawner.core.base.text import Text, _, quoted
from labspawner.core.model.cards import model_key
from labspawner.core.model.hardware import Node, Pool, Taint
from labspawner.core.model.job_spec import YIELDING_KEYS, JobSpec
from labspawner.core.model.options import COMMON_KEYS
from labspawner.core.model.policy import (
    LABS_PER_PERSON,
    LAUNCH_DEFAULTS,
    PIPELINE_DEFAULTS,
    SIDECAR_DEFAULTS,
    Configuration,
    Limit,
    Partition,
    SiteOption,
    Tenant,
)
from labspawner.core.model.site_storage import SiteMount, SiteVolume, is_sound_template

Value = TypeVar("Value")
_Count = Annotated[int, Field(ge=0, le=1_000_000)]
Price = Annotated[float, Field(ge=0, le=1e9, allow_inf_nan=False)]


def by_model(given: Mapping[str, Value]) -> dict[str, Value]:
    return {model_key(model): value for model, value in given.items()}


def _once_each(given: dict[str, int]) -> dict[str, int]:
    if len(by_model(given)) < len(given):
        raise BadInput(Text("It names one model twice."))
    return given


class LimitShape(Fields):
    cpu: Cores | None = None
    memory: Size | None = None
    vram: Size | None = None
    disk: Size | None = None


class TenantShape(Fields):
    groups: list[ShortText] = Field(default_factory=list)
    limit: LimitShape = LimitShape()
    creators: list[ShortText] | None = None
    sizes: list[ShortText] | None = None
    custom_resources: bool | None = None
    labs_per_person: Annotated[int, Field(ge=1)] = LABS_PER_PERSON
    guarantee: Annotated[dict[ShortText, _Count], AfterValidator(_once_each)] = Field(
        default_factory=dict
    )
    spare_jobs: bool = True

    def named(self, name: str) -> Tenant:
        limit = self.limit.model_dump(exclude_none=True)
        # A list of sizes would limit nothing if any amounts could be asked for instead.
        is_custom = self.sizes is None if self.custom_resources is None else self.custom_resources
        return Tenant(
            name,
            groups=frozenset(self.groups),
            limit={Resource(key): limit[key] for key in limit},
            creators=None if self.creators is None else frozenset(self.creators),
            sizes=None if self.sizes is None else frozenset(self.sizes),
            custom_resources=is_custom,
            labs_per_person=self.labs_per_person,
            guarantee={model: number for model, number in self.guarantee.items() if number},
            spare_jobs=self.spare_jobs,
        )


class LaunchDefaultsShape(Fields):
    cpu: SomeCores = LAUNCH_DEFAULTS.cpu
    memory: SomeSize = LAUNCH_DEFAULTS.memory
    workspace: SomeSize = LAUNCH_DEFAULTS.disk


class SidecarDefaultsShape(Fields):
    cpu: SomeCores = SIDECAR_DEFAULTS.cpu
    memory: SomeSize = SIDECAR_DEFAULTS.memory


class PipelineDefaultsShape(Fields):
    cpu: SomeCores = PIPELINE_DEFAULTS.cpu
    memory: SomeSize = PIPELINE_DEFAULTS.memory


def _gpu_resource(name: str) -> str:
    if vendor_of(name) is None:
        raise BadInput(_("{given} cannot be used here.", given=quoted(name)))
    return name


class _Cards(Fields):
    vram: SomeSize
    model: ShortText = "GPU"
    resource: Annotated[str, AfterValidator(_gpu_resource)] = NVIDIA
    shares: Annotated[int, Field(ge=1, le=64)] = 1

    def on(self, labels: dict[str, str]) -> Declaration:
        return Declaration(labels, self.resource, self.model, self.vram, self.shares)


class GpuNodesShape(_Cards):
    labels: dict[ShortText, str] = Field(default_factory=dict)


class _PoolCards(_Cards):
    count: Annotated[int, Field(ge=1, le=64)] = 1


def _resource_name(name: str) -> str:
    if not re.fullmatch(r"[-.a-z0-9]{1,253}/[-.\w]{1,63}", name):
        raise BadInput(_("It must be the name of a resource, such as {name}.", name=NVIDIA))
    return name


_ResourceName = Annotated[str, AfterValidator(_resource_name)]


class HamiResourcesShape(Fields):
    count: _ResourceName = USUAL_NAMES.count
    memory: _ResourceName = USUAL_NAMES.memory
    percentage: _ResourceName = USUAL_NAMES.percentage
    cores: _ResourceName = USUAL_NAMES.cores


HeaderName = Annotated[str, Field(pattern=r"^[-\w]+$")]


class TaintShape(Fields):
    key: ShortText
    value: str = ""
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"] = "NoSchedule"


def _not_empty(labels: dict[str, str]) -> dict[str, str]:
    if not labels:
        raise BadInput(_("It is required."))
    return labels


class PoolShape(Fields):
    labels: Annotated[dict[ShortText, str], AfterValidator(_not_empty)]
    cpu: SomeCores
    memory: SomeSize
    gpus: _PoolCards | None = None
    taints: list[TaintShape] = Field(default_factory=list)
    max_nodes: Annotated[int, Field(ge=1)] | None = None

    def named(self, name: str) -> Pool:
        node = Node(
            name,
            self.cpu,
            self.memory,
            cards=self.gpus.on(self.labels).cards(self.gpus.count) if self.gpus else (),
            labels=self.labels,
            taints=tuple(
                Taint(each.key, each.value, each.effect)
                for each in self.taints
                if each.effect != "PreferNoSchedule"
            ),
            future=True,
        )
        return Pool(node, self.max_nodes)


class _WorkLimit(Fields):
    cpu: Cores | None = None
    memory: Size | None = None
    vram: Size | None = None
    gpus: Annotated[int, Field(ge=0)] | None = None


class PersonLimitShape(_WorkLimit):
    running: Annotated[int, Field(ge=1)] | None = None

    def limit(self) -> Limit:
        return Limit(self.cpu, self.memory, self.vram, self.gpus, self.running)


class PartitionShape(_WorkLimit):
    hours: Annotated[float, Field(gt=0, le=100_000)] | None = None
    priority: int = 0

    def named(self, name: str) -> Partition:
        limit = Limit(self.cpu, self.memory, self.vram, self.gpus)
        return Partition(
            name, limit, timedelta(hours=self.hours) if self.hours else None, self.priority
        )


class ConfigurationShape(Fields):
    title: ShortText | None = None
    description: str = ""
    environment: dict[ShortText, str] = Field(default_factory=dict)
    labels: dict[ShortText, str] = Field(default_factory=dict)
    volumes: list[dict[str, Any]] = Field(default_factory=list)
    volume_mounts: list[dict[str, Any]] = Field(default_factory=list)
    service_account: ShortText | None = None

    @model_validator(mode="after")
    def _mounts_its_own_volumes(self) -> Self:
        names = [volume.get("name") for volume in self.volumes]
        if not all(
            each.get("name") in names and "mountPath" in each for each in self.volume_mounts
        ):
            raise BadInput(
                Text("Each of volume_mounts needs a mountPath, and the name of one of volumes.")
            )
        return self

    def named(self, name: str) -> Configuration:
        return Configuration(
            title=self.title or name,
            description=self.description,
            environment=self.environment,
            labels=self.labels,
            volumes=tuple(self.volumes),
            mounts=tuple(self.volume_mounts),
            service_account=self.service_account,
        )


class _NfsShape(Fields):
    server: ShortText
    path: Annotated[str, Field(pattern="^/")]


class VolumeSourceShape(Fields):
    nfs: _NfsShape | None = None
    csi: dict[str, Any] | None = None

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if (self.nfs is None) == (self.csi is None) or not (
            self.nfs or "driver" in (self.csi or ())
        ):
            raise BadInput(Text("Give nfs, or csi with its driver, and not both."))
        return self

    def source(self) -> dict[str, Any]:
        return self.model_dump(include={"nfs", "csi"}, exclude_none=True)


class SiteVolumeShape(VolumeSourceShape):
    sub_path: str = ""
    mount_path: Annotated[str, Field(pattern="^/[^:{}]+$")]
    read_only: bool = False
    tenants: list[Name] = Field(default_factory=list)
    labs: list[Name] = Field(default_factory=list)

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        folder = f"{self.nfs.path if self.nfs else ''}/{self.sub_path}"
        if self.sub_path.startswith("/") or not is_sound_template(folder):
            fault = (
                "A path can have {{user}} or {{lab}}, one to a folder, and no “..”. sub_path "
                "is relative."
            )
        elif re.search(r"\{(user|lab)\}", str(self.csi)):
            fault = "With csi, only sub_path can have {{user}} or {{lab}}."
        elif normpath(self.mount_path) == HOME and ("{user}" not in folder or self.read_only):
            fault = "A home must be writable, and have {{user}} in its path."
        else:
            return self
        raise BadInput(Text(fault))

    def named(self, name: str) -> SiteVolume:
        mount = SiteMount(
            name, self.source(), self.sub_path, normpath(self.mount_path), self.read_only
        )
        return SiteVolume(mount, frozenset(self.tenants), frozenset(self.labs))


_OUR_KEYS = {
    "name",
    "wait",
    *COMMON_KEYS,
    *(JobSpec.model_fields.keys() - YIELDING_KEYS),
    *PreLaunch.model_fields,
}


def _not_ours(key: str) -> str:
    if key in _OUR_KEYS:
        raise BadInput(Text("A launch in a lab has an option of that name already."))
    return key


SiteKey = Annotated[ShortText, AfterValidator(_not_ours)]


class SiteOptionShape(Fields):
    title: ShortText | None = None
    choices: list[str | bool | int | float] = Field(default_factory=list)
    pattern: re.Pattern[str] | None = None
    default: str | bool | int | float | None = None

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        if bool(self.choices) == (self.pattern is not None):
            raise BadInput(Text("Give choices or a pattern, and not both."))
        if self.choices and self.default not in (None, *self.choices):
            raise BadInput(Text("The default must be one of the choices."))
        return self

    def named(self, key: str) -> SiteOption:
        default = next(iter(self.choices), None) if self.default is None else self.default
        pattern = self.pattern.pattern if self.pattern else ""
        return SiteOption(self.title or key, tuple(self.choices), pattern, default)
