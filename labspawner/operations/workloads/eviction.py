"""Ending work that its user did not ask to end."""

from dataclasses import dataclass

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.client import labelling
from labspawner.core.base.refusals import Kind, Problem
from labspawner.core.base.text import _
from labspawner.core.model.causes import Cause, CauseKind, run_id
from labspawner.core.model.holdings import Workload
from labspawner.core.model.jobs import JobState
from labspawner.operations.activity.causes import SHUT_OUT_CODES
from labspawner.operations.activity.notifier import Notifier
from labspawner.operations.servers import Servers
from labspawner.operations.workloads.job_store import JobStore
from labspawner.operations.workloads.orphans import Orphans


@dataclass(frozen=True)
class Evictor:
    """The one way to end work for a lease, a limit, maintenance, removal, suspension or room."""

    cache: ClusterCache
    servers: Servers
    orphans: Orphans
    job_store: JobStore
    notifier: Notifier

    async def evict(self, workload: Workload, reason: Problem, *, requeue: bool = False) -> None:
        """Stop a notebook, or end a job after its own grace period, and tell its user why.

        With `requeue`, a job goes back to the waitlist.
        """
        lab, name = self.lab_and_name(workload)
        user = workload.user or ""
        if workload.kind is Kind.JOB:
            job = self.cache.workloads.jobs.get((lab, name))
            if requeue:
                await self.job_store.drain(job, workload, reason.code)
            elif job:
                # What stops one task of an array stops them all, with one notice.
                array = self.cache.workloads.array_of(job)
                await self.job_store.end(array or job, JobState.CANCELLED, reason)
            return
        # A server of an orphan's name would be another notebook.
        if self.orphans.include(workload):
            await self.orphans.stop(workload, None, reason)
        else:
            await self.servers.stop(user, name, why=reason, patiently=True)
        if (left := self.cache.ledger.workload(workload.id)) is None or left.is_leaving:
            shown = name or _("default")
            text = _("{name} was stopped. {reason}", name=shown, reason=reason.text)
            cause = Cause(CauseKind.STOPPED, name, run_id(workload))
            if reason.code in SHUT_OUT_CODES:
                cause = Cause(CauseKind.SHUT_OUT)
            brief = _("{name} was stopped.", name=shown)
            self.notifier.send(user, text, lab, cause, topic=workload.id, brief=brief)

    def lab_and_name(self, workload: Workload) -> tuple[str, str]:
        """A server outside labs has an empty lab."""
        if lab := self.cache.labs.by_name.at(workload.namespace):
            return lab.name, workload.name
        pod = self.cache.pods.get(workload.pod_key) or {"metadata": {}}
        if lost_lab := self.cache.site.lab_of(pod):
            return lost_lab, workload.name
        return "", labelling.annotations_of(pod).get(labelling.HUB_SERVER, "")
