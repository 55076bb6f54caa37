"""The labels and annotations that labspawner stores. docs/formats.md describes them."""

import json
import re
from dataclasses import dataclass
from datetime import UTC, datetime
from secrets import token_hex
from typing import TypeVar

from labspawner.cluster.client.api import Json
from labspawner.core.base.names import LONGEST_NAME

Noted = TypeVar("Noted")

FORMAT_VERSION = "1"

# Labels
FORMAT = "labspawner.io/format"
HUB = "labspawner.io/hub"
LAB = "labspawner.io/lab"
KIND = "labspawner.io/kind"
LAUNCH = "labspawner.io/launch"
SPARE = "labspawner.io/spare"
SIMULATED = "labspawner.io/simulated"

POD_SECURITY = "pod-security.kubernetes.io/enforce"

# Annotations
HUB_USER = "hub.jupyter.org/username"
HUB_SERVER = "hub.jupyter.org/servername"
USER = "labspawner.io/user"
NOTEBOOK = "labspawner.io/notebook"
FORMER_USER = "labspawner.io/former-user"
LEFT_AT = "labspawner.io/left-at"
READ_ONLY = "labspawner.io/read-only"
VRAM = "labspawner.io/vram"
COPIES = "labspawner.io/copies"
KITS = "labspawner.io/kits"
SECRETS = "labspawner.io/secrets"
TIME_LIMIT = "labspawner.io/time-limit"
LEASE_ENDS = "labspawner.io/lease-ends"
BOOKINGS = "labspawner.io/bookings"
BOOKED_UNTIL = "labspawner.io/booked-until"
ROOM_MADE = "labspawner.io/room-made"
JOB = "labspawner.io/job"
OUTCOME = "labspawner.io/outcome"
DRAINED = "labspawner.io/drained"
TASKS = "labspawner.io/tasks"
LAST_RUN = "labspawner.io/last-run"
REPORTS = "labspawner.io/reports"
LAST_USED = "labspawner.io/last-used"
HOME_COPY = "labspawner.io/home-copy"
ANNOUNCED = "labspawner.io/announced"
LAB_ID = "labspawner.io/lab-id"
LAB_SPEC = "labspawner.io/lab-spec"
NAME = "labspawner.io/name"
NAMESPACE = "labspawner.io/namespace"
TRASHED = "labspawner.io/trashed"
DELETION_CONFIRMED = "labspawner.io/deletion-confirmed"


def labels_of(item: Json) -> dict[str, str]:
    return item["metadata"].get("labels") or {}


def annotations_of(item: Json) -> dict[str, str]:
    return item["metadata"].get("annotations") or {}


def json_annotation(item: Json, annotation: str, empty: Noted) -> Noted:
    """The JSON in one of our annotations, or `empty` if it is missing or of another type."""
    try:
        value = json.loads(annotations_of(item).get(annotation, ""))
    except (RecursionError, ValueError):
        return empty
    return value if isinstance(value, type(empty)) else empty


def is_deleting(item: Json) -> bool:
    return "deletionTimestamp" in item["metadata"]


def last_used(item: Json) -> datetime | None:
    """The last day on which a pod used this claim or namespace, or else when it was made."""
    return read_time(annotations_of(item).get(LAST_USED)) or read_time(
        item["metadata"].get("creationTimestamp")
    )


def read_time(written: str | None) -> datetime | None:
    try:
        time = datetime.fromisoformat(written or "")
    except ValueError:
        return None
    return time if time.tzinfo else time.replace(tzinfo=UTC)


@dataclass(frozen=True)
class Site:
    """Where one hub lives in the cluster. Its namespace is its identity among other hubs."""

    namespace: str
    service_account: str = "hub"
    custom_prefix: str = ""

    @property
    def prefix(self) -> str:
        return self.custom_prefix or f"{self.namespace}-lab-"

    @property
    def lab_role(self) -> str:
        return f"labspawner:{self.namespace}:lab"

    @property
    def subject(self) -> Json:
        return {"kind": "ServiceAccount", "name": self.service_account, "namespace": self.namespace}

    def faults(self) -> dict[str, str]:
        """What is wrong with each name that Kubernetes would not take."""
        faults = {}
        for field in ("namespace", "service_account"):
            if not re.fullmatch(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?", getattr(self, field)):
                faults[field] = f"{getattr(self, field)!r} is not a Kubernetes name."
        longest = 63 - LONGEST_NAME
        is_prefix = (
            re.fullmatch(r"[a-z0-9][-a-z0-9]*-", self.prefix) and len(self.prefix) <= longest
        )
        if not is_prefix and "namespace" not in faults:
            faults["prefix"] = (
                f"{self.prefix!r} cannot start a namespace's name. Give one of at most {longest} "
                "lowercase letters, digits and hyphens that ends in a hyphen."
            )
        return faults

    def other_namespace(self, lab: str) -> str:
        """A namespace for a lab whose usual one is taken. No lab's name has two hyphens."""
        return f"{(self.prefix + lab)[:55].rstrip('-')}--{token_hex(3)}"

    def labels(self, lab: str) -> dict[str, str]:
        return {FORMAT: FORMAT_VERSION, HUB: self.namespace, LAB: lab}

    def lab_of(self, item: Json) -> str | None:
        """The lab that this hub made an object for, if it did."""
        labels = labels_of(item)
        return labels.get(LAB) if labels.get(HUB) == self.namespace else None
