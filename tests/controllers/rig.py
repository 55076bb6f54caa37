"""A hub's real cache, stores, use cases and controllers, on a clock that tests set.

The API server is a dict that feeds the cache's watches. JupyterHub is `Hub` itself.
"""

import asyncio
import logging
from copy import deepcopy
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import count
from unittest.mock import AsyncMock, Mock

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.client import labelling
from labspawner.cluster.client.api import CLAIMS, JOBS, LABS, NODES, PODS, KubeError
from labspawner.cluster.gpus import Providers, WholeCards
from labspawner.cluster.metrics.usage import UsageMonitor
from labspawner.cluster.objects.jobs import running_manifest
from labspawner.cluster.objects.namespace_settings import NamespaceSettings
from labspawner.cluster.pods.submission import Leadership
from labspawner.controllers.evictions import EvictionController
from labspawner.controllers.namespaces import NamespaceController
from labspawner.controllers.notices import NoticeController
from labspawner.controllers.runner import Runner
from labspawner.core.base.refusals import Kind
from labspawner.core.base.text import written
from labspawner.core.model.events import Clock, Events
from labspawner.core.model.job_spec import JobSpec
from labspawner.core.model.jobs import Job
from labspawner.core.model.labs import Person
from labspawner.core.model.policy import Policy
from labspawner.history.audit import Audit
from labspawner.history.database import Database
from labspawner.history.job_logs import JobLogs
from labspawner.history.job_runs import JobRuns
from labspawner.history.notices import NoticeStore
from labspawner.hub.parts import Parts
from labspawner.operations.activity.notifier import Notifier
from labspawner.operations.queue.manager import QueueManager
from labspawner.operations.servers import Notebook, NotebookState, People, Servers
from labspawner.operations.workloads.launcher import Launcher

START = datetime(2030, 1, 1, 9, tzinfo=UTC)
SECOND, MINUTE, HOUR, DAY = (timedelta(seconds=each) for each in (1, 60, 3600, 86400))
SITE = labelling.Site("hub")
LAB, NAMESPACE = LABS.path("hub", "vision"), "hub-lab-vision"
ANA, ADMIN = Person("ana"), Person("admin", admin=True)
DENIED = KubeError(403, "Forbidden", "denied by a webhook")
log = logging.getLogger(__name__)


class Time:
    def __init__(self):
        self.now = START

    def __call__(self):
        return self.now


def merged(old, patch):
    """A JSON merge patch, as RFC 7386 has it."""
    if not isinstance(patch, dict):
        return patch
    old = old if isinstance(old, dict) else {}
    both = old | {key: merged(old.get(key), value) for key, value in patch.items()}
    return {key: value for key, value in both.items() if value is not None}


