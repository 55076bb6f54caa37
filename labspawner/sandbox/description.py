"""The YAML file that describes the sandbox's nodes, storage classes and images."""

from importlib.resources import files
from pathlib import Path
from typing import Annotated, Literal

import yaml
from pydantic import Field, ValidationError

from labspawner.core.fields import Fields, Name, ShortText, SomeCores, SomeSize, findings
from labspawner.sandbox import SandboxError


class Gpus(Fields):
    model: ShortText
    vram: SomeSize
    count: Annotated[int, Field(ge=1, le=64)] = 1


class Taint(Fields):
    key: ShortText
    value: str = ""
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"] = "NoSchedule"


class NodeGroup(Fields):
    """With a `count` above one, the nodes are `name-1`, `name-2` and so on."""

    name: Name
    count: Annotated[int, Field(ge=1, le=1000)] = 1
    cpu: SomeCores
    memory: SomeSize
    gpus: Gpus | None = None
    labels: dict[str, str] = Field(default_factory=dict)
    taints: list[Taint] = Field(default_factory=list)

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


class Image(Fields):
    pull_seconds: Annotated[float, Field(ge=0)] = 0
    missing: bool = False


class Description(Fields):
    nodes: list[NodeGroup]
    storage_classes: list[Storage]
    images: dict[str, Image] = Field(default_factory=dict)


def load_description(path: Path | None) -> Description:
    """A section that the file leaves out is the default cluster's."""
    default = yaml.safe_load(files("labspawner.sandbox").joinpath("cluster.yaml").read_text())
    try:
        given = {} if path is None else yaml.safe_load(path.read_bytes()) or {}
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
