"""Launch options: what a person asks for, before any default is filled in."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import Field

from labspawner.core.base.fields import Fields, ShortText, Size, SomeCores, SomeSize, read
from labspawner.core.base.refusals import Refusal
from labspawner.core.base.resources import Resource
from labspawner.core.model.cards import Vendor
from labspawner.core.model.variables import MOST_VARIABLES, VariableName, Variables

UNLISTED = "--unlisted-choice"
"""KubeSpawner's suffix for an environment's option that is typed in."""
MOST_GPUS = 1024
MOST_MOUNTS = 64
NO_GPU = {"gpus": 0, "vram": None, "gpu_model": None, "gpu_vendor": None}


class WorkspaceOptions(Fields):
    size: SomeSize | None = None
    storage_class: ShortText | None = None


class VolumeOptions(Fields):
    """A volume to mount. With a `size`, a data volume that does not exist yet is created."""

    name: ShortText
    mount_path: ShortText | None = None
    read_only: bool = False
    size: SomeSize | None = None
    storage_class: ShortText | None = None


class LaunchOptions(Fields):
    """A launch's options. An amount that is None comes from the environment or the defaults."""

    lab: ShortText | None = None
    profile: ShortText | None = None
    cpu: SomeCores | None = None
    memory: SomeSize | None = None
    gpus: Annotated[int, Field(ge=0, le=MOST_GPUS)] | None = None
    vram: Size | None = None
    gpu_model: ShortText | None = None
    gpu_vendor: Annotated[Vendor, Field(strict=False)] | None = None
    workspace: WorkspaceOptions | None = None
    volumes: Annotated[list[VolumeOptions], Field(max_length=MOST_MOUNTS)] | None = None
    configurations: Annotated[list[ShortText], Field(max_length=MOST_MOUNTS)] | None = None
    partition: ShortText | None = None
    env: Variables | None = None
    secrets: Annotated[list[VariableName], Field(max_length=MOST_VARIABLES)] | None = None

    def to_json(self) -> dict[str, Any]:
        """The options as the API takes them, so that reading them back changes nothing."""
        options = self.model_dump(mode="json", exclude_none=True)
        for resource in (Resource.CPU, Resource.MEMORY, Resource.VRAM):
            if resource in options:
                options[resource.value] = resource.public(options[resource])
        for volume in (options.get("workspace", {}), *options.get("volumes", ())):
            if "size" in volume:
                volume["size"] = Resource.DISK.public(volume["size"])
        return options


PERSONAL_KEYS = ("env", "secrets")
"""The options that are for a person's own processes. No default sets them, and no hook sees them.

A site or a profile that has an option of such a name keeps it, in place of ours.
"""
COMMON_KEYS = tuple(key for key in LaunchOptions.model_fields if key not in PERSONAL_KEYS)


def read_options(given: Mapping[str, Any], choices: Mapping[str, Any]) -> LaunchOptions:
    """Read every key but `choices`, which are the chosen environment's own."""
    return read(LaunchOptions, {key: value for key, value in given.items() if key not in choices})


def are_alike(one: Mapping[str, Any], other: Mapping[str, Any], choices: Mapping[str, Any]) -> bool:
    """Whether both ask for the same, however they write it, as "4Gi" and "4 GiB" do."""
    if any(one.get(key) != other.get(key) for key in choices):
        return False
    try:
        return read_options(one, choices) == read_options(other, choices)
    except Refusal:
        return False


def without_gpu(given: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in {**given, **NO_GPU}.items() if value is not None}


def once_volumes_exist(given: Mapping[str, Any]) -> dict[str, Any]:
    """Admitted options as they are saved, so that a deleted volume does not come back empty."""
    volumes = given.get("volumes")
    if not isinstance(volumes, list):
        return dict(given)
    creation = ("size", "storage_class")
    mounts = [{key: each[key] for key in each if key not in creation} for each in volumes]
    return {**given, "volumes": mounts}
