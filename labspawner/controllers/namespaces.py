"""Makes each lab's namespace match its `Lab` object, from whatever state it is in."""

from dataclasses import replace
from datetime import timedelta

from labspawner.cluster.cache.allowances import LOWERED_AFTER
from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.cache.namespaces import chosen_for
from labspawner.cluster.client import labelling
from labspawner.cluster.client.api import NAMESPACES, Json
from labspawner.cluster.client.pacing import yielding
from labspawner.cluster.client.watch import Ref
from labspawner.cluster.objects import labs as lab_objects
from labspawner.cluster.objects.trash import read_deletion
from labspawner.cluster.stores.jobs import JobWriter
from labspawner.cluster.stores.labs import LabStore
from labspawner.cluster.stores.namespaces import NamespaceStore
from labspawner.cluster.stores.pods import PodStore
from labspawner.controllers.runner import Controller
from labspawner.core.base.refusals import Problem
from labspawner.core.base.text import _
from labspawner.core.model.events import Clock
from labspawner.core.model.labs import Lab
from labspawner.core.model.trash import Deletion

# A new namespace and its role binding take a moment to reach the API server's own caches,
# so early errors are expected and are not shown.
_PATIENCE = timedelta(seconds=5)
_UNTIL_EMPTY = timedelta(seconds=0.5)


class NamespaceController(Controller[str]):
    """Keyed by lab. It writes only what differs, so a restart touches no unchanged lab."""

    name = "namespaces"
    quiet_for = _PATIENCE

    def __init__(
        self,
        cache: ClusterCache,
        store: NamespaceStore,
        lab_store: LabStore,
        jobs: JobWriter,
        pods: PodStore,
        clock: Clock,
    ) -> None:
        super().__init__(clock)
        self._cache = cache
        self._store = store
        self._lab_store = lab_store
        self._jobs = jobs
        self._pods = pods
        self._lab_cache = cache.labs
        cache.changes.follow("lab", self.queue.add)

    async def reconcile(self, name: str) -> timedelta | None:
        if known := self._lab_cache.by_name.get(name):
            self._cache.allowances.update(known)
        try:
            try:
                await self._reconcile(name)
            finally:
                await self._write_status(name)
        except Exception as error:
            lab = self._lab_cache.by_name.get(name)
            # A trouble whose details vary would otherwise bring the lab back with no pause.
            if self.queue.failing_for(name) >= _PATIENCE and lab and lab.problem is None:
                text = _("Kubernetes did not accept a change to this lab. Tell an administrator.")
                self._lab_cache.set_trouble(name, Problem("setup_failed", text, str(error)))
            raise
        self._lab_cache.set_trouble(name, None)
        is_changing = known and self._cache.allowances.is_changing(known.namespace)
        return LOWERED_AFTER if is_changing else None

    async def _reconcile(self, name: str) -> None:
        item, namespace = self._lab_cache.objects.get(name), self._lab_cache.namespaces.get(name)
        confirmed = item is not None and lab_objects.is_deletion_confirmed(item)
        if namespace and (confirmed or lab_objects.is_deletion_confirmed(namespace)):
            deletion = read_deletion(item) if item else None
            if item is None or deletion is None or _is_going(namespace):
                await self._store.delete(namespace)
            elif await self._close(self._lab_cache.described(name)):
                await self._store.put_in_trash(
                    namespace, item.get("spec", {}), self._kept(deletion)
                )
            else:
                took = self.clock() - deletion.time
                self.queue.add(name, min(max(_UNTIL_EMPTY, took / 4), timedelta(minutes=1)))
        elif item is None:
            return
        elif confirmed:
            await self._delete_lab(item)
        elif not self._lab_cache.is_strangers(name):
            await self._build(item, self._lab_cache.described(name), namespace)

    def _kept(self, deletion: Deletion) -> Deletion:
        """A lab cannot be restored until it is empty. If that took long, its time begins now."""
        now, period = self.clock(), deletion.until - deletion.time
        return (
            replace(deletion, until=now + period) if now > deletion.time + period / 2 else deletion
        )

    async def _close(self, lab: Lab) -> bool:
        """End all that runs or waits in a deleted lab, and return whether nothing is left."""
        cache = self._cache
        await self._store.close(lab)
        async for job in yielding(cache.workloads.jobs_in(lab.name)):
            await self._jobs.delete(job)
        async for workload in yielding(cache.ledger.workloads(lab.namespace)):
            node = cache.ledger.nodes.get(workload.assignment.node if workload.assignment else "")
            # A silent node would never confirm that the pod has gone.
            is_abrupt = workload.scheduled and not (node and node.answers)
            if workload.pod and (is_abrupt or not workload.is_leaving):
                await self._pods.delete(workload, grace=0 if is_abrupt else None)
        return not (cache.workloads.jobs_in(lab.name) or cache.ledger.workloads(lab.namespace))

    async def _make_namespace(self, item: Json, lab: Lab) -> None:
        """Nothing goes in until the watch shows it: one that exists may be a stranger's."""
        trashed = self._lab_cache.all_namespaces.trashed.get(lab.namespace)
        if not chosen_for(item) and (other := self._lab_store.other_namespace(lab.name)):
            # Noted first, so that it is the same one whatever becomes of the usual one.
            note = {"metadata": {"annotations": {labelling.NAMESPACE: other}}}
            await self._lab_store.change(lab, note)
        elif trashed is None:
            site, labels = self._cache.site, self._cache.namespace_settings.namespace_labels
            await self._store.create(lab_objects.namespace_manifest(item, lab, site, labels))
        elif not _is_going(trashed):
            await self._store.take_from_trash(trashed, lab.name)

    async def _build(self, item: Json, lab: Lab, namespace: Json | None) -> None:
        if namespace is None and (lab.problem is None or chosen_for(item)):
            await self._make_namespace(item, lab)
        if lab.problem or namespace is None or labelling.is_deleting(namespace):
            return
        labels = self._cache.namespace_settings.namespace_labels
        if any(labelling.labels_of(namespace).get(key) != value for key, value in labels.items()):
            await self._store.mark(lab.namespace, labels=labels)
        mirror = lab_objects.mirror_of(item)
        if labelling.annotations_of(namespace).get(labelling.LAB_SPEC) != mirror:
            await self._store.mark(lab.namespace, annotations={labelling.LAB_SPEC: mirror})
        for wanted, seen in self._lab_cache.namespace_objects(lab):
            if seen is None or not wanted.matches(seen):
                await self._store.put_object(lab.namespace, wanted, seen is not None)
        await self._cache.replicated.bring_up_to_date(lab.name, namespace)

    async def _delete_lab(self, item: Json) -> None:
        ref = Ref.of(item)
        # A lab deleted as it was made can have a namespace that the watch has yet to show.
        path = NAMESPACES.path(name=self._lab_cache.described(ref.name).namespace)
        namespace = await self._cache.api.find(path)
        is_its_own = namespace and self._cache.site.lab_of(namespace) == ref.name
        if namespace is None or not is_its_own or read_deletion(namespace):
            await self._lab_store.delete(ref)

    async def _write_status(self, name: str) -> None:
        if name not in self._lab_cache.objects:
            return
        status = lab_objects.lab_status(self._lab_cache.by_name[name])
        written = self._lab_cache.objects[name].get("status", {})
        if any(written.get(key) != value for key, value in status.items()):
            await self._lab_store.set_status(name, status)


def _is_going(namespace: Json) -> bool:
    return labelling.is_deleting(namespace) or lab_objects.is_deletion_confirmed(namespace)
