"""A lab's defaults and its limit for each member: how they are written, and the defaults' use."""

from collections.abc import Callable, Mapping
from typing import Annotated, Any

from pydantic import Field

from labspawner.core.base.fields import Fields, Size, SomeCores, SomeSize
from labspawner.core.base.resources import Resource
from labspawner.core.ledger.ledger import Ledger
from labspawner.core.model.holdings import Volume
from labspawner.core.model.labs import Lab, Person, Role
from labspawner.core.model.options import COMMON_KEYS, PERSONAL_KEYS

_OF_A_GPU = ("vram", "gpu_model", "gpu_vendor")


class MemberLimit(Fields):
    cpu: SomeCores | None = None
    memory: SomeSize | None = None
    vram: Size | None = None
    disk: SomeSize | None = None
    running: Annotated[int, Field(ge=1, le=10_000)] | None = None

    def amounts(self) -> dict[str, int]:
        return self.model_dump(exclude_none=True)


def limit_as(limit: Mapping[str, int], write: Callable[[Resource, int], object]) -> dict[str, Any]:
    return {
        key: most if key == "running" else write(Resource(key), most) for key, most in limit.items()
    }


def with_defaults(
    lab: Lab | None, ledger: Ledger, given: Mapping[str, Any], usual_gpus: int = 0
) -> dict[str, Any]:
    """Launch options over the lab's defaults. `usual_gpus` is the environment's own number."""
    if lab is None or not lab.defaults:
        return dict(given)
    # Only kubectl could have put variables there. A site's own option of that name is one value.
    defaults = {
        key: value
        for key, value in lab.defaults.items()
        if not (key in PERSONAL_KEYS and isinstance(value, dict | list))
    }
    if given.get("profile") not in (None, "", defaults.get("profile")):
        defaults = {key: value for key, value in defaults.items() if key in COMMON_KEYS}
    # One that has been deleted must not keep a whole class from starting.
    defaults["volumes"] = [
        each for each in default_mounts(lab) if ledger.volume(lab.namespace, each["name"])
    ]
    options = defaults | {key: value for key, value in given.items() if value is not None}
    return {
        key: value
        for key, value in options.items()
        if options.get("gpus", usual_gpus) or key in given or key not in _OF_A_GPU
    }


def is_kept_from_writing(lab: Lab, person: Person, volume: Volume) -> bool:
    """Whether the lab's defaults mount this volume read-only, which binds everyone below editor."""
    is_the_courses = any(
        each["name"] == volume.name and each.get("read_only") for each in default_mounts(lab)
    )
    return is_the_courses and not lab.grants(person, Role.EDITOR)


def default_mounts(lab: Lab) -> list[dict[str, Any]]:
    return mounts_in(lab.defaults)


def mounts_in(options: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The volumes that stored options name. They may have been written with kubectl."""
    listed = options.get("volumes")
    return [
        each
        for each in (listed if isinstance(listed, list) else ())
        if isinstance(each, dict) and isinstance(each.get("name"), str)
    ]
