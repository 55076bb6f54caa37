"""The YAML file that describes the sandbox's nodes, storage classes and images."""

from importlib.resources import files
from pathlib import Path
from typing import Annotated, Literal, Self

import yaml
from pydantic import Field, ValidationError, model_validator

from labspawner.core.base.amounts import BadInput
from labspawner.core.base.fields import Fields, Name, ShortText, SomeCores, SomeSize, findings
from labspawner.core.base.text import Text
from labspawner.hub.config.shapes import HamiResourcesShape, TaintShape
from labspawner.sandbox import SandboxError

GpuKind = Literal[
    "hami",
    "hami-2.7",
    "whole",
    "unlabelled",
    "time-slicing",
    "mps",
    "mig-single",
    "mig-mixed",
    "amd",
    "dra",
]


class Slice(Fields):
    """A size of MIG slice, of which each card has `count`."""

    profile: Annotated[str, Field(pattern=r"^\d+g\.\d+gb$")]
    vram: SomeSize
    count: Annotated[int, Field(ge=1, le=7)] = 1


class Gpus(Fields):
    model: Annotated[str, Field(pattern=r"^[A-Za-z0-9]([\w .-]{0,35}[A-Za-z0-9])?$")]
    vram: SomeSize
    count: Annotated[int, Field(ge=1, le=64)] = 1
    kind: GpuKind = "hami"
    unhealthy: Annotated[int, Field(ge=0, le=64)] = 0
    replicas: Annotated[int, Field(ge=2, le=48)] = 4
    renamed: bool = False
    slices: list[Slice] = Field(default_factory=list)

    @model_validator(mode="after")
    def _slices_suit_the_kind(self) -> Self:
        ranges = {"mig-single": (1, 1), "mig-mixed": (1, 7), "dra": (0, 7)}
        fewest, most = ranges.get(self.kind, (0, 0))
        if not fewest <= len(self.slices) <= most:
            raise BadInput(
                Text(
                    "mig-single takes one entry in slices, mig-mixed and dra several, and no "
                    "other kind any."
                )
            )
        return self


class NodeGroup(Fields):
    """Nodes that are alike. With a `count` above one, they are `name-1`, `name-2` and so on."""

    name: Name
    count: Annotated[int, Field(ge=1, le=1000)] = 1
    cpu: SomeCores
    memory: SomeSize
    gpus: Gpus | None = None
    labels: dict[str, str] = Field(default_factory=dict)
    taints: list[TaintShape] = Field(default_factory=list)

    @property
    def names(self) -> list[str]:
        if self.count == 1:
            return [self.name]
        return [f"{self.name}-{number}" for number in range(1, self.count + 1)]


class Storage(Fields):
    name: Name
    default: bool = False
    shared: bool = False
    expandable: bool = False
    allowed: bool = True
    local: bool = False
    real_node: ShortText | None = None
    fails_to: Literal["provision", "attach"] | None = None


class Exit(Fields):
    code: Annotated[int, Field(ge=0, le=255)]
    message: str = ""
    reason: str = ""


class Monitoring(Fields):
    metrics_server: bool = False
    prometheus: bool = False


class Image(Fields):
    pull_seconds: Annotated[float, Field(ge=0)] = 0
    missing: bool = False
    hangs: bool = False
    exits: Exit | None = None


class HamiSettings(Fields):
    """The values of HAMi's chart that a site may change."""

    resources: HamiResourcesShape = HamiResourcesShape()
    memory_factor: Annotated[int, Field(ge=1)] = 1
    memory_scaling: Annotated[float, Field(gt=0, le=100)] = 1


class Description(Fields):
    nodes: list[NodeGroup]
    storage_classes: list[Storage]
    images: dict[str, Image] = Field(default_factory=dict)
    monitoring: Monitoring = Monitoring()
    hami: HamiSettings = HamiSettings()

    @property
    def has_hami(self) -> bool:
        return any(group.gpus and group.gpus.kind.startswith("hami") for group in self.nodes)


def load_description(path: Path | None) -> Description:
    """Read a description. A section that the file leaves out is the default cluster's."""
    default = yaml.safe_load(files("labspawner.sandbox").joinpath("cluster.yaml").read_text())
    try:
        given = {} if path is None else yaml.safe_load(path.read_bytes())
        description = Description.model_validate(
            default | given if isinstance(given, dict) else given
        )
    except OSError as error:
        raise SandboxError(f"Cannot read --cluster {path}: {error.strerror}.") from error
    except yaml.YAMLError as error:
        raise SandboxError(f"--cluster {path} is not valid YAML: {error}") from error
    except ValidationError as error:
        lines = [f"  {field or 'the file'}: {text}" for field, text in findings(error)]
        raise SandboxError("\n".join([f"--cluster {path} has errors:", *lines])) from error
    names = [name for group in description.nodes for name in group.names]
    if repeated := sorted({name for name in names if names.count(name) > 1}):
        raise SandboxError(f"--cluster {path} names these nodes twice: {', '.join(repeated)}.")
    return description
