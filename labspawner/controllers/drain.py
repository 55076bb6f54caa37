"""Telling those on a node that is cordoned or in maintenance, and emptying it at the deadline."""

from datetime import timedelta

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.client import labelling
from labspawner.controllers.evictions import EvictionController
from labspawner.controllers.runner import Controller
from labspawner.core.base.refusals import Kind, Problem
from labspawner.core.base.text import _, sentences
from labspawner.core.model.causes import Cause, CauseKind, node_terms, run_id
from labspawner.core.model.events import Clock
from labspawner.core.model.hardware import Maintenance, Node
from labspawner.core.model.holdings import Workload
from labspawner.operations.activity.notifier import Notifier
from labspawner.operations.admin.maintenance import node_warning, with_reason
from labspawner.operations.workloads.eviction import Evictor

# A pod that was on its way can still land there.
_POLL = timedelta(seconds=1)


class DrainController(Controller[str]):
    """Keyed by node."""

    name = "drain"

    def __init__(
        self,
        cache: ClusterCache,
        evictor: Evictor,
        evictions: EvictionController,
        notifier: Notifier,
        clock: Clock,
    ) -> None:
        super().__init__(clock)
        self._cache = cache
        self._evictor = evictor
        self._evictions = evictions
        self._notifier = notifier
        self._told: dict[str, dict[str, Maintenance | None]] = {}
        """For each node, what the user of each workload on it was last told of."""
        cache.changes.follow("node", self.queue.add)
        self.queue.add_all(cache.ledger.nodes)

    async def reconcile(self, name: str) -> timedelta | None:
        ledger, told = self._cache.ledger, self._told.pop(name, {})
        node = ledger.nodes.get(name)
        if node is None or not (node.cordoned or node.maintenance):
            return None
        maintenance, ours = node.maintenance, list(filter(self._is_ours, ledger.workloads_on(name)))
        for workload in ours:
            if maintenance and self.clock() >= maintenance.deadline:
                text = _("Its node went into maintenance. Start it again to get another.")
                reason = Problem("maintenance", with_reason(text, maintenance))
                self._evictions.evict(workload, reason, requeue=True)
            elif workload.id not in told or told[workload.id] != maintenance:
                self._warn(node, workload)
        self._told[name] = {workload.id: maintenance for workload in ours}
        return _POLL

    def _is_ours(self, workload: Workload) -> bool:
        """Whether it is a notebook or job of this hub, in a lab or outside."""
        pod = self._cache.pods.get(workload.pod_key)
        if pod is None or not (workload.scheduled and workload.user) or workload.is_leaving:
            return False
        if self._cache.site.lab_of(pod):
            return workload.kind in (Kind.NOTEBOOK, Kind.JOB)
        return labelling.HUB_USER in labelling.annotations_of(pod)

    def _warn(self, node: Node, workload: Workload) -> None:
        lab, name = self._evictor.lab_and_name(workload)
        is_job = workload.kind is Kind.JOB
        text = sentences(
            [_("{name}:", name=name or _("default")), node_warning(node, is_job=is_job)]
        )
        self._notifier.send(
            workload.user or "",
            text,
            lab,
            Cause(CauseKind.NODE, name, run_id(workload), terms=node_terms(node.maintenance)),
            notebook=name if lab and not is_job else None,
            job=name if is_job else None,
        )
