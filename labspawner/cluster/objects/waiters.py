"""The `Waiter` custom resource: a notebook in the waitlist."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from hashlib import sha256
from typing import Any, Self

from labspawner.cluster.client.api import WAITERS, Json
from labspawner.core.base.refusals import Kind
from labspawner.core.model.hours import Hours
from labspawner.core.model.request import Key


@dataclass(frozen=True)
class WaitingNotebook:
    user: str
    name: str
    lab_id: str
    since: datetime
    options: Mapping[str, Any]
    hours: Hours | None = None

    @classmethod
    def read(cls, item: Json) -> Self:
        spec = item["spec"]
        hours = Hours.model_validate(spec["hours"]) if "hours" in spec else None
        return cls(
            spec["user"],
            spec["notebook"],
            spec["labId"],
            datetime.fromisoformat(spec["since"]),
            spec["options"],
            hours,
        )

    @property
    def lab(self) -> str:
        return str(self.options.get("lab"))

    @property
    def key(self) -> Key:
        return Kind.NOTEBOOK, self.user, self.name

    @property
    def object_name(self) -> str:
        return object_name(self.user, self.name)

    def manifest(self) -> Json:
        spec = {
            "user": self.user,
            "notebook": self.name,
            "labId": self.lab_id,
            "since": self.since.isoformat(),
            "options": dict(self.options),
            **({"hours": self.hours.model_dump(by_alias=True)} if self.hours else {}),
        }
        return {
            "apiVersion": WAITERS.version,
            "kind": "Waiter",
            "metadata": {"name": self.object_name},
            "spec": spec,
        }


def object_name(user: str, notebook: str) -> str:
    return sha256(f"{user}/{notebook}".encode(errors="replace")).hexdigest()[:20]
