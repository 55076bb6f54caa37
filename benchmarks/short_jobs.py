"""Many short jobs through the hub, beside the same Jobs sent straight to Kubernetes."""

import json
import time
from statistics import median

import requests

from benchmarks.calls import Calls, several_at_once, until_calm
from benchmarks.figures import against, note
from benchmarks.hubs import LabsHub
from benchmarks.launches import BUDGET, give_a_quota
from benchmarks.watching import watching
from labspawner.cluster.client import labelling
from labspawner.cluster.objects.kit import kit_manifest
from tests.rig.people import unique
from tests.rig.waiting import eventually

JOBS = 200
_PAIRS = 20
_PEOPLE = 10
_JOB = {"command": ["sleep", "1"], "cpu": 0.5, "memory": "1Gi"}
_ALL_JOBS = "apis/batch/v1/jobs"


def measure(sandbox, folder, runs):
    ours, straight = [], []
    with LabsHub(sandbox, folder) as hub:
        hub.start()
        call = Calls(hub)
        people = call.new_people([unique("user") for _each in range(_PEOPLE)])
        lab = hub.admin.create_lab(resources=BUDGET)
        for person in people:
            lab.share(person)
        model = _model_job(lab.as_(people[0]))
        for _run in range(runs):
            straight.append(_straight(sandbox, model))
            until_calm(hub)
            ours.append(_through_the_hub(hub, call, lab, people))
            until_calm(hub)
            note(f"{JOBS} jobs: {ours[-1]:.1f} s, and {straight[-1]:.1f} s straight")
        submissions = [_submissions(lab.as_(people[0])) for _run in range(runs)]
        arrays = [_as_an_array(hub, lab.as_(people[0])) for _run in range(runs)]
    called = "sent straight to Kubernetes"
    one, many = zip(*submissions, strict=True)
    return [
        against(f"{JOBS} jobs of one second", ours, straight, "s", 1.5, called),
        against("The same as one array", arrays, straight, "s", called=called),
        against("Submitting an array of 1,000 tasks", many, one, "ms", 2, "one job"),
    ]


def _submissions(lab):
    """The median milliseconds for one job and for an array, which both wait for a later time."""
    times = {None: [], "0-999": []}
    for _pair in range(_PAIRS):
        for array in times:
            name, began = unique("job"), time.perf_counter()
            lab.submit(name, array=array, not_before="2099-01-01", **_JOB).expect(202)
            times[array].append(1000 * (time.perf_counter() - began))
            lab.client.delete(f"{lab.path}/jobs/{name}").expect(202)
    return tuple(map(median, times.values()))


def _as_an_array(hub, lab):
    name, began = unique("array"), time.perf_counter()
    lab.submit(name, array=f"1-{JOBS}", **_JOB).expect(202)
    eventually(lambda: lab.job(name)["state"] == "succeeded", deadline=600)
    taken = time.perf_counter() - began
    until_calm(hub)
    return taken


def _model_job(lab):
    lab.submit("model", **_JOB).expect(202)
    lab.until_job("model", "succeeded")
    jobs = lab.client.sandbox.kube.list("jobs", lab.namespace)
    (job,) = [each for each in jobs if labelling.LAUNCH in each["metadata"]["labels"]]
    return job


def _through_the_hub(hub, call, lab, people):
    def submit(number):
        call(people[number % _PEOPLE], "POST", f"{lab.path}/jobs", _JOB)

    def has_succeeded(job):
        return "succeeded" in job["metadata"]["annotations"].get(labelling.OUTCOME, "")

    return _until_all_have_succeeded(hub.kube, submit, has_succeeded)


def _straight(sandbox, model):
    """The pod of a real job, in a namespace that has a quota and is none of the hub's."""
    kube, namespace = sandbox.kube, unique("straight")
    sandbox.kubectl("create", "namespace", namespace)
    give_a_quota(kube, namespace)
    sandbox.kubectl("create", "-n", namespace, "-f", "-", input=json.dumps(kit_manifest({})))
    eventually(lambda: kube.list("resourcequotas", namespace)[0]["status"].get("used"))
    spec = {"backoffLimit": 0, "template": {"spec": model["spec"]["template"]["spec"]}}
    session = requests.Session()
    session.headers["Authorization"] = f"Bearer {kube.token}"

    def create(number):
        session.post(
            f"{kube.server}/apis/batch/v1/namespaces/{namespace}/jobs",
            json={"metadata": {"name": f"job-{number}"}, "spec": spec},
            verify=kube.certificate,
        ).raise_for_status()

    return _until_all_have_succeeded(kube, create, lambda job: job["status"].get("succeeded"))


def _until_all_have_succeeded(kube, send, has_succeeded):
    """Seconds from the first request."""
    with watching(kube, _ALL_JOBS) as events:
        began, ends = time.perf_counter(), {}

        def have_all():
            while events:
                at, _type, job = events.popleft()
                if has_succeeded(job):
                    ends.setdefault(job["metadata"]["uid"], at)
            return len(ends) >= JOBS

        several_at_once(send, range(JOBS))
        eventually(have_all, lambda: f"{len(ends)} succeeded", deadline=600)
    return max(ends.values()) - began
