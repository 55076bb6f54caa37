"""A job as a Kubernetes Job, and back. docs/formats.md describes what it stores."""

import json
from datetime import datetime, timedelta
from math import ceil

from labspawner.cluster.client import labelling
from labspawner.cluster.client.api import JOBS, Json
from labspawner.cluster.objects import kueue
from labspawner.cluster.objects.kit import kit_of
from labspawner.cluster.objects.pods import literal
from labspawner.cluster.objects.sources import as_one_file
from labspawner.core.base.refusals import Kind, Problem
from labspawner.core.model.jobs import FalseStarts, Job, JobSpec, JobState, Outcome

VERSION = 1
_SUPERVISOR = as_one_file("cluster.scripts.job_supervisor")
_SPARE_SECONDS = 10
_WAITLIST = "labspawner.io/waitlist"
_HUBS_VARIABLES = ("JUPYTERHUB_", "JPY_")
_HUB_ACCESS = "hub.jupyter.org/network-access-hub"


def read_job(item: Json, site: labelling.Site) -> Job | None:
    annotations = labelling.annotations_of(item)
    lab = site.lab_of(item)
    if lab is None or labelling.JOB not in annotations or labelling.is_deleting(item):
        return None
    stored = json.loads(annotations[labelling.JOB])
    status = item.get("status", {})
    outcome = annotations.get(labelling.OUTCOME)
    has_ended = status.get("succeeded") or status.get("failed")
    return Job(
        id=stored["id"],
        lab=lab,
        namespace=item["metadata"]["namespace"],
        name=stored["name"],
        user=annotations.get(labelling.USER, ""),
        spec=JobSpec.model_validate(stored["spec"]),
        options=stored["options"],
        since=datetime.fromisoformat(stored["since"]),
        groups=frozenset(stored["groups"]),
        serial=stored["serial"],
        requeues=stored["requeues"],
        launch=labelling.labels_of(item).get(labelling.LAUNCH),
        outcome=None if outcome is None else _read_outcome(json.loads(outcome)),
        is_drained=labelling.DRAINED in annotations,
        has_succeeded=bool(status.get("succeeded")) if has_ended else None,
        is_suspended=bool(item.get("spec", {}).get("suspend")),
        false_starts=_read_false_starts(stored.get("false_starts")),
        may_open_files=stored.get("may_open_files", True),
        started=labelling.read_time(status.get("startTime")),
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
    if longest:
        spec["activeDeadlineSeconds"] = int(longest.total_seconds()) + job.spec.grace_seconds
    manifest = _manifest(job, site, spec)
    manifest["metadata"]["labels"] |= queue
    return manifest


def make_pod_a_job(pod: Json, job: Job, time_limit: timedelta | None) -> None:
    """Turn a notebook's pod into a job's. The image's own entry point still runs first."""
    spec = pod["spec"]
    main, *helpers = pod["spec"]["containers"]
    seconds = time_limit.total_seconds() if time_limit else float("inf")
    supervisor = [
        "python3",
        "-I",
        "-c",
        _SUPERVISOR,
        str(seconds),
        str(job.spec.grace_seconds),
        job.spec.signal,
    ]
    main["args"] = list(map(literal, (*supervisor, *job.spec.command_line(job.name))))
    main["env"] = [
        each
        for each in main.get("env", ())
        if each["name"] == "JUPYTERHUB_USER" or not each["name"].startswith(_HUBS_VARIABLES)
    ]
    main["env"] += [
        {"name": "LAB_JOB", "value": job.name},
        {"name": "LAB_JOB_REQUEUES", "value": str(job.requeues)},
        {"name": "PYTHONUNBUFFERED", "value": "1"},
    ]
    if job.spec.working_folder:
        main["env"].append({"name": "LAB_FOLDER", "value": literal(job.spec.working_folder)})
    for key in ("ports", "livenessProbe", "readinessProbe", "startupProbe"):
        main.pop(key, None)
    # As sidecars, helpers end when the command does.
    sidecars = [{**each, "restartPolicy": "Always"} for each in helpers]
    spec |= {
        "containers": [main],
        "initContainers": [*spec.get("initContainers", ()), *sidecars],
        "restartPolicy": "Never",
        "terminationGracePeriodSeconds": job.spec.grace_seconds + _SPARE_SECONDS,
    }
    if kit_of(spec) is None:
        pod["metadata"]["labels"].pop(_HUB_ACCESS, None)
    pod["metadata"]["annotations"].pop(labelling.TIME_LIMIT, None)
    if time_limit:
        pod["metadata"]["annotations"][labelling.TIME_LIMIT] = str(ceil(seconds))


def ending(outcome: Outcome) -> Json:
    """The patch that records an outcome. With no exit code it suspends the Job, ending its pod."""
    stored = {
        "state": outcome.state,
        "time": outcome.time.isoformat(),
        "exit_code": outcome.exit_code,
        "problem": outcome.problem and outcome.problem.to_json(),
    }
    changes: Json = {"metadata": {"annotations": {labelling.OUTCOME: json.dumps(stored)}}}
    # Kueue resumes a Job that it has admitted. With no time left, that then makes no pod.
    stopped = {"suspend": True, "activeDeadlineSeconds": 0}
    return changes | ({"spec": stopped} if outcome.exit_code is None else {})


def _read_outcome(stored: Json) -> Outcome:
    problem = stored["problem"]
    return Outcome(
        JobState(stored["state"]),
        datetime.fromisoformat(stored["time"]),
        stored["exit_code"],
        problem and Problem.from_json(problem),
    )


def _read_false_starts(stored: Json | None) -> FalseStarts | None:
    if stored is None:
        return None
    until = datetime.fromisoformat(stored["until"])
    problem = Problem.from_json(stored["problem"])
    return FalseStarts(stored["count"], problem, until, stored["gpu_rejections"])


def _manifest(job: Job, site: labelling.Site, spec: Json) -> Json:
    stored: Json = {
        "version": VERSION,
        "id": job.id,
        "name": job.name,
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
    labels = {**site.labels(job.lab), labelling.KIND: Kind.JOB.value}
    metadata = {
        "name": job.object_name,
        "labels": labels | ({labelling.LAUNCH: job.launch} if job.launch else {}),
        "annotations": {labelling.USER: job.user, labelling.JOB: json.dumps(stored)},
    }
    return {"apiVersion": JOBS.version, "kind": "Job", "metadata": metadata, "spec": spec}
