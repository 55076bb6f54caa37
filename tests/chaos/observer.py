"""Every change to what the hub makes, read from Kubernetes with none of labspawner's code."""

import json
import threading
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

import requests
from kubernetes.utils import parse_quantity

from tests.rig.waiting import eventually

MIB = 2**20
# A request can land for as long as the hub waits for its answer.
IN_FLIGHT_SECONDS = 12
_QUOTA_KEYS = {
    "cpu": "requests.cpu",
    "memory": "requests.memory",
    "vram": "limits.nvidia.com/gpumem",
}
_PATHS = {
    "lab": "apis/labspawner.io/v1/labs",
    "namespace": "api/v1/namespaces",
    "pod": "api/v1/pods",
    "claim": "api/v1/persistentvolumeclaims",
    "quota": "api/v1/resourcequotas",
    "job": "apis/batch/v1/jobs",
    "waiter": "apis/labspawner.io/v1/waiters",
    "lease": "apis/coordination.k8s.io/v1/namespaces/jupyterhub/leases",
}


@dataclass
class Change:
    revision: int
    time: float
    kind: str
    is_gone: bool
    item: dict


@dataclass(frozen=True)
class Booking:
    id: str
    gpus: int
    start: float
    end: float
    cards: frozenset
    is_used: bool


class Observer:
    def __init__(self, sandbox):
        self.files = {}
        """A file in each claim that a pod has run with, and the claim's lab and name."""
        self.changed_at = time.monotonic()
        """When anything but the Lease last changed."""
        self._sandbox, self._kube, self._changes = sandbox, sandbox.kube, []
        self._present = {kind: {} for kind in _PATHS}
        for kind in _PATHS:
            listed = self._get(kind).json()
            for item in listed["items"]:
                self._see(kind, False, item)
            version = listed["metadata"]["resourceVersion"]
            threading.Thread(target=self._follow, args=(kind, version), daemon=True).start()

    def history(self):
        """In the order in which etcd made the changes, up to now."""

        def has_caught_up(kind):
            items = self._get(kind).json()["items"]
            return {each["metadata"]["uid"] for each in items} == set(self._present[kind])

        eventually(lambda: all(map(has_caught_up, _PATHS)))
        return sorted(self._changes, key=lambda change: change.revision)

    def present(self, kind):
        return list(self._present[kind].values())

    def waiting(self):
        """The length of the waitlist."""
        return len(self.present("waiter")) + sum(
            not (outcome_of(job) or is_a_run(job)) for job in self.present("job")
        )

    def holder(self):
        """The process that has the Lease, if any has."""
        return next(map(holder_of, self.present("lease")), None)

    def _get(self, kind, **query):
        kube = self._kube
        return requests.get(
            f"{kube.server}/{_PATHS[kind]}",
            query,
            headers={"Authorization": f"Bearer {kube.token}"},
            verify=kube.certificate,
            stream=True,
        )

    def _follow(self, kind, version):
        # It ends with the sandbox. Should it end sooner, `history` never catches up.
        with suppress(requests.RequestException):
            # The API server hangs up on a watch that falls behind.
            while watch := self._get(kind, watch=True, resourceVersion=version):
                for event in map(json.loads, watch.iter_lines(chunk_size=None)):
                    if event["type"] == "ERROR":
                        return
                    version = event["object"]["metadata"]["resourceVersion"]
                    self._see(kind, event["type"] == "DELETED", event["object"])

    def _see(self, kind, is_gone, item):
        metadata = item["metadata"]
        metadata.pop("managedFields", None)
        if kind != "lease":
            self.changed_at = time.monotonic()
        self._changes.append(
            Change(int(metadata["resourceVersion"]), time.time(), kind, is_gone, item)
        )
        self._present[kind][metadata["uid"]] = item
        if is_gone:
            del self._present[kind][metadata["uid"]]
        elif kind == "pod" and item["status"]["phase"] == "Running" and not is_leaving(item):
            for volume in item["spec"].get("volumes", ()):
                if claim := volume.get("persistentVolumeClaim"):
                    self._put_a_file_in(item, claim["claimName"])

    def _put_a_file_in(self, pod, name):
        claim = self._kube.get("persistentvolumeclaims", pod["metadata"]["namespace"], name)
        if claim and (backing := claim["spec"].get("volumeName")) and not is_leaving(claim):
            path = self._sandbox.directory / "volumes" / backing / "precious"
            if path not in self.files:
                path.parent.mkdir(exist_ok=True)
                path.write_text(backing)
                self.files[path] = lab_of(pod), name


