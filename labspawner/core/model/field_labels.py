"""Errors for people. The API names a field by its key, and a page by its label."""

from dataclasses import replace

from labspawner.core.base.amounts import with_units_spelled_out
from labspawner.core.base.refusals import FIELD_PROBLEM
from labspawner.core.base.text import Listing, Text, Value, _, quoted

_LABELS = {
    "after": _("After this job succeeds"),
    "array": _("Array"),
    "command": _("Command"),
    "configurations": _("Configurations"),
    "cpu": _("CPU"),
    "days": _("Period"),
    "deadline": _("Deadline"),
    "disk": _("Disk"),
    "end": _("End"),
    "ends": _("Last day"),
    "env": _("Variables"),
    "expires": _("Expires"),
    "file": _("File"),
    "first_day": _("First day"),
    "gpu_model": _("Card model"),
    "gpu_vendor": _("Vendor"),
    "gpus": _("GPUs"),
    "group": _("Hub group"),
    "hours": _("Hours"),
    "lab": _("Lab"),
    "last_day": _("Last day"),
    "memory": _("Memory"),
    "minutes": _("Time limit in minutes"),
    "mount_path": _("Mount path"),
    "name": _("Name"),
    "not_before": _("Not before"),
    "notebook": _("Notebook"),
    "owner": _("Owner"),
    "parameters": _("Parameters"),
    "partition": _("Partition"),
    "profile": _("Environment"),
    "reason": _("Reason"),
    "role": _("Role"),
    "schedule": _("Schedule"),
    "secrets": _("Secrets"),
    "size": _("Size"),
    "spare": _("Spare job"),
    "start": _("Beginning"),
    "storage_class": _("Storage class"),
    "tenant": _("Tenant"),
    "until": _("Last day"),
    "user": _("User name"),
    "value": _("Value"),
    "volumes": _("Data volumes"),
    "vram": _("VRAM"),
    "working_folder": _("Folder"),
    "workspace": _("Workspace"),
    "workspace_size": _("Workspace"),
    "workspace_storage_class": _("Storage class"),
    "workspace_of": _("Workspace"),
}
# These are the request as a whole, or their problems say all.
_UNLABELLED = {
    "address",
    "body",
    "code",
    "column",
    "confirm",
    "digest",
    "grow_workspace",
    "read_only",
    "stop_first",
}


def labelled(value: Value) -> Value:
    """A message in which each error starts with its field's label, at any depth."""
    match value:
        case Text(message=FIELD_PROBLEM.message):
            label = _label(str(value.values["field"]))
            problem = without_key(value)
            return Text(value.message, {"field": label, "problem": problem}) if label else problem
        case Text() if value.values:
            values = {name: labelled(each) for name, each in value.values.items()}
            return Text(value.message, values, value.plural)
        case Listing():
            return replace(value, items=tuple(map(labelled, value.items)))
    return value


def without_key(text: Text) -> Value:
    """An error as it is shown at its field."""
    problem = text.values["problem"] if text.message == FIELD_PROBLEM.message else text
    return with_units_spelled_out(problem) if isinstance(problem, Text) else problem


def _label(key: str) -> Value | None:
    """The label of the outermost field that has one: "Data volumes" for "volumes.0.name"."""
    if key in _UNLABELLED:
        return None
    # A key without one is a site's own option, or was mistyped in a link.
    return next((_LABELS[each] for each in key.split(".") if each in _LABELS), quoted(key))
