"""The nested values of `c.Labs`."""

from datetime import timedelta
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from labspawner.cluster.gpus.declared import Declaration
from labspawner.cluster.gpus.resources import NVIDIA, vendor_of
from labspawner.core.amounts import BadInput
from labspawner.core.fields import Cores, Fields, ShortText, Size, SomeCores, SomeSize
from labspawner.core.hardware import Node, Pool, Taint
from labspawner.core.policy import (
    LABS_PER_PERSON,
    LAUNCH_DEFAULTS,
    SIDECAR_DEFAULTS,
    Configuration,
    Limit,
    Partition,
    Tenant,
)
from labspawner.core.resources import Resource
from labspawner.core.text import Text, _, quoted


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

    def named(self, name: str) -> Tenant:
        limit = self.limit.model_dump(exclude_none=True)
        return Tenant(
            name,
            frozenset(self.groups),
            {Resource(key): limit[key] for key in limit},
            None if self.creators is None else frozenset(self.creators),
            None if self.sizes is None else frozenset(self.sizes),
            # A list of sizes would limit nothing if any amounts could be asked for instead.
            self.sizes is None if self.custom_resources is None else self.custom_resources,
            self.labs_per_person,
        )


class LaunchDefaultsShape(Fields):
    cpu: SomeCores = LAUNCH_DEFAULTS.cpu
    memory: SomeSize = LAUNCH_DEFAULTS.memory
    workspace: SomeSize = LAUNCH_DEFAULTS.disk


class SidecarDefaultsShape(Fields):
    cpu: SomeCores = SIDECAR_DEFAULTS.cpu
    memory: SomeSize = SIDECAR_DEFAULTS.memory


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
            self.title or name,
            self.description,
            self.environment,
            self.labels,
            tuple(self.volumes),
            tuple(self.volume_mounts),
            self.service_account,
        )
