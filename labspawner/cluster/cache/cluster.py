"""The hub's view of the cluster, kept by one fixed set of watches."""

import asyncio
import logging
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from labspawner.cluster.cache.allowances import Allowances
from labspawner.cluster.cache.devices import DeviceCache
from labspawner.cluster.cache.events import FIELD_SELECTOR, EventCache
from labspawner.cluster.cache.labs import LabCache
from labspawner.cluster.cache.network import NetworkRules
from labspawner.cluster.cache.nodes import NodeCache
from labspawner.cluster.cache.pods import PodCache
from labspawner.cluster.cache.replicated_secrets import ReplicatedSecrets
from labspawner.cluster.cache.site_claims import SiteClaims
from labspawner.cluster.cache.workloads import WorkloadCache
from labspawner.cluster.client import api as kube
from labspawner.cluster.client import labelling
from labspawner.cluster.client.api import Json, KubeApi
from labspawner.cluster.client.changes import Changes
from labspawner.cluster.client.scheduling import PriorityClass, read_affinity, read_priority_class
from labspawner.cluster.client.watch import Ref, Tail, Watch
from labspawner.cluster.gpus import Providers
from labspawner.cluster.objects import kubeflow
from labspawner.cluster.objects.namespace_objects import (
    NAMESPACE_OBJECTS,
    NamespaceObject,
    namespace_objects_of,
)
from labspawner.cluster.objects.namespace_settings import NamespaceSettings
from labspawner.cluster.objects.pods import has_ended, read_workload
from labspawner.cluster.objects.volumes import read_storage_class, read_volume
from labspawner.core.base.refusals import unreachable
from labspawner.core.base.resources import Resources
from labspawner.core.ledger.ledger import Ledger
from labspawner.core.ledger.promises import Promises
from labspawner.core.ledger.snapshot import Snapshot
from labspawner.core.model.events import Clock
from labspawner.core.model.hardware import USUAL
from labspawner.core.model.holdings import StorageClass, Volume
from labspawner.core.model.labs import Lab
from labspawner.core.model.policy import Policy

HEALTH = "health"
# The watch on labs is renewed this often, which makes it a heartbeat for all of them.
_HEARTBEAT_SECONDS = 8
_MOST_GONE_PODS = 256


