"""Waiting notebooks and all jobs, as the watches show them."""

from collections.abc import Callable, Collection
from typing import TypeVar

from labspawner.cluster.client import labelling
from labspawner.cluster.client.api import JOBS, WAITERS, Json
from labspawner.cluster.client.changes import Changes
from labspawner.cluster.client.watch import Ref, Watch
from labspawner.cluster.objects.jobs import read_job
from labspawner.cluster.objects.pods import has_ended
from labspawner.cluster.objects.waiters import WaitingNotebook
from labspawner.core.base.lru import LRUCache
from labspawner.core.base.refusals import Kind
from labspawner.core.model.jobs import Job, SortedJobs
from labspawner.core.model.request import Key

WORKLOADS = "workloads"

Entry = WaitingNotebook | Job
Group = TypeVar("Group")


class WorkloadCache:
    """Announces each change under `WORKLOADS`, and a waiting notebook's under ("waiters", lab)."""

    def __init__(self, site: labelling.Site, changes: Changes) -> None:
        self.notebooks: dict[str, WaitingNotebook] = {}
        """By the names of their objects."""
        self._site = site
        self._changes = changes
        self.jobs: dict[tuple[str, str], Job] = {}
        """By lab and name, the one of the highest serial."""
        self.job_listeners: list[Callable[[tuple[str, str]], None]] = []
        self.finished_pod_listeners: list[Callable[[Json], None]] = []
        """Told of a pod that had ended by the time that its job got an outcome."""
        self.queued_listeners: list[Callable[[str, Json | None], None]] = []
        """Told the launch and pod of a run that a queue holds, and with None that it is over."""
        self.entries: dict[Key, Entry] = {}
        """The notebooks and jobs that wait, the latest to arrive or change last."""
        self.entry_listeners: list[Callable[[Key], None]] = []
        """Told when an entry comes, changes or goes, and when the job that it runs after does."""
        self._entries_of: dict[str, set[Key]] = {}
        self._entries_after: dict[Key, set[Key]] = {}
        self._jobs_in: dict[str, set[Key]] = {}
        self._sorted: dict[str, SortedJobs] = {}
        self._notebooks_in: dict[str, set[Key]] = {}
        """By the lab's id."""
        self._keys: dict[tuple[str, str], tuple[str, str]] = {}
        self._serials: dict[tuple[str, str], dict[tuple[str, str], Job]] = {}
        self._pods: dict[str, Json] = {}
        """By launch."""
        self._finished: set[str] = set()
        """The launches of the jobs that have an outcome."""
        self._deleted: LRUCache[str, None] = LRUCache(1024)
        """Those of the latest jobs to be deleted, whose pods are still heard of for a while."""

    def watches(self, make: Callable[..., Watch]) -> list[Watch]:
        ours = f"{labelling.HUB}={self._site.namespace},{labelling.KIND}={Kind.JOB}"
        return [
            make(WAITERS.path(self._site.namespace), self._put_waiter, self._drop_waiter),
            make(JOBS.path(), self._put_job, self._drop_job, selector=ours),
        ]

    @property
    def waiting(self) -> list[Entry]:
        return list(self.entries.values())

    def entries_of(self, user: str) -> Collection[Key]:
        return self._entries_of.get(user, ())

    def jobs_in(self, lab: str) -> list[Job]:
        return [self.jobs[key[1:]] for key in self._jobs_in.get(lab, ())]

    def sorted_jobs(self, lab: str) -> SortedJobs:
        """Sorted once for each change of the lab's jobs, however many read them."""
        if lab not in self._sorted:
            self._sorted[lab] = SortedJobs.of(self.jobs_in(lab))
        return self._sorted[lab]

    def notebooks_in(self, lab_id: str | None) -> list[WaitingNotebook]:
        entries = (self.entries[key] for key in sorted(self._notebooks_in.get(lab_id or "", ())))
        return [each for each in entries if isinstance(each, WaitingNotebook)]

    def superseded(self, key: tuple[str, str]) -> list[Job]:
        return [job for job in self._serials.get(key, {}).values() if job is not self.jobs[key]]

    def pod_of(self, job: Job) -> Json | None:
        """A job's pod as it was last seen, even if it has gone since, until the job has an outcome.

        Of one that outlives its job's outcome, as when that is cancelled, only the names that its
        log is read by are kept.
        """
        return self._pods.get(job.launch or "")

    def has_finished(self, pod: Json) -> bool:
        """Whether a pod is of a job that has an outcome or was deleted."""
        launch = labelling.labels_of(pod).get(labelling.LAUNCH, "")
        return launch in self._finished or launch in self._deleted

    def note_pod(self, pod: Json) -> None:
        labels = labelling.labels_of(pod)
        launch = labels.get(labelling.LAUNCH)
        if labels.get(labelling.KIND) != Kind.JOB or not launch or launch in self._deleted:
            return
        if launch not in self._finished:
            self._pods[launch] = pod
        elif not has_ended(pod):
            self._pods[launch] = _names_only(pod)
        self._changes.announce(WORKLOADS)

    def _put_waiter(self, item: Json) -> None:
        entry = WaitingNotebook.read(item)
        earlier = self.notebooks.get(item["metadata"]["name"])
        if earlier and earlier.key != entry.key:
            self._set_entry(earlier.key, None)
        self.notebooks[item["metadata"]["name"]] = entry
        self._set_entry(entry.key, entry)
        self._changes.announce(WORKLOADS)

    def _drop_waiter(self, ref: Ref) -> None:
        if entry := self.notebooks.pop(ref.name, None):
            self._set_entry(entry.key, None)
        self._changes.announce(WORKLOADS)

    def _set_entry(self, key: Key, entry: Entry | None) -> None:
        if entry == self.entries.get(key):
            return
        if earlier := self.entries.pop(key, None):
            _discard(self._entries_of, earlier.user, key)
            if before := _job_before(earlier):
                _discard(self._entries_after, before, key)
            if isinstance(earlier, WaitingNotebook):
                _discard(self._notebooks_in, earlier.lab_id, key)
        if entry:
            self.entries[key] = entry
            self._entries_of.setdefault(entry.user, set()).add(key)
            if before := _job_before(entry):
                self._entries_after.setdefault(before, set()).add(key)
            if isinstance(entry, WaitingNotebook):
                self._notebooks_in.setdefault(entry.lab_id, set()).add(key)
        self._tell_of(key)
        for lab in {each.lab for each in (earlier, entry) if isinstance(each, WaitingNotebook)}:
            self._changes.announce(("waiters", lab))

    def _tell_of(self, key: Key) -> None:
        for listener in self.entry_listeners:
            listener(key)

    def _put_job(self, item: Json) -> None:
        if (job := read_job(item, self._site)) is None:
            self._drop_job(Ref.of(item))
            return
        place = Ref.of(item)[:2]
        key = self._keys[place] = job.lab, job.name
        self._serials.setdefault(key, {})[place] = job
        if job.launch and job.outcome and job.launch not in self._finished:
            self._finished.add(job.launch)
            pod = self._pods.pop(job.launch, None)
            if pod and has_ended(pod):
                for listener in self.finished_pod_listeners:
                    listener(pod)
            elif pod:
                self._pods[job.launch] = _names_only(pod)
        if job.launch and job.is_suspended and not self.pod_of(job):
            template = item["spec"]["template"]
            names = {"name": job.object_name, "namespace": job.namespace, "uid": job.launch}
            pod = {**template, "metadata": template.get("metadata", {}) | names}
            self._tell_of_queued(job.launch, None if job.outcome else pod)
        self._job_changed(key)

    def _tell_of_queued(self, launch: str, pod: Json | None) -> None:
        for listener in self.queued_listeners:
            listener(launch, pod)

    def _drop_job(self, ref: Ref) -> None:
        if key := self._keys.pop(ref[:2], None):
            if launch := self._serials[key].pop(ref[:2]).launch:
                self._pods.pop(launch, None)
                self._finished.discard(launch)
                self._tell_of_queued(launch, None)
                self._deleted.recall(launch, lambda: None)
            self._job_changed(key)

    def _job_changed(self, key: tuple[str, str]) -> None:
        entry_key = Kind.JOB, *key
        self._sorted.pop(key[0], None)
        if self._serials[key]:
            self._jobs_in.setdefault(key[0], set()).add(entry_key)
            self.jobs[key] = max(self._serials[key].values(), key=lambda job: job.serial)
        else:
            del self.jobs[key], self._serials[key]
            _discard(self._jobs_in, key[0], entry_key)
        job = self.jobs.get(key)
        self._set_entry(entry_key, job if job and job.is_waiting else None)
        for dependent in self._entries_after.get(entry_key, ()):
            self._tell_of(dependent)
        for listener in self.job_listeners:
            listener(key)
        self._changes.announce(WORKLOADS)


def _job_before(entry: Entry) -> Key | None:
    if isinstance(entry, Job) and entry.spec.after:
        return Kind.JOB, entry.lab, entry.spec.after
    return None


def _names_only(pod: Json) -> Json:
    return {
        "metadata": {key: pod["metadata"][key] for key in ("name", "namespace", "uid")},
        "spec": {"containers": [{"name": pod["spec"]["containers"][0]["name"]}]},
        "status": {},
    }


def _discard(index: dict[Group, set[Key]], group: Group, key: Key) -> None:
    index[group].remove(key)
    if not index[group]:
        del index[group]
