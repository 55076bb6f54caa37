"""Variables and secrets that a person gives their own work, and the names that they may have."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any

from pydantic import PlainValidator

from labspawner.core.base.amounts import BadInput
from labspawner.core.base.text import _, quoted

MOST_VARIABLES = 64
_LONGEST_NAME = 64
_MOST_BYTES_IN_ALL = 16 * 1024
_MOST_BYTES_OF_A_SECRET = 32 * 1024
_NAME = re.compile(rf"[A-Za-z_][A-Za-z0-9_]{{0,{_LONGEST_NAME - 1}}}")
# Safety does not rest on this list, since variables are set only in the user's own processes.
# These would lift a cooperative VRAM cap, cut the notebook off from the hub, or do nothing.
_KEPT = re.compile(
    r"(NVIDIA|CUDA_DEVICE_(MEMORY|SM)|CUDA_MPS|LIBCUDA|JUPYTERHUB|JPY|LAB|CHOWN)_.*"
    r"|CUDA_(DISABLE_CONTROL|OVERSUBSCRIBE|TASK_PRIORITY)|GPU_CORE_UTILIZATION_POLICY"
    r"|ACTIVE_OOM_KILLER|LD_(PRELOAD|AUDIT)|NB_(UID|GID|USER|GROUP)|GRANT_SUDO"
)


@dataclass(frozen=True)
class Secret:
    """What the hub knows of a secret, which is never its value. With no `user` it is shared."""

    name: str
    user: str | None
    id: str
    time: datetime


def variable_name(given: object) -> str:
    if not (isinstance(given, str) and _NAME.fullmatch(given)):
        # It is not repeated, since it may be a value that was pasted in the wrong place.
        text = _(
            "A name has up to {most} letters, digits and underscores, and no digit first, "
            "such as HF_TOKEN.",
            most=_LONGEST_NAME,
        )
        raise BadInput(text)
    if _KEPT.fullmatch(given):
        text = _("{name} is the hub's or the cluster's to set. Choose another name.", name=given)
        raise BadInput(text)
    return given


def _size_of(value: object) -> int | None:
    """Its bytes, or None if no variable could hold it."""
    if not isinstance(value, str) or "\0" in value:
        return None
    encoded = value.encode(errors="ignore")
    return len(encoded) if encoded.decode() == value else None


def _variables(given: object) -> dict[str, str]:
    if not isinstance(given, dict):
        raise BadInput(_("It must be an object of names and values."))
    if len(given) > MOST_VARIABLES:
        raise BadInput(_("It can have at most {most} entries.", most=MOST_VARIABLES))
    total = 0
    for name, value in given.items():
        variable_name(name)
        if (size := _size_of(value)) is None:
            raise BadInput(_("The value of {name} must be text.", name=quoted(name)))
        total += size
    if total > _MOST_BYTES_IN_ALL:
        raise BadInput(_("It is larger than {size} KiB.", size=_MOST_BYTES_IN_ALL // 1024))
    return dict(given)


def _secret_value(given: object) -> str:
    if given == "":
        raise BadInput(_("It is required."))
    if (size := _size_of(given)) is None:
        raise BadInput(_("It must be text."))
    if size > _MOST_BYTES_OF_A_SECRET:
        raise BadInput(_("It is larger than {size} KiB.", size=_MOST_BYTES_OF_A_SECRET // 1024))
    return str(given)


VariableName = Annotated[str, PlainValidator(variable_name)]
Variables = Annotated[dict[str, str], PlainValidator(_variables)]
SecretValue = Annotated[str, PlainValidator(_secret_value)]


def without_values(options: Mapping[str, Any]) -> Mapping[str, Any]:
    """Options as other people see them. Tokens end up in variables, as they do in commands."""
    variables = options.get("env")
    if not isinstance(variables, dict):
        return options
    return {**options, "env": dict.fromkeys(variables, "…")}