class Api:
    """`put_as_other` is kubectl. The coroutines are the hub's, and are listed in `writes`."""

    def __init__(self, clock):
        self.objects, self.watches, self.writes = {}, [], []
        self.errors = {}
        """What a write raises, by a part of its path."""
        self.unseen = None
        """While this is a list, the watches lag, until the hub runs into a conflict."""
        self._clock, self._versions = clock, count(1)

    def put_as_other(self, path, changes):
        version, parts = str(next(self._versions)), path.split("/")
        first = {"name": parts[-1], "uid": version, "creationTimestamp": written(self._clock())}
        if parts[-4] == "namespaces":
            first["namespace"] = parts[-3]
        old = self.objects.get(path, {"metadata": first | {"generation": 0}})
        item = self.objects[path] = merged(old, deepcopy(changes))
        generation = old["metadata"]["generation"] + (item.get("spec") != old.get("spec"))
        item["metadata"] = item["metadata"] | {"resourceVersion": version, "generation": generation}
        if "/resourcequotas/" in path:
            item["status"] = {"hard": item["spec"]["hard"], "used": {"requests.cpu": "0"}}
        self.show(path)
        return deepcopy(item)

    def remove(self, path):
        if self.objects.pop(path, None):
            self.show(path)

    def show(self, path):
        if self.unseen is not None:
            self.unseen.append(path)
            return
        parts = path.split("/")
        for watch in self.watches:
            if watch.path.endswith(f"/{parts[-2]}") and (
                "/namespaces/" not in watch.path or path.startswith(watch.path)
            ):
                if path in self.objects:
                    watch._put(deepcopy(self.objects[path]))
                else:
                    watch._remove((parts[-3] if parts[-4] == "namespaces" else "", parts[-1]))

    def catch_up(self):
        unseen, self.unseen = self.unseen or (), None
        for path in unseen:
            self.show(path)

    async def find(self, path):
        return deepcopy(self.objects.get(path))

    async def get(self, path, **_query):
        found = [item for key, item in self.objects.items() if key.startswith(f"{path}/")]
        return {"items": deepcopy(found), "metadata": {}}

    async def end_of_text(self, *_given, **_query):
        return ""

    async def create(self, path, body):
        path = self._note(f"{path}/{body['metadata']['name']}")
        if path in self.objects:
            raise KubeError(409, "AlreadyExists", path)
        return self.put_as_other(path, body)

    async def put(self, collection, namespace, manifest):
        path = self._note(collection.path(namespace, manifest["metadata"]["name"]))
        self.objects.get(path, {}).pop("spec", None)
        self.put_as_other(path, manifest)

    async def patch(self, path, changes):
        path = self._note(path).removesuffix("/status")
        if path not in self.objects:
            raise KubeError(404, "NotFound", path)
        version = changes.get("metadata", {}).get("resourceVersion")
        if version and version != self.objects[path]["metadata"]["resourceVersion"]:
            asyncio.get_running_loop().call_soon(self.catch_up)
            raise KubeError(409, "Conflict", "the object has been modified")
        self.catch_up()
        return self.put_as_other(path, changes)

    async def delete(self, path, **_options):
        self.remove(self._note(path))

    def _note(self, path):
        self.writes.append(path)
        for part, error in self.errors.items():
            if part in path:
                raise error
        return path


class RecordingNotifier(Notifier):
    """Lists all that is sent, whatever becomes of it, and what would go out by mail."""

    def __init__(self, hub):
        super().__init__(NoticeStore(hub.history), bool, hub.clock, log, hub.cache.labs.id_of)
        self._hub = hub

    def send(self, user, text, *given, **more):
        if is_news := super().send(user, text, *given, **more):
            self._hub.notices.append((user, str(text)))
        while not self._to_deliver.empty():
            self._hub.mailed.append((user, str(self._to_deliver.get_nowait().text)))
        return is_news

    async def keep(self):
        while not self._to_store.empty():
            await self._keep_a_batch()