def clock(change):
    return time.strftime("%X", time.localtime(change.time))


def lab_of(item):
    metadata = item["metadata"]
    return (metadata.get("namespace") or metadata["name"]).removeprefix("jupyterhub-lab-")


def notebook_of(pod):
    """Its user and name, or None for a job's."""
    metadata = pod["metadata"]
    if metadata["labels"]["labspawner.io/kind"] == "notebook":
        return tuple(
            metadata["annotations"][f"labspawner.io/{key}"] for key in ("user", "notebook")
        )


def stored_job(job):
    return json.loads(job["metadata"]["annotations"]["labspawner.io/job"])


def outcome_of(job):
    return json.loads(job["metadata"]["annotations"].get("labspawner.io/outcome", "null"))


def is_a_run(job):
    """Any other Job only stands in the waitlist."""
    return "labspawner.io/launch" in job["metadata"]["labels"]


def is_spare(pod):
    return "labspawner.io/spare" in pod["metadata"]["labels"]


def booked_until(pod):
    written = pod["metadata"]["annotations"].get("labspawner.io/booked-until")
    return written and _seconds(written)


def is_beyond_the_budget(item):
    return "containers" in item["spec"] and bool(is_spare(item) or booked_until(item))


def cards_of(pod):
    """Those that HAMi has given it, once it has its node."""
    given = pod["metadata"]["annotations"].get("hami.io/vgpu-devices-allocated", "")
    shares = given.replace(";", "").split(":") if pod["spec"].get("nodeName") else ()
    return {share.partition(",")[0] for share in shares if share}


def bookings_of(lab):
    """A lab that is being deleted has none."""
    notes = lab["metadata"].get("annotations", {})
    if notes.get("labspawner.io/deletion-confirmed") == lab["metadata"]["uid"]:
        return set()
    stored = notes.get("labspawner.io/bookings", "[]")
    return {
        Booking(
            each["id"],
            each["gpus"],
            _seconds(each["start"]),
            _seconds(each["end"]),
            frozenset(card for _node, card in each["cards"]),
            each["is_used"],
        )
        for each in json.loads(stored)
    }


def _seconds(written):
    return datetime.fromisoformat(written).timestamp()


def holder_of(lease):
    identity = lease["spec"].get("holderIdentity")
    return int(identity.rpartition("_")[2]) if identity else None


def is_leaving(item):
    return "deletionTimestamp" in item["metadata"]


def is_trashed(item):
    return "labspawner.io/trashed" in item["metadata"].get("annotations", {})


def size_of(claim):
    return parse_quantity(claim["spec"]["resources"]["requests"]["storage"]) / MIB


def amounts(written):
    """In cores and MiB."""
    return Counter(
        {
            key: parse_quantity(value) / (1 if key == "cpu" else MIB)
            for key, value in written.items()
        }
    )


def allowed_by(quota):
    """Nothing, for the quota that closes a lab in the trash."""
    hard = quota["spec"]["hard"]
    allowed = amounts({key: hard.get(name, 0) for key, name in _QUOTA_KEYS.items()})
    # HAMi's is in MiB already.
    allowed["vram"] *= MIB
    return +allowed


def asked_for(options):
    asked = amounts({key: options.get(key, 0) for key in ("cpu", "memory", "vram")})
    asked["vram"] *= options.get("gpus", 0)
    return asked


def held_by(item):
    if "containers" not in item["spec"]:
        return Counter() if is_trashed(item) else Counter(disk=size_of(item))
    held = Counter()
    if item["status"]["phase"] not in ("Succeeded", "Failed"):
        for container in item["spec"]["containers"]:
            limits = container["resources"]["limits"]
            held += amounts({key: limits[key] for key in ("cpu", "memory")})
            cards, vram = (limits.get(f"nvidia.com/{key}", 0) for key in ("gpu", "gpumem"))
            held["vram"] += parse_quantity(cards) * parse_quantity(vram)
    return held
