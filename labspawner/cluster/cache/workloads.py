"""Waiting notebooks and all jobs, as the watches show them."""

from collections.abc import Callable

from labspawner.cluster.client import labelling
from labspawner.cluster.client.api import JOBS, WAITERS, Json
from labspawner.cluster.client.changes import Changes
from labspawner.cluster.client.watch import Ref, Watch
from labspawner.cluster.objects.jobs import read_job
from labspawner.cluster.objects.waiters import WaitingNotebook
from labspawner.core.base.refusals import Kind
from labspawner.core.model.jobs import Job

WORKLOADS = "workloads"


class WorkloadCache:
    """Announces each change under `WORKLOADS`."""

    def __init__(self, site: labelling.Site, changes: Changes) -> None:
        self.notebooks: dict[str, WaitingNotebook] = {}
        """By the names of their objects."""
        self._site = site
        self._changes = changes
        self.jobs: dict[tuple[str, str], Job] = {}
        """By lab and name, the one of the highest serial."""
        self.job_listeners: list[Callable[[tuple[str, str]], None]] = []
        self._keys: dict[tuple[str, str], tuple[str, str]] = {}
        self._serials: dict[tuple[str, str], dict[tuple[str, str], Job]] = {}
        self._pods: dict[str, Json] = {}

    def watches(self, make: Callable[..., Watch]) -> list[Watch]:
        ours = f"{labelling.HUB}={self._site.namespace},{labelling.KIND}={Kind.JOB}"
        return [
            make(WAITERS.path(self._site.namespace), self._put_waiter, self._drop_waiter),
            make(JOBS.path(), self._put_job, self._drop_job, selector=ours),
        ]

    @property
    def waiting(self) -> list[WaitingNotebook | Job]:
        return [*self.notebooks.values(), *(job for job in self.jobs.values() if job.is_waiting)]

    def superseded(self, key: tuple[str, str]) -> list[Job]:
        return [job for job in self._serials.get(key, {}).values() if job is not self.jobs[key]]

    def pod_of(self, job: Job) -> Json | None:
        """As it was last seen, even if it has gone since."""
        return self._pods.get(job.launch or "")

    def note_pod(self, pod: Json) -> None:
        labels = labelling.labels_of(pod)
        if labels.get(labelling.KIND) == Kind.JOB and (launch := labels.get(labelling.LAUNCH)):
            self._pods[launch] = pod
            self._changes.announce(WORKLOADS)

    def _put_waiter(self, item: Json) -> None:
        self.notebooks[item["metadata"]["name"]] = WaitingNotebook.read(item)
        self._changes.announce(WORKLOADS)

    def _drop_waiter(self, ref: Ref) -> None:
        self.notebooks.pop(ref.name, None)
        self._changes.announce(WORKLOADS)

    def _put_job(self, item: Json) -> None:
        if (job := read_job(item, self._site)) is None:
            self._drop_job(Ref.of(item))
            return
        place = Ref.of(item)[:2]
        key = self._keys[place] = job.lab, job.name
        self._serials.setdefault(key, {})[place] = job
        self._job_changed(key)

    def _drop_job(self, ref: Ref) -> None:
        if key := self._keys.pop(ref[:2], None):
            self._pods.pop(self._serials[key].pop(ref[:2]).launch or "", None)
            self._job_changed(key)

    def _job_changed(self, key: tuple[str, str]) -> None:
        if self._serials[key]:
            self.jobs[key] = max(self._serials[key].values(), key=lambda job: job.serial)
        else:
            del self.jobs[key], self._serials[key]
        for listener in self.job_listeners:
            listener(key)
        self._changes.announce(WORKLOADS)
