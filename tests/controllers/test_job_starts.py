"""Starting a job when hooks hang, creates are denied, and answers or watches are late."""

import asyncio
import logging
from contextlib import nullcontext
from datetime import UTC, datetime
from unittest.mock import Mock
from uuid import uuid4

import pytest

from labspawner.cluster.cache.cluster import HEALTH, ClusterCache
from labspawner.cluster.client.api import JOBS, LEASES, KubeError
from labspawner.cluster.client.labelling import Site
from labspawner.cluster.gpus import Providers
from labspawner.cluster.install.manifests import LEASE_NAME
from labspawner.cluster.objects.namespace_settings import NamespaceSettings
from labspawner.cluster.pods import submission
from labspawner.cluster.pods.builder import label_pod
from labspawner.cluster.stores.jobs import JobWriter
from labspawner.cluster.stores.locks import KeyedLocks
from labspawner.controllers import jobs
from labspawner.controllers.jobs import JobController
from labspawner.controllers.lease import Lease
from labspawner.core.base.refusals import Failure, Kind, Refusal
from labspawner.core.base.resources import CORE, NOTHING
from labspawner.core.model.events import Events
from labspawner.core.model.jobs import Job, JobSpec, JobState
from labspawner.core.model.options import read_options
from labspawner.core.model.policy import Policy
from labspawner.core.model.request import Request
from labspawner.operations.queue import hooks
from labspawner.operations.workloads.job_store import JobStore
from labspawner.operations.workloads.launcher import Launcher
from tests.unit.builders import ANA, lab, node

NO_ANSWER = KubeError(0, "", "no answer from the API server")
DENIED = KubeError(422, "Invalid", "Pods in labs cannot mount hostPath volumes.")
TAKEN = KubeError(409, "AlreadyExists", 'jobs.batch "train-2" already exists')
NEW_VOLUME = {"volumes": [{"name": "results", "size": "1Gi"}]}
DEFAULT_CLASS = {
    "metadata": {
        "name": "standard",
        "annotations": {"storageclass.kubernetes.io/is-default-class": "true"},
    },
    "provisioner": "local",
}


class Api:
    """Stores what is created, and shows it to the cache as the watches would."""

    def __init__(self):
        self.objects = {}
        self.events = []
        self.cache = None
        self.create_run = self.store
        """What happens to the create of a job's run."""

    async def create(self, path, body):
        if path.endswith("leases"):
            return
        is_run = body["kind"] == "Job" and not body["spec"].get("suspend")
        await (self.create_run if is_run else self.store)(path, body)

    async def store(self, path, body, *, is_shown=True):
        path = f"{path}/{body['metadata']['name']}"
        metadata = {**body["metadata"], "namespace": lab().namespace, "uid": uuid4().hex}
        self.objects[path] = {**body, "metadata": metadata}
        if is_shown:
            self.show(path)

    def show(self, path):
        item = self.objects[path]
        if item["kind"] == "Job":
            self.cache.workloads._put_job(item)

    async def find(self, path):
        return self.objects.get(path)

    async def get(self, _path, **_query):
        return {"items": self.events}

    async def patch(self, path, changes):
        self.objects[path]["metadata"]["annotations"] |= changes["metadata"]["annotations"]
        self.show(path)

    async def delete(self, path, **_options):
        item = self.objects.pop(path, None)
        if item and item["kind"] == "PersistentVolumeClaim":
            self.cache.ledger.drop_volume(lab().namespace, item["metadata"]["name"])

    async def end_of_text(self, *_arguments, **_query):
        return ""

    def names(self):
        return sorted(item["metadata"]["name"] for item in self.objects.values())


class Hub:
    """The hub's part of a launch. `hooks` lists the operator's hooks that have run."""

    def __init__(self, site):
        self.site = site
        self.hooks = []
        self.hook_hangs = False
        self.in_hook = asyncio.Event()

    async def read_job_request(self, job):
        options = read_options(job.options, {})
        return Request(uuid4().hex, ANA, job.name, options, kind=Kind.JOB)

    async def job_pod(self, job, request, plan):
        self.hooks.append("before")
        self.in_hook.set()
        if self.hook_hangs:
            await asyncio.Future()
        main = {"name": "notebook", "resources": {"limits": {"cpu": "1", "memory": "1Gi"}}}
        pod = {"metadata": {"name": job.object_name}, "spec": {"containers": [main]}}
        label_pod(pod, plan, self.site)
        return pod

    async def job_ended(self, job):
        self.hooks.append("after")


