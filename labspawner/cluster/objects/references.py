"""The objects that a pod names, each of which must be in the pod's own namespace."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

SECRET = "Secret"
CONFIG_MAP = "ConfigMap"
SERVICE_ACCOUNT = "ServiceAccount"
ROLE_BINDING = "RoleBinding"
CLAIM = "PersistentVolumeClaim"

# In lower case and without underscores, since KubeSpawner takes either spelling.
_KEYS = {
    "secret": SECRET,
    "secretref": SECRET,
    "secretkeyref": SECRET,
    "nodepublishsecretref": SECRET,
    "imagepullsecrets": SECRET,
    "configmap": CONFIG_MAP,
    "configmapref": CONFIG_MAP,
    "configmapkeyref": CONFIG_MAP,
    "serviceaccount": SERVICE_ACCOUNT,
    "serviceaccountname": SERVICE_ACCOUNT,
    "persistentvolumeclaim": CLAIM,
}


class Reference(NamedTuple):
    kind: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"


def entries_in(value: Any) -> Iterator[tuple[str, Any]]:
    """Every key with its value, at any depth of dicts, lists and the client's models."""
    if hasattr(value, "openapi_types"):
        value = value.to_dict()
    if isinstance(value, Mapping):
        for key, inner in value.items():
            if inner is not None:
                yield str(key).lower().replace("_", ""), inner
                yield from entries_in(inner)
    elif isinstance(value, list | tuple):
        for inner in value:
            yield from entries_in(inner)


def references_in(value: Any, *, optional_too: bool = False) -> set[Reference]:
    found = set()
    for key, inner in entries_in(value):
        kind = _KEYS.get(key)
        # Elsewhere a bare string under such a key is a label or a variable of that name.
        may_be_bare = key == "imagepullsecrets" or kind == SERVICE_ACCOUNT
        for each in inner if isinstance(inner, list) else [inner]:
            if kind and (
                name := each if may_be_bare and isinstance(each, str) else _name(each, optional_too)
            ):
                found.add(Reference(kind, name))
    return found


def _name(reference: Any, optional_too: bool) -> str | None:
    fields = dict(entries_in(reference))
    name = fields.get("secretname") or fields.get("claimname") or fields.get("name")
    return name if isinstance(name, str) and (optional_too or not fields.get("optional")) else None
