"""A job as a Kubernetes Job, and back. docs/formats.md describes what it stores."""

import json
from dataclasses import asdict, replace
from datetime import datetime, timedelta
from zlib import crc32

from labspawner.cluster.client import labelling
from labspawner.cluster.client.api import JOBS, Json
from labspawner.cluster.objects import kueue
from labspawner.core.base.refusals import Kind, Problem
from labspawner.core.model.job_spec import JobSpec
from labspawner.core.model.jobs import (
    LETTERS,
    UNNUMBERED,
    FalseStarts,
    Job,
    JobState,
    Outcome,
    Parent,
    Task,
    Tasks,
    fresh_tasks,
)
from labspawner.core.model.measures import Measures

VERSION = 1
_WAITLIST = "labspawner.io/waitlist"


def read_job(item: Json, site: labelling.Site) -> Job | None:
    annotations = labelling.annotations_of(item)
    lab = site.lab_of(item)
    if lab is None or labelling.JOB not in annotations or labelling.is_deleting(item):
        return None
    stored = json.loads(annotations[labelling.JOB])
    status = item.get("status", {})
    outcome = annotations.get(labelling.OUTCOME)
    has_ended = status.get("succeeded") or status.get("failed")
    spec, numbers = JobSpec.model_validate(stored["spec"]), stored.get("parents", {})
    task = Task(**stored["task"]) if "task" in stored else None
    return Job(
        id=stored["id"],
        lab=lab,
        namespace=item["metadata"]["namespace"],
        name=stored["name"],
        user=annotations.get(labelling.USER, ""),
        spec=spec,
        options=stored["options"],
        since=datetime.fromisoformat(stored["since"]),
        groups=frozenset(stored["groups"]),
        serial=stored["serial"],
        requeues=stored["requeues"],
        launch=labelling.labels_of(item).get(labelling.LAUNCH),
        outcome=None if outcome is None else Outcome.from_json(json.loads(outcome)),
        is_drained=labelling.DRAINED in annotations,
        drained_for=annotations.get(labelling.DRAINED, ""),
        has_succeeded=bool(status.get("succeeded")) if has_ended else None,
        is_suspended=bool(item.get("spec", {}).get("suspend")),
        false_starts=_read_false_starts(stored.get("false_starts")),
        may_open_files=stored.get("may_open_files", True),
        started=labelling.read_time(status.get("startTime")),
        number=stored.get("number", UNNUMBERED + crc32(stored["id"].encode()) % 10**8),
        parents=tuple(
            Parent(name, condition, numbers.get(name))
            for name, condition in spec.named_parents
            if name in numbers or "parents" not in stored
        ),
        due=labelling.read_time(stored.get("due")),
        is_last_run=labelling.LAST_RUN in annotations,
        task=task,
        tasks=None
        if task
        else _read_tasks(spec, labelling.json_annotation(item, labelling.TASKS, {})),
    )


def waiting_manifest(job: Job, site: labelling.Site) -> Json:
    """The suspended Job that stands for a job in the waitlist. Even if resumed, it never runs.

    It is only a placeholder, since a pod's resources cannot be changed in a Job, and the cards are
    chosen when the job starts.
    """
    spec = {
        "containers": [{"name": "waiting", "image": "none"}],
        "restartPolicy": "Never",
        "schedulingGates": [{"name": _WAITLIST}],
    }
    # Kubernetes' own controller then leaves it alone, which saves it two writes for each.
    unmanaged = {"suspend": True, "managedBy": _WAITLIST, "template": {"spec": spec}}
    return _manifest(job, site, unmanaged)


def running_manifest(job: Job, site: labelling.Site, pod: Json, longest: timedelta | None) -> Json:
    metadata = {key: pod["metadata"][key] for key in ("labels", "annotations")}
    # Kueue reads its label on the Job.
    labels = metadata["labels"] = dict(metadata["labels"])
    queue = {kueue.LABEL: labels.pop(kueue.LABEL)} if kueue.LABEL in labels else {}
    spec: Json = {"backoffLimit": 0, "template": {"metadata": metadata, "spec": pod["spec"]}}
    manifest = _manifest(job, site, spec | _deadline(job, longest))
    manifest["metadata"]["labels"] |= queue
    return manifest