class Rig:
    def __init__(self):
        def clock():
            return datetime(2030, 1, 1, tzinfo=UTC)

        log, site, locks = logging.getLogger(__name__), Site("hub"), KeyedLocks()
        self.api, self.hub = Api(), Hub(site)
        cache = self.cache = self.api.cache = ClusterCache(
            self.api, site, Policy(), Providers(()), NamespaceSettings(), clock, log
        )
        cache._put_class(DEFAULT_CLASS)
        cache.watches.clear()
        cache.ledger.put_node(node())
        cache.labs.by_name.put(lab())
        events = Events(clock, str, log)
        nobody_waits = Mock(
            behind_everyone=lambda: cache.ledger.node_usage,
            view_for=lambda snapshot, *_, **__: snapshot,
            supposing_freed=lambda *_: nullcontext(),
        )
        lease = self.lease = Lease(self.api, "hub", clock, log)
        launcher = Launcher(cache, lease, events, nobody_waits, nullcontext)
        self.writer = JobWriter(cache)
        self.store = JobStore(cache, self.writer, locks, events, nobody_waits, Mock(), Mock())
        self.controller = JobController(
            cache, lease, self.store, self.writer, locks, launcher, self.hub, events, clock
        )
        self.clock = clock

    async def submit(self, **options):
        spec, options = JobSpec(command=["true"]), {"lab": "vision", "cpu": 1, **options}
        job = Job("id", "vision", lab().namespace, "train", "ana", spec, options, self.clock())
        await self.writer.create_waiting(job)
        return self.job

    async def lose_the_lease(self):
        self.api.objects[LEASES.path("hub", LEASE_NAME)] = {
            "metadata": {"name": LEASE_NAME, "resourceVersion": "2"},
            "spec": {"holderIdentity": "another-hub"},
        }
        assert not await self.lease.renew()

    async def cancel(self):
        await self.store.end(self.job, JobState.CANCELLED)

    def show_pod(self, exit_code, **metadata):
        """The run's pod, which has ended."""
        template = self.api.objects[JOBS.path(lab().namespace, "train-2")]["spec"]["template"]
        metadata |= {"name": "train-2-x", "namespace": lab().namespace, "uid": "pod"}
        main = {"name": "notebook", "state": {"terminated": {"exitCode": exit_code}}}
        status = {"phase": "Failed" if exit_code else "Succeeded", "containerStatuses": [main]}
        metadata |= template["metadata"]
        self.cache._put_pod({"metadata": metadata, "spec": template["spec"], "status": status})

    @property
    def job(self):
        return self.cache.workloads.jobs["vision", "train"]

    @property
    def used(self):
        return self.cache.ledger.used(lab().namespace)


@pytest.fixture
async def rig(monkeypatch):
    monkeypatch.setattr(submission, "PATIENCE_SECONDS", 0)
    monkeypatch.setattr(submission, "REQUEST_SECONDS", 0)
    rig = Rig()
    await rig.lease.renew()
    return rig


def raising(error):
    async def create(_path, _body):
        raise error

    return create


async def test_a_denied_create_fails_with_the_reason_and_leaves_nothing(rig):
    rig.api.create_run = raising(DENIED)
    with pytest.raises(Failure) as raised:
        await rig.controller.start(await rig.submit(**NEW_VOLUME))
    problem = raised.value.problem
    assert (problem.code, problem.details) == ("rejected", DENIED.message)
    assert (rig.used, rig.api.names()) == (NOTHING, ["train-1"])
    assert rig.hub.hooks == ["before", "after"]


async def test_a_job_whose_hook_hangs_is_cancelled_at_once_and_holds_nothing(rig):
    rig.hub.hook_hangs = True
    starting = asyncio.create_task(rig.controller.start(await rig.submit()))
    await rig.hub.in_hook.wait()
    assert rig.used.cpu == CORE
    async with asyncio.timeout(5):
        await rig.cancel()
        assert await starting is None
    assert (rig.used, rig.api.names()) == (NOTHING, ["train-1"])
    assert rig.hub.hooks == ["before", "after"]


async def test_hooks_that_hang_before_and_after_are_given_up_on(rig, monkeypatch):
    monkeypatch.setattr(hooks, "HOOK_SECONDS", 0)
    rig.hub.hook_hangs = True
    rig.hub.job_ended = lambda _job: asyncio.Event().wait()
    with pytest.raises(hooks.HooksHang):
        await asyncio.wait_for(rig.controller.start(await rig.submit()), 5)
    assert (rig.used, rig.api.names()) == (NOTHING, ["train-1"])


async def test_a_create_whose_answer_is_lost_stays_reserved_until_it_is_seen(rig):
    was_looked_for = asyncio.Event()

    async def lose_the_answer(path, body):
        await rig.api.store(path, body, is_shown=False)
        raise NO_ANSWER

    async def find(path):
        was_looked_for.set()
        return rig.api.objects.get(path)

    rig.api.create_run, rig.api.find = lose_the_answer, find
    starting = asyncio.create_task(rig.controller.start(await rig.submit()))
    await was_looked_for.wait()
    assert (rig.used.cpu, starting.done()) == (CORE, False)
    rig.api.show(max(rig.api.objects))
    assert await starting
    assert (rig.used.cpu, rig.job.serial, rig.hub.hooks) == (CORE, 2, ["before"])