class ClusterCache:
    """All that the watches hold. `changes` announces each change under a topic.

    The topics are `HEALTH`, `WORKLOADS`, and a name after "lab", "namespace", "node", "pod",
    "claims" or "events".
    """

    def __init__(
        self,
        api: KubeApi,
        site: labelling.Site,
        policy: Policy,
        gpus: Providers,
        namespace_settings: NamespaceSettings,
        clock: Clock,
        log: logging.Logger,
    ) -> None:
        self.api = api
        self.site = site
        self.policy = policy
        self.gpus = gpus
        self.namespace_settings = namespace_settings
        self.log = log
        self._clock = clock
        self.changes = Changes()
        self.ledger = Ledger(policy.pools)
        self.site_claims = SiteClaims(site.namespace, policy, self.ledger)
        self.events = EventCache()
        self.labs = LabCache(
            site,
            policy,
            self._namespace_objects_for,
            self._lab_changed,
            lambda namespace: self.changes.announce(("namespace", namespace)),
            lambda namespace: self.allowances.is_changing(namespace),
            clock,
        )
        self.nodes = NodeCache(
            self.ledger, gpus, policy.passing_taints, self._refresh_all_labs, self.changes, log
        )
        self._devices = DeviceCache(gpus.dra, self.nodes.read_again, self._enter_pod)
        self._network = NetworkRules(site, namespace_settings, self._refresh_all_labs)
        self.replicated = ReplicatedSecrets(
            api, site, namespace_settings.copied, self._refresh_all_labs
        )
        if namespace_settings.pipelines:
            self.replicated.originals |= kubeflow.objects(site)
        self.workloads = WorkloadCache(site, self.changes)
        self.workloads.finished_pod_listeners.append(lambda pod: self._drop_pod(Ref.of(pod)))
        self.workloads.queued_listeners.append(self._hold_for_queued_job)
        self.pod_listeners: list[Callable[[Json], None]] = []
        """Told of each change to a pod in a lab's namespace or the hub's, whoever made it."""
        self.pods = PodCache()
        """Whole objects by "namespace/name", for this hub's own pods, except finished jobs'."""
        self.kit_given: dict[str, float] = {}
        """For each lab's id, when the kit was last put into it, on the monotonic clock."""
        self.followed: set[str] = set()
        """The launch ids of the notebooks and helpers that this process looks after."""
        self.allowances: Allowances = Allowances(
            self.ledger, self.workloads, self.followed, self.labs.refresh, clock
        )
        self.gone_pods: OrderedDict[str, Json] = OrderedDict()
        """The latest of them to go, as they were last seen, which tells why they went."""
        self.priority_classes: dict[str, PriorityClass] = {}
        self._storage_classes: dict[str, StorageClass] = {}
        self._view = Snapshot(
            policy,
            self.labs.by_name,
            self.ledger,
            self._storage_classes,
            self.labs.lost_labs,
            site.namespace,
            self.labs.deleted_labs,
        )
        self._watch = partial(Watch, api, log=log, on_health=lambda: self.changes.announce(HEALTH))
        self.pod_watch = self._watch(kube.PODS.path(), self._put_pod, self._drop_pod)
        self.watches = [
            self.pod_watch,
            *self._other_watches(),
            *self.replicated.watches(self._watch),
            *self.workloads.watches(self._watch),
            *self._devices.watches(self._watch),
            *self._network.watches(self._watch),
        ]
        # Events only add detail, so launches go on without them.
        self.event_tail = Tail(
            api, kube.EVENTS.path(), self._put_event, lambda ref: None, log, fields=FIELD_SELECTOR
        )

    @property
    def known(self) -> bool:
        return all(watch.fresh for watch in self.watches)

    @property
    def simulated(self) -> bool:
        return any(labelling.SIMULATED in node.labels for node in self.ledger.nodes.values())

    @property
    def promises(self) -> Promises:
        """The guarantees and bookings, or while the cluster is unknown, as they last were."""
        return (self.snapshot() if self.known else self._view).promises

    def snapshot(self) -> Snapshot:
        """Refuses while usage is unknown, which must never be taken for zero."""
        if not self.known:
            raise unreachable()
        self._view.refresh(self._clock())
        return self._view

    async def until_known(self, timeout: float | None = None) -> bool:
        return await self.changes.until(HEALTH, lambda: self.known, timeout)

    async def run(self) -> None:
        await asyncio.gather(*(watch.run() for watch in (*self.watches, self.event_tail)))

    def _other_watches(self) -> list[Watch]:
        watch, lab_cache, ours = (
            self._watch,
            self.labs,
            f"{labelling.HUB}={self.site.namespace}",
        )
        labs = kube.LABS.path(self.site.namespace)
        queues = [kube.LOCAL_QUEUES] if self.namespace_settings.cluster_queue else []
        return [
            watch(labs, lab_cache.put_lab, lab_cache.drop_lab, seconds=_HEARTBEAT_SECONDS),
            watch(kube.NAMESPACES.path(), lab_cache.put_namespace, lab_cache.drop_namespace),
            watch(kube.CLAIMS.path(), self._put_claim, self._drop_claim),
            watch(kube.PERSISTENT_VOLUMES.path(), self._put_backing, self._drop_backing),
            *self.nodes.watches(watch, self.site),
            watch(kube.STORAGE_CLASSES.path(), self._put_class, self._drop_class),
            watch(kube.PRIORITY_CLASSES.path(), self._put_priority, self._drop_priority),
            *(
                watch(
                    collection.path(),
                    partial(lab_cache.put_namespace_object, collection),
                    partial(lab_cache.drop_namespace_object, collection),
                    selector=ours,
                    # Without Kueue, labs then say what is wrong, and the rest of the hub works.
                    is_optional=collection is kube.LOCAL_QUEUES,
                )
                for collection in (*NAMESPACE_OBJECTS, *queues)
            ),
        ]

    def _lab_changed(self, name: str) -> None:
        self.ledger.version += 1
        self.changes.announce(("lab", name))

    def _namespace_objects_for(self, lab: Lab) -> list[NamespaceObject]:
        forbidden = self._storage_classes.keys() - self._view.allowed_storage_classes
        trash = Resources(disk=sum(each.size for each in self.ledger.trash(lab.namespace)))
        beyond = self.allowances.of(lab.namespace) + trash
        gpu_quota = self.gpus.quota(lab.budget.vram + beyond.vram, self._view.card_kinds)
        settings, policy = self.namespace_settings, self.policy
        defaults = policy.pipeline_defaults if settings.pipelines else policy.sidecar_defaults
        return namespace_objects_of(
            lab,
            self.site,
            gpu_quota,
            self._network.spec,
            defaults,
            forbidden,
            settings.cluster_queue,
            beyond,
        )

    def _enter_pod(self, pod: Json) -> None:
        """Put what a pod holds in the ledger."""
        ref, in_lab = Ref.of(pod), self.site.lab_of(pod) is not None
        # The pod of a server outside labs is stock's, and has no label of ours.
        launch = labelling.labels_of(pod).get(labelling.LAUNCH) if in_lab else "/".join(ref[:2])
        workload = read_workload(pod, self.gpus)
        if not (in_lab or workload.is_budgeted):
            # Another hub's spare job does not give way to this one's work.
            needs = replace(workload.needs, scope=USUAL)
            workload = replace(workload, needs=needs, is_spare=False, booked_until=None)
        is_ours = in_lab or ref.namespace == self.site.namespace
        # A stranger's pod that has no node may wait for ever, and takes nothing meanwhile.
        if workload.scheduled or is_ours or ref.namespace.startswith(self.site.prefix):
            self.ledger.put_workload(workload, reservation=launch)

    def _put_pod(self, pod: Json) -> None:
        ref, in_lab = Ref.of(pod), self.site.lab_of(pod) is not None
        key = f"{ref.namespace}/{ref.name}"
        is_ours = in_lab or ref.namespace == self.site.namespace
        self._devices.note_pod(pod)
        self._enter_pod(pod)
        if is_ours or ref.namespace.startswith(self.site.prefix):
            for listener in self.pod_listeners:
                listener(pod)
        if has_ended(pod):
            self.ledger.drop_workload(ref.uid)
        if has_ended(pod) and self.workloads.has_finished(pod):
            self._drop_pod(ref)
        elif is_ours:
            self.pods[key] = pod
            self.workloads.note_pod(pod)
            self.changes.announce(("pod", key))

    def _drop_pod(self, ref: Ref) -> None:
        self._devices.forget_pod(ref.uid)
        self.ledger.drop_workload(ref.uid)
        if pod := self.pods.pop(key := f"{ref.namespace}/{ref.name}", None):
            self.gone_pods.pop(key, None)
            if not self.workloads.has_finished(pod):
                self.gone_pods[key] = pod
            if len(self.gone_pods) > _MOST_GONE_PODS:
                self.gone_pods.popitem(last=False)
            self.changes.announce(("pod", key))

    def _hold_for_queued_job(self, launch: str, pod: Json | None) -> None:
        """Count a suspended Job as its reservation did, which a restart of the hub has lost."""
        if pod is None:
            self.ledger.drop_workload(launch)
        elif self.ledger.workload(launch) is None:
            self.ledger.put_workload(replace(read_workload(pod, self.gpus), pod="", launch=""))

    def _put_event(self, event: Json) -> None:
        namespace, name = event["metadata"]["namespace"], event["involvedObject"].get("name")
        is_ours = namespace.startswith(self.site.prefix) or f"{namespace}/{name}" in self.pods
        if is_ours and self.events.add(event):
            self.changes.announce(("events", f"{namespace}/{name}"))

    def _put_backing(self, volume: Json) -> None:
        self.site_claims.put_volume(volume)
        if reach := read_affinity(volume["spec"].get("nodeAffinity", {}).get("required", {})):
            self.ledger.reach[volume["metadata"]["name"]] = reach

    def _drop_backing(self, ref: Ref) -> None:
        self.site_claims.drop_volume(ref.name)
        self.ledger.reach.pop(ref.name, None)

    def _put_claim(self, claim: Json) -> None:
        volume = read_volume(claim)
        earlier = self.ledger.claim(volume.namespace, volume.claim)
        self.ledger.put_volume(volume)
        self._claim_changed(volume.namespace, earlier, volume)

    def _drop_claim(self, ref: Ref) -> None:
        earlier = self.ledger.claim(ref.namespace, ref.name)
        self.ledger.drop_volume(ref.namespace, ref.name)
        self._claim_changed(ref.namespace, earlier)

    def _claim_changed(self, namespace: str, *versions: Volume | None) -> None:
        # A lab's quota has room for its trash.
        if any(each and each.deletion for each in versions):
            self.labs.refresh_labs_at(namespace)
        self.changes.announce(("claims", namespace))

    def _put_class(self, item: Json) -> None:
        self._storage_classes[item["metadata"]["name"]] = read_storage_class(item)
        self._refresh_all_labs()

    def _drop_class(self, ref: Ref) -> None:
        self._storage_classes.pop(ref.name, None)
        self._refresh_all_labs()

    def _refresh_all_labs(self) -> None:
        for name in list(self.labs.by_name):
            self.labs.refresh(name)

    def _put_priority(self, item: Json) -> None:
        self.priority_classes[item["metadata"]["name"]] = read_priority_class(item)

    def _drop_priority(self, ref: Ref) -> None:
        self.priority_classes.pop(ref.name, None)