def ending(outcome: Outcome) -> Json:
    """The patch that records an outcome. With no exit code it suspends the Job, ending its pod."""
    changes = _noting(labelling.OUTCOME, json.dumps(outcome.to_json()))
    # Kueue resumes a Job that it has admitted. With no time left, that then makes no pod.
    stopped = {"suspend": True, "activeDeadlineSeconds": 0}
    return changes | ({"spec": stopped} if outcome.exit_code is None else {})


def amending(job: Job, longest: timedelta | None) -> Json:
    """The patch that stores a job's new spec or options. One that runs may do so for `longest`."""
    return _noting(labelling.JOB, _stored(job)) | {"spec": _deadline(job, longest)}


def recording(tasks: Tasks) -> Json:
    """The patch that stores the tasks that have ended. One that runs has a Job to say so."""
    letters = tasks.turning(JobState.RUNNING, JobState.WAITING).letters
    stored = {
        "states": letters.rstrip(LETTERS[JobState.WAITING]),
        "measures": tasks.measures and tasks.measures.to_json(),
        "problem": tasks.problem and tasks.problem.to_json(),
        "exit_code": tasks.exit_code,
    }
    return _noting(labelling.TASKS, json.dumps(stored))


def _noting(annotation: str, text: str) -> Json:
    return {"metadata": {"annotations": {annotation: text}}}


def _deadline(job: Job, longest: timedelta | None) -> Json:
    if not longest:
        return {}
    return {"activeDeadlineSeconds": int(longest.total_seconds()) + job.spec.grace_seconds}


def _read_tasks(spec: JobSpec, stored: Json) -> Tasks | None:
    if (tasks := fresh_tasks(spec, stored.get("states", ""))) is None:
        return None
    problem = stored.get("problem")
    return replace(
        tasks,
        measures=Measures.from_json(stored.get("measures")),
        problem=Problem.from_json(problem) if problem else None,
        exit_code=stored.get("exit_code"),
    )


def _read_false_starts(stored: Json | None) -> FalseStarts | None:
    if stored is None:
        return None
    until = datetime.fromisoformat(stored["until"])
    problem = Problem.from_json(stored["problem"])
    return FalseStarts(stored["count"], problem, until, stored["gpu_rejections"])


def _stored(job: Job) -> str:
    stored: Json = {
        "version": VERSION,
        "id": job.id,
        "name": job.name,
        "number": job.number,
        "serial": job.serial,
        "requeues": job.requeues,
        "since": job.since.isoformat(),
        "groups": sorted(job.groups),
        "spec": job.spec.to_json(),
        "options": job.options,
    }
    if false_starts := job.false_starts:
        stored["false_starts"] = {
            "count": false_starts.count,
            "problem": false_starts.problem.to_json(),
            "until": false_starts.until.isoformat(),
            "gpu_rejections": false_starts.gpu_rejections,
        }
    if not job.may_open_files:
        stored["may_open_files"] = False
    if job.spec.named_parents:
        stored["parents"] = {each.name: each.number for each in job.parents}
    if job.due:
        stored["due"] = job.due.isoformat()
    if job.task:
        stored["task"] = asdict(job.task)
    return json.dumps(stored)


def _manifest(job: Job, site: labelling.Site, spec: Json) -> Json:
    labels = {**site.labels(job.lab), labelling.KIND: Kind.JOB.value}
    annotations = {labelling.USER: job.user, labelling.JOB: _stored(job)}
    if job.tasks:
        annotations |= recording(job.tasks)["metadata"]["annotations"]
    metadata = {
        "name": job.object_name,
        "labels": labels | ({labelling.LAUNCH: job.launch} if job.launch else {}),
        "annotations": annotations,
    }
    return {"apiVersion": JOBS.version, "kind": "Job", "metadata": metadata, "spec": spec}