async def test_a_create_that_is_proven_absent_frees_its_capacity_and_waits_on(rig):
    rig.api.create_run = raising(NO_ANSWER)
    with pytest.raises(Refusal) as raised:
        await rig.controller.start(await rig.submit())
    assert (raised.value.retryable, rig.job.is_waiting, rig.used) == (True, True, NOTHING)
    assert rig.hub.hooks == ["before", "after"]


async def test_the_stop_hook_runs_once_when_the_watch_is_ahead_of_the_answer(rig):
    key = "vision", "train"

    async def answer_late(path, body):
        await rig.api.store(path, body)
        async with asyncio.timeout(5):
            await rig.controller.reconcile(key)

    rig.api.create_run = answer_late
    assert await rig.controller.start(await rig.submit())
    await rig.cancel()
    for _again in range(2):
        await rig.controller.reconcile(key)
    assert rig.hub.hooks == ["before", "after"]


async def test_a_hub_admits_nothing_while_another_has_the_lease(rig):
    await rig.lose_the_lease()
    with pytest.raises(Refusal) as raised:
        await rig.controller.start(await rig.submit())
    assert (raised.value.code, rig.used, rig.hub.hooks) == ("hub_busy", NOTHING, [])


async def test_a_create_is_not_tried_again_once_another_hub_has_the_lease(rig, monkeypatch):
    monkeypatch.setattr(submission, "PATIENCE_SECONDS", 30)

    async def be_cut_off(_path, _body):
        rig.api.create_run = rig.api.store
        await rig.lose_the_lease()
        raise NO_ANSWER

    rig.api.create_run = be_cut_off
    with pytest.raises(Refusal) as raised:
        await rig.controller.start(await rig.submit())
    assert (raised.value.retryable, rig.job.is_waiting, rig.used) == (True, True, NOTHING)


async def test_a_job_that_another_hub_has_just_started_does_not_fail_for_its_name(rig):
    async def be_second(path, body):
        body["metadata"]["labels"]["labspawner.io/launch"] = "the-other-hubs"
        await rig.api.store(path, body, is_shown=False)
        raise TAKEN

    rig.api.create_run = be_second
    with pytest.raises(Refusal) as raised:
        await rig.controller.start(await rig.submit())
    assert (raised.value.retryable, rig.used) == (True, NOTHING)


async def test_a_job_whose_name_a_strangers_job_has_fails(rig):
    rig.api.objects[JOBS.path(lab().namespace, "train-2")] = {"metadata": {"name": "train-2"}}
    rig.api.create_run = raising(TAKEN)
    with pytest.raises(Failure) as raised:
        await rig.controller.start(await rig.submit())
    assert raised.value.problem.code == "name_taken"


async def test_a_pod_that_an_outage_hides_is_not_taken_for_lost(rig, monkeypatch):
    monkeypatch.setattr(jobs, "_POD_WAITS", (0,))
    assert await rig.controller.start(await rig.submit())
    rig.cache.watches.append(Mock(fresh=False))
    is_waiting, until_known = asyncio.Event(), rig.cache.until_known
    rig.cache.until_known = lambda: is_waiting.set() or until_known()
    following = asyncio.create_task(rig.controller.reconcile(("vision", "train")))
    await is_waiting.wait()
    rig.show_pod(exit_code=0)
    rig.cache.watches.clear()
    rig.cache.changes.announce(HEALTH)
    await following
    assert rig.job.outcome.state is JobState.SUCCEEDED


@pytest.mark.parametrize(
    ("metadata", "code"),
    [({"deletionTimestamp": "2030-01-01T00:00:00Z"}, "pod_deleted"), ({}, "exited")],
)
async def test_a_command_is_not_blamed_when_its_pod_is_deleted(rig, metadata, code):
    assert await rig.controller.start(await rig.submit())
    rig.show_pod(exit_code=143, **metadata)
    await rig.controller.reconcile(("vision", "train"))
    assert (rig.job.outcome.problem.code, rig.job.outcome.exit_code) == (code, 143)


async def test_a_job_whose_pod_the_quota_keeps_refusing_goes_back_to_its_place(rig, monkeypatch):
    monkeypatch.setattr(jobs, "_POD_WAITS", (0,))
    rig.api.events = [{"message": 'pods "train-2-x" is forbidden: exceeded quota: lab'}]
    waiting = await rig.submit()
    assert await rig.controller.start(waiting)
    await rig.controller.reconcile(("vision", "train"))
    assert (rig.job.is_waiting, rig.job.since) == (True, waiting.since)
