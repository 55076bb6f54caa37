"""A lab's secrets as Kubernetes Secrets, and the list of them on its namespace.

The hub cannot read a lab's Secrets, so that list is all that it knows of them.
"""

import json
from base64 import b64encode
from collections.abc import Iterable
from functools import lru_cache

from labspawner.cluster.client import labelling
from labspawner.cluster.client.api import Json
from labspawner.core.base.text import written
from labspawner.core.model.variables import Secret

KEY = "value"


def object_name(secret: Secret) -> str:
    return f"labspawner-secret-{secret.id}"


def secret_manifest(secret: Secret, value: str, labels: dict[str, str]) -> Json:
    return {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": object_name(secret), "labels": labels},
        "data": {KEY: b64encode(value.encode()).decode()},
    }


def read_secrets(namespace: Json) -> tuple[Secret, ...]:
    return _read(labelling.annotations_of(namespace).get(labelling.SECRETS, "[]"))


@lru_cache(maxsize=64)
def _read(listed: str) -> tuple[Secret, ...]:
    """A list that someone has spoilt counts as empty, so that it cannot stop the watch."""
    try:
        return tuple(
            Secret(str(each["name"]), each["user"], str(each["id"]), time)
            for each in json.loads(listed)
            if (time := labelling.read_time(each["time"]))
        )
    except (KeyError, TypeError, ValueError):
        return ()


def secrets_note(secrets: Iterable[Secret]) -> dict[str, str | None]:
    listed = [
        {"name": each.name, "user": each.user, "id": each.id, "time": written(each.time)}
        for each in secrets
    ]
    return {labelling.SECRETS: json.dumps(listed, separators=(",", ":")) if listed else None}