class Hub:
    """Runs these controllers, with those of namespaces and evictions."""

    def __init__(self, *controllers, **policy):
        self.clock = Time()
        self.api = Api(self.clock)
        self.groups = {"ana": set(), "ben": set()}
        """The hub's users."""
        self.wanted, self.idle_since = set(), {}
        """By a workload's id: whether a waiter needs its lease to end, and its GPU's readings."""
        self.notices, self.heard, self.stopped, self.audiences = [], [], {}, {}
        self.history, self.mailed = Database("sqlite://"), []
        self._notebooks, self._launches, self._runs = {}, {}, count(1)
        self._kinds = (NamespaceController, *controllers, EvictionController)
        self._policy = Policy(**policy)
        room = {"cpu": "64", "memory": "256Gi", "pods": "110"}
        status = {"allocatable": room, "conditions": [{"type": "Ready", "status": "True"}]}
        self.api.put_as_other(NODES.path(name="node"), {"status": status})
        self.restart()

    def want(self, id):
        """Someone's start now counts on the end of this lease."""
        self.wanted.add(id)
        for listener in self.parts.get(QueueManager).in_the_way_listeners:
            listener(self.wanted)

    def restart(self):
        """A new process, which lists what is in the cluster."""
        gpus, api = Providers((WholeCards(),)), self.api
        cache = ClusterCache(api, SITE, self._policy, gpus, NamespaceSettings(), self.clock, log)
        cache.followed |= {self._launches[each] for each in self._notebooks}
        events = Events(self.clock, cache.labs.id_of, log)
        events.subscribe(self.heard.append)
        self.cache, self.runner, api.watches = cache, Runner(cache, None, log), cache.watches
        self.parts = Parts(
            {
                Clock: self.clock,
                ClusterCache: cache,
                Events: events,
                Servers: self,
                People: self,
                Launcher: Mock(),
                Audit: Mock(events=self._audited),
                JobLogs: AsyncMock(),
                JobRuns: AsyncMock(),
                Notifier: RecordingNotifier(self),
                Leadership: Mock(is_anothers=False),
                QueueManager: Mock(
                    is_in_the_way=self.wanted.__contains__,
                    in_the_way_listeners=[],
                    awaited_cards=dict,
                ),
                UsageMonitor: Mock(of=lambda each: Mock(idle_since=self.idle_since.get(each.id))),
            }
        )
        self.parts.get(NamespaceController)
        for path in list(api.objects):
            api.show(path)
        for watch in cache.watches:
            watch.fresh = True
        self.controllers = [self.parts.get(each) for each in self._kinds]

    async def run(self, later=timedelta()):
        """Set the clock forward, and do all that is due."""
        self.clock.now += later
        for _round in range(50):
            if NoticeController in self._kinds:
                await self.parts.get(Notifier).keep()
            due = [(each, key) for each in self.controllers for key in each.queue.take()]
            if not due:
                return
            for controller, key in due:
                await self.runner.reconcile(controller, key)
        raise AssertionError(f"{due} come again with no pause")

    async def driven(self, call):
        """The result of a use case that waits for what the controllers do."""
        task = asyncio.ensure_future(call)
        while not task.done():
            await asyncio.wait([task], timeout=0.001)
            await self.run()
        return task.result()

    @property
    def lab(self):
        return self.cache.labs.by_name["vision"]

    async def apply(self, *members, **spec):
        """Make or change the lab with kubectl. Its owner is ana."""
        members = [{"user": "ana", "role": "owner"}, *members]
        self.api.put_as_other(LAB, {"spec": {"members": members, **spec}})
        await self.run()

    def start_notebook(self, user, name="work", *, is_orphan=False, groups=(), **pod):
        """Returns the id of its pod."""
        launch = self._new_launch(user, name)
        if not is_orphan:
            self.cache.followed.add(launch)
            self._notebooks[user, name] = Notebook(
                user, name, self.lab.id, NotebookState.RUNNING, "", {}, groups=frozenset(groups)
            )
        return self._start_pod(Kind.NOTEBOOK, user, name, **pod)

    def start_job(self, user, name="train", groups=(), **pod):
        spec, launch = JobSpec(command=["true"]), self._new_launch(user, name)
        job = Job(name, "vision", NAMESPACE, name, user, spec, {}, START, frozenset(groups))
        job = replace(job, launch=launch)
        template = {"metadata": {"labels": {}, "annotations": {}}, "spec": {}}
        manifest = running_manifest(job, SITE, template, None)
        self.api.put_as_other(JOBS.path(NAMESPACE, job.object_name), manifest)
        return self._start_pod(Kind.JOB, user, name, **pod)

    def job(self, name="train"):
        return self.cache.workloads.jobs["vision", name]

    def add_cards(self, count, node="node", is_ready=True):
        """Whole L4s of 24 GiB."""
        labels = {
            "nvidia.com/gpu.product": "L4",
            "nvidia.com/gpu.memory": "24576",
            "nvidia.com/gpu.count": str(count),
        }
        room = {"cpu": "64", "memory": "256Gi", "pods": "110", "nvidia.com/gpu": str(count)}
        conditions = [{"type": "Ready", "status": str(is_ready)}]
        status = {"allocatable": room, "capacity": room, "conditions": conditions}
        self.api.put_as_other(
            NODES.path(name=node), {"metadata": {"labels": labels}, "status": status}
        )

    def add_workspace(self, user):
        labels, notes = {labelling.KIND: Kind.WORKSPACE.value}, {labelling.USER: user}
        claim = {"spec": {"resources": {"requests": {"storage": "1Gi"}}}}
        claim["metadata"] = {"labels": labels, "annotations": notes}
        self.api.put_as_other(CLAIMS.path(NAMESPACE, user), claim)

    def workspace(self, name):
        return self.cache.ledger.volume(NAMESPACE, name)

    def told(self, user):
        return [text for each, text in self.notices if each == user]

    async def _audited(self, query):
        wanted = (query.lab_id, query.action)
        return [each for each in self.heard if (each.lab_id, each.action) == wanted]

    def _new_launch(self, user, name):
        self._launches[user, name] = f"launch-{next(self._runs)}"
        return self._launches[user, name]

    def _start_pod(self, kind, user, name, gpus=0, limit=None, claims=(), terms=None, waits=False):
        """`terms` is "spare", or when its booking closes. One that `waits` has no node yet."""
        labels = {labelling.KIND: kind.value, labelling.LAUNCH: self._launches[user, name]}
        notes = {labelling.USER: user, labelling.NOTEBOOK: name}
        notes[labelling.TIME_LIMIT] = limit and str(limit // SECOND)
        if terms == "spare":
            labels[labelling.SPARE] = "true"
        elif terms:
            notes[labelling.BOOKED_UNTIL] = written(terms)
        limits = {"cpu": "1", "memory": "1Gi", "nvidia.com/gpu": gpus}
        spec = {
            "nodeName": None if waits else "node",
            "containers": [{"name": "notebook", "resources": {"limits": limits}}],
            "volumes": [{"persistentVolumeClaim": {"claimName": each}} for each in claims],
        }
        pod = {
            "metadata": {"labels": SITE.labels("vision") | labels, "annotations": notes},
            "spec": spec,
            "status": {"phase": "Running", "startTime": written(self.clock())},
        }
        running = {"running": {"startedAt": written(self.clock())}}
        pod["status"]["containerStatuses"] = [{"name": "notebook", "state": running}]
        if waits:
            pod["status"] = {"phase": "Pending"}
        return self.api.put_as_other(pod_path(user, name), pod)["metadata"]["uid"]

    # As `People` and `Servers`.

    def find(self, user, name=None):
        if name is not None:
            return self._notebooks.get((user, name))
        return Person(user, frozenset(self.groups[user])) if user in self.groups else None

    def existing(self, users):
        return self.groups.keys() & users

    def group_named(self, name):
        every = {group for groups in self.groups.values() for group in groups}
        return (
            name if name in every else next((g for g in every if g.lower() == name.lower()), None)
        )

    def in_group(self, group):
        return [user for user, groups in self.groups.items() if group in groups]

    def normalize_name(self, user, _field):
        return user

    def notebooks(self, _lab):
        return list(self._notebooks.values())

    def share(self, notebook, users):
        self.audiences[notebook.user] = users
        self._notebooks[notebook.user, notebook.name] = replace(notebook, shared=bool(users))

    async def stop(self, user, name, actor=None, why=None, *, patiently=False):
        await self.api.delete(pod_path(user, name))
        self._notebooks.pop((user, name), None)
        self.stopped[user] = why and why.code


def pod_path(user, name="work"):
    return PODS.path(NAMESPACE, f"{user}-{name}")


async def hub_with_a_lab(*controllers, **policy):
    """Lab vision, of size M, with ben as an editor."""
    hub = Hub(*controllers, **policy)
    await hub.apply({"user": "ben", "role": "editor"})
    return hub
