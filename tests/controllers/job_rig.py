"""The real job controller, launcher and store, over an API server that is a dict."""

import asyncio
import logging
from contextlib import nullcontext
from dataclasses import replace
from datetime import UTC, datetime
from unittest.mock import AsyncMock, Mock
from uuid import uuid4

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.client.api import JOBS, LEASES
from labspawner.cluster.client.labelling import Site
from labspawner.cluster.client.locks import KeyedLocks
from labspawner.cluster.client.watch import Ref
from labspawner.cluster.gpus import Providers
from labspawner.cluster.install.manifests import LEASE_NAME
from labspawner.cluster.objects.namespace_settings import NamespaceSettings
from labspawner.cluster.pods.builder import label_pod
from labspawner.cluster.stores.jobs import JobWriter
from labspawner.controllers.jobs import JobController
from labspawner.controllers.lease import Lease
from labspawner.core.base.refusals import Kind
from labspawner.core.model.events import Events
from labspawner.core.model.job_spec import JobSpec
from labspawner.core.model.jobs import Job, JobState, fresh_tasks
from labspawner.core.model.options import read_options
from labspawner.core.model.policy import Policy
from labspawner.core.model.request import Request
from labspawner.operations.workloads.job_meter import JobMeter
from labspawner.operations.workloads.job_records import JobRecords
from labspawner.operations.workloads.job_store import JobStore
from labspawner.operations.workloads.launcher import Launcher
from tests.unit.builders import ANA, lab, node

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
        self.objects[path]["spec"] |= changes.get("spec", {})
        self.show(path)

    async def delete(self, path, **_options):
        item = self.objects.pop(path, None)
        if item and item["kind"] == "Job":
            self.cache.workloads._drop_job(Ref.of(item))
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
        return Request(uuid4().hex, ANA, job.name, options, kind=Kind.JOB, is_spare=job.spec.spare)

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
            kept_ahead_of=lambda _rank: cache.ledger.node_usage,
            view_for=lambda snapshot, *_, **__: snapshot,
            supposing_freed=lambda *_: nullcontext(),
        )
        lease = self.lease = Lease(self.api, "hub", clock, log)
        launcher = Launcher(cache, lease, events, nobody_waits, nullcontext)
        self.writer = JobWriter(cache)
        meter = JobMeter(cache, Mock(), clock)
        self.records, self.notifier = (
            JobRecords(cache, AsyncMock(), AsyncMock(), meter, clock),
            Mock(),
        )
        self.store = JobStore(
            cache, self.writer, locks, events, nobody_waits, self.notifier, self.records
        )
        self.controller = JobController(
            cache, lease, self.store, self.writer, locks, launcher, self.hub, events, clock
        )
        self.clock = clock

    async def submit(self, requeue=False, array=None, **options):
        spec = JobSpec(command=["true"], requeue=requeue, array=array)
        options = {"lab": "vision", "cpu": 1, **options}
        job = Job("id", "vision", lab().namespace, "train", "ana", spec, options, self.clock())
        await self.writer.create_waiting(replace(job, number=7, tasks=fresh_tasks(spec)))
        return self.job

    async def lose_the_lease(self):
        self.api.objects[LEASES.path("hub", LEASE_NAME)] = {
            "metadata": {"name": LEASE_NAME, "resourceVersion": "2"},
            "spec": {"holderIdentity": "another-hub"},
        }
        assert not await self.lease.renew()

    async def cancel(self):
        await self.store.end(self.job, JobState.CANCELLED)

    def show_pod(self, exit_code, of="train", **metadata):
        """The run's pod, which has ended."""
        main = {"name": "notebook", "state": {"terminated": {"exitCode": exit_code}}}
        status = {"phase": "Failed" if exit_code else "Succeeded", "containerStatuses": [main]}
        self.show_pod_with(status, of, **metadata)

    def show_pod_with(self, status, of="train", **metadata):
        job = self.cache.workloads.jobs["vision", of]
        stored = self.api.objects[JOBS.path(lab().namespace, job.object_name)]
        template, name = stored["spec"]["template"], f"{job.object_name}-x"
        metadata |= {"name": name, "namespace": lab().namespace, "uid": name}
        metadata |= template["metadata"]
        self.cache._put_pod({"metadata": metadata, "spec": template["spec"], "status": status})

    def suspend(self, is_suspended=True):
        """As a queue such as Kueue does."""
        self.stored["spec"]["suspend"] = is_suspended
        self.cache.workloads._put_job(self.stored)

    @property
    def stored(self):
        """The current Job."""
        return self.api.objects[JOBS.path(lab().namespace, self.job.object_name)]

    @property
    def job(self):
        return self.cache.workloads.jobs["vision", "train"]

    @property
    def used(self):
        return self.cache.ledger.used(lab().namespace)
