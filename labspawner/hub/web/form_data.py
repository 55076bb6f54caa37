"""Between the launch form's fields and launch options."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any

from labspawner.client.volumes import volume_from_text
from labspawner.core.base.amounts import BadInput, parse_amount
from labspawner.core.base.resources import Resource
from labspawner.core.model.options import UNLISTED

FormData = Mapping[str, Sequence[Any]]

OTHER_CHOICE = "unlisted-choice"

_AMOUNTS = {
    "cpu": Resource.CPU,
    "memory": Resource.MEMORY,
    "vram": Resource.VRAM,
    "workspace_size": Resource.DISK,
}
_WORKSPACE = {"workspace_size": "size", "workspace_storage_class": "storage_class"}
_PLAIN = ("lab", "profile", "cpu", "memory", "gpus", "vram", "gpu_model", "gpu_vendor", "partition")
_TICK = "configuration-"
SITE_PREFIX = "site-option-"


def first_values(form: FormData) -> dict[str, str]:
    return {
        key: values[0].strip()
        for key, values in form.items()
        if values and isinstance(values[0], str)
    }


def choice_prefix(slug: str) -> str:
    """KubeSpawner's own spelling, so that links made for it keep working."""
    return f"profile-option-{slug}--"


def options_from_fields(fields: Mapping[str, str], site_keys: Collection[str]) -> dict[str, Any]:
    """An empty field is left to its default. Anything wrong is left for admission to name."""
    given = {key: value for key, value in fields.items() if value}
    options: dict[str, Any] = {key: given[key] for key in _PLAIN if key in given}
    with suppress(KeyError, ValueError):
        options["gpus"] = int(options["gpus"])
    if workspace := {key: given[field] for field, key in _WORKSPACE.items() if field in given}:
        options["workspace"] = workspace
    if ticked := [key.removeprefix(_TICK) for key in given if key.startswith(_TICK)]:
        options["configurations"] = ticked
    for key in site_keys:
        if value := given.get(SITE_PREFIX + key) or given.get(key):
            options[key] = value
    return options | choices_from_fields(given)


def volumes_from_form(form: FormData) -> list[dict[str, Any]]:
    return [volume_from_text(str(given)) for given in form.get("volume", ())]


def variables_from_form(form: FormData) -> dict[str, Any]:
    """`env` and `secrets`, from a form that was sent without its script."""
    lines = (line for text in form.get("labs-env", ()) for line in str(text).splitlines())
    pairs = (line.partition("=") for line in lines if line.strip())
    options = {
        "env": {name.strip(): value if sign else None for name, sign, value in pairs},
        "secrets": list(map(str, form.get("labs-secret", ()))),
    }
    return {key: value for key, value in options.items() if value}


def choices_from_fields(fields: Mapping[str, str]) -> dict[str, str]:
    prefix = choice_prefix(fields.get("profile", ""))
    choices = {
        key.removeprefix(prefix): value
        for key, value in fields.items()
        if key.startswith(prefix) and value
    }
    # The text box counts only while its list says "Other".
    listed = {key: value for key, value in choices.items() if value != OTHER_CHOICE}
    return {
        key: value
        for key, value in listed.items()
        if not (key.endswith(UNLISTED) and key.removesuffix(UNLISTED) in listed)
    }


def fields_from_options(options: object, site_keys: Collection[str] = ()) -> dict[str, str]:
    if not isinstance(options, Mapping) or not options:
        return {}
    flat = {key: value for key, value in options.items() if key in _PLAIN}
    if isinstance(workspace := options.get("workspace"), Mapping):
        flat |= {field: workspace.get(key) for field, key in _WORKSPACE.items()}
    if isinstance(ticked := options.get("configurations"), list):
        flat |= {f"{_TICK}{name}": "on" for name in ticked}
    flat |= {SITE_PREFIX + key: options.get(key) for key in site_keys}
    prefix = choice_prefix(str(options.get("profile", "")))
    for key, value in options.items():
        flat[prefix + key] = value
        if key.endswith(UNLISTED):
            flat[prefix + key.removesuffix(UNLISTED)] = OTHER_CHOICE
    fields = {key: _shown(key, value) for key, value in flat.items() if value is not None}
    return {"lab": "", **fields}


def spelled_out(fields: Mapping[str, str]) -> dict[str, str]:
    """The fields with their amounts as a page writes them: "4 GiB" for "4Gi"."""
    shown = dict(fields)
    for field in fields.keys() & _AMOUNTS.keys():
        with suppress(BadInput):
            shown[field] = _AMOUNTS[field].typed(parse_amount(_AMOUNTS[field], fields[field]))
    return shown


def _shown(field: str, value: object) -> str:
    if field in _AMOUNTS and not isinstance(value, str):
        with suppress(BadInput):
            return _AMOUNTS[field].compact(parse_amount(_AMOUNTS[field], value))
    return str(value)
