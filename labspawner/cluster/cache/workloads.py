"""Waiting notebooks and all jobs, as the watches show them."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any, TypeVar

from labspawner.cluster.client import labelling
from labspawner.cluster.client.api import JOBS, WAITERS, Json
from labspawner.cluster.client.changes import Changes
from labspawner.cluster.client.watch import Ref, Watch
from labspawner.cluster.objects.jobs import read_job
from labspawner.cluster.objects.pods import has_ended
from labspawner.cluster.objects.waiters import WaitingNotebook
from labspawner.core.base.lru import LRUCache
from labspawner.core.base.refusals import Kind
from labspawner.core.model.jobs import (
    LETTERS,
    UNNUMBERED,
    Job,
    JobState,
    Parent,
    SortedJobs,
    minutes_of,
)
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
        """By lab and name, the one of the highest serial. An array has its tasks' states."""
        self.job_listeners: list[Callable[[tuple[str, str]], None]] = []
        self.finished_pod_listeners: list[Callable[[Json], None]] = []
        """Told of a pod that had ended by the time that its job got an outcome."""
        self.queued_listeners: list[Callable[[str, Json | None], None]] = []
        """Told the launch and pod of a run that a queue holds, and with None that it is over."""
        self.entries: dict[Key, Entry] = {}
        """The notebooks and jobs that wait, the latest to arrive or change last."""
        self.entry_listeners: list[Callable[[Key], None]] = []
        """Told when an entry comes, changes or goes, and when a job that it runs after does."""
        self._entries_of: dict[str, set[Key]] = {}
        self._dependents: dict[Key, set[Key]] = {}
        """For each name, the jobs that run after one of that name, whatever their state."""
        self._tasks: dict[Key, set[Key]] = {}
        """For each array's name, its tasks that have a Job."""
        self._highest_number: dict[str, int] = {}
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
        """The earlier Jobs of a name, but for those whose outcome another job still needs."""
        records = self._serials.get(key, {}).values()
        earlier = (job for job in records if job.serial < self.jobs[key].serial)
        return [job for job in earlier if not self.is_awaited(job)]

    def as_stored(self, key: tuple[str, str]) -> Job | None:
        """A job without what its tasks' own Jobs add."""
        return max(self._serials.get(key, {}).values(), key=lambda job: job.serial, default=None)

    def next_number(self, lab: str, now: datetime) -> int:
        """A new job's number. They keep up with the minutes, so that none is used twice."""
        minutes = int(minutes_of(now))
        self._highest_number[lab] = max(minutes, self._highest_number.get(lab, 0) + 1)
        return self._highest_number[lab]

    def parent_of(self, job: Job, parent: Parent) -> Job | None:
        """The job that this one runs after, even if another has its name by now."""
        key = job.lab, parent.name
        records = sorted(self._serials.get(key, {}).values(), key=lambda each: each.serial)
        same = [each for each in records if each.number == (parent.number or records[0].number)]
        if same and same[-1] is records[-1]:
            return self.jobs[key]
        return same[-1] if same else None

    def dependents_of(self, job: Job) -> list[Job]:
        """The jobs that run after this one, in the order of their submission."""
        named = (self.jobs[key[1:]] for key in self._dependents.get(job.key, ()))

        def runs_after_it(other: Job) -> bool:
            ours = (each for each in other.parents if each.name == job.name)
            found = (self.parent_of(other, each) for each in ours)
            return any(each and each.serial == job.serial for each in found)

        return sorted(filter(runs_after_it, named), key=lambda each: each.order)

    def descendants_of(self, job: Job) -> list[Job]:
        """Its dependents, theirs, and so on."""
        return _reached_from(job, self.dependents_of)

    def ancestors_of(self, job: Job) -> list[Job]:
        """The jobs that it runs after, those that they do, and so on."""
        return _reached_from(job, lambda one: [self.parent_of(one, each) for each in one.parents])

    def is_awaited(self, job: Job) -> bool:
        """Whether a job that waits, or would if it were run again, needs this one's outcome."""
        return any(each.is_waiting or each.was_held_back for each in self.dependents_of(job))

    def array_of(self, task: Job) -> Job | None:
        array = self.jobs.get((task.lab, task.task.array)) if task.task else None
        return array if array and task.task and array.id == task.task.array_id else None

    def tasks_under(self, job: Job) -> list[Job]:
        """The tasks that have a Job, of this array or of an earlier one of its name."""
        return [self.jobs[key[1:]] for key in self._tasks.get(job.key, ())]

    def task_of(self, array: Job, index: int) -> Job:
        """A task as its Job has it, or else as it is before its first run."""
        new = array.new_task(index)
        stored = self.jobs.get((new.lab, new.name))
        return stored if stored and stored.id == new.id else new

    def next_to_run(self, job: Job) -> Job | None:
        """What starts at a waiting job's turn: itself, or an array's first task that waits."""
        now = self.jobs.get((job.lab, job.name))
        if now != job or now is None or not now.is_waiting or now.is_at_its_limit:
            return None
        if now.tasks is None:
            return now
        position = now.tasks.letters.index(LETTERS[JobState.WAITING])
        return self.task_of(now, now.array.indices[position])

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
            if isinstance(entry, Job) and entry.tasks:
                self.entries[key] = entry
                self._tell_of(key)
            return
        if earlier := self.entries.pop(key, None):
            _discard(self._entries_of, earlier.user, key)
            if isinstance(earlier, WaitingNotebook):
                _discard(self._notebooks_in, earlier.lab_id, key)
        if entry:
            self.entries[key] = entry
            self._entries_of.setdefault(entry.user, set()).add(key)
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
        if self._highest_number.get(job.lab, 0) < job.number < UNNUMBERED:
            self._highest_number[job.lab] = job.number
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
        entry_key, earlier = (Kind.JOB, *key), self.jobs.pop(key, None)
        self._sorted.pop(key[0], None)
        for index, group in self._groups_of(earlier):
            _discard(index, group, entry_key)
        if job := self.as_stored(key):
            job = self.jobs[key] = self._with_its_tasks(job)
        else:
            del self._serials[key]
        for index, group in self._groups_of(job):
            index.setdefault(group, set()).add(entry_key)
        # A task that waits again does so in its array's entry.
        self._set_entry(entry_key, job if job and job.is_waiting and not job.task else None)
        for dependent in self._dependents.get(entry_key, ()):
            if dependent in self.entries:
                self._tell_of(dependent)
        either = job or earlier
        parents = {(key[0], each.name) for each in (either.parents if either else ())}
        # An earlier Job of a parent's name may have been kept only for this one.
        for each in (key, *(one for one in parents if len(self._serials.get(one, ())) > 1)):
            for listener in self.job_listeners:
                listener(each)
        if either and either.task and (array := (key[0], either.task.array)) in self.jobs:
            self._job_changed(array)
        self._changes.announce(WORKLOADS)

    def _groups_of(self, job: Job | None) -> list[tuple[dict[Any, set[Key]], Any]]:
        """The indexes that have a job, each with the group that it is in there."""
        if job is None:
            return []
        groups: list[tuple[dict[Any, set[Key]], Any]] = [(self._jobs_in, job.lab)]
        for name in {each.name for each in job.parents}:
            groups.append((self._dependents, (Kind.JOB, job.lab, name)))
        if job.task:
            groups.append((self._tasks, (Kind.JOB, job.lab, job.task.array)))
        return groups

    def _with_its_tasks(self, job: Job) -> Job:
        if job.tasks is None:
            return job
        states, false_starts = {}, None
        for task in self.tasks_under(job):
            if task.task is None or task.task.array_id != job.id:
                continue
            position = job.array.position_of(task.task.index) or 0
            if task.launch or task.outcome:
                states[position] = task.outcome.state if task.outcome else JobState.RUNNING
            elif job.tasks.state_at(position) is JobState.WAITING:
                # What turned one task down would turn the next down too.
                false_starts = false_starts or task.false_starts
        tasks = job.tasks.with_states(states)
        if job.outcome:
            tasks = tasks.turning(JobState.WAITING, job.outcome.state)
        return replace(job, tasks=tasks, false_starts=false_starts)


def _reached_from(job: Job, neighbours: Callable[[Job], Sequence[Job | None]]) -> list[Job]:
    """In the order of their submission."""
    found, unread = {(job.name, job.number): job}, [job]
    while unread:
        for each in filter(None, neighbours(unread.pop())):
            if (each.name, each.number) not in found:
                found[each.name, each.number] = each
                unread.append(each)
    return sorted(list(found.values())[1:], key=lambda each: each.order)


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
