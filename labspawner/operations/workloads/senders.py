"""The two ways to send a finished pod: as a Pod for a notebook, and inside a Job for a job."""

from dataclasses import dataclass
from datetime import timedelta

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.cache.workloads import WORKLOADS
from labspawner.cluster.client.api import JOBS, Json
from labspawner.cluster.objects.jobs import running_manifest
from labspawner.cluster.objects.pods import has_ended
from labspawner.cluster.pods.removal import find_if_made_by, launch_of, remove_pod
from labspawner.cluster.pods.submission import PATIENCE_SECONDS
from labspawner.core.base.refusals import Code, Failure, Problem
from labspawner.core.base.text import _
from labspawner.core.model.jobs import Job
from labspawner.core.model.policy import Policy
from labspawner.core.model.request import Plan

START_SECONDS = 300


def longest_stay(policy: Policy, time_limit: timedelta | None) -> timedelta | None:
    """How long a job's Job may be active: its time limit, after the slowest start."""
    return time_limit and time_limit + policy.slow_start + timedelta(seconds=START_SECONDS)


@dataclass
class PodSender:
    """Sends a notebook's pod as it is, and deletes it at the end."""

    cache: ClusterCache
    plan: Plan
    pod: Json

    def manifest(self) -> Json:
        # An operator's hook can return a pod without these.
        return {**self.pod, "apiVersion": "v1", "kind": "Pod"}

    async def make_way(self) -> None:
        """Remove orphans of this same notebook, which admission has left out of its sums."""
        cache, mine = self.cache, self.plan.workload
        itself = mine.kind, mine.user, mine.name
        for each in list(cache.ledger.workloads(mine.namespace)):
            if each.launch and (each.kind, each.user, each.name) == itself:
                await remove_pod(cache, each.namespace, each.pod, each.launch, grace=1)
        namesake = cache.pods.get(self._key)
        if namesake is None or (launch := launch_of(namesake)) is None:
            return
        if not has_ended(namesake):
            text = _(
                "Another notebook's pod has the name that this one needs. Choose another name."
            )
            raise Failure(Problem(Code.NAME_TAKEN, text))
        await remove_pod(cache, mine.namespace, namesake["metadata"]["name"], launch, grace=1)

    async def until_seen(self) -> None:
        await self.cache.changes.until(
            ("pod", self._key),
            lambda: launch_of(self.cache.pods.get(self._key)) == self.plan.workload.id,
            PATIENCE_SECONDS,
        )

    async def take_back(self, grace: int | None) -> bool:
        namespace, name = self._key.split("/")
        return await remove_pod(self.cache, namespace, name, self.plan.workload.id, grace)

    @property
    def _key(self) -> str:
        return f"{self.plan.lab.namespace}/{self.pod['metadata']['name']}"


@dataclass
class JobSender:
    """Sends a job's pod as the template of its next serial, which may run for `longest`."""

    job: Job
    longest: timedelta | None
    cache: ClusterCache
    plan: Plan
    pod: Json

    def manifest(self) -> Json:
        return running_manifest(self.job, self.cache.site, self.pod, self.longest)

    async def make_way(self) -> None:
        """Each run has a name of its own, so nothing is in its way."""

    async def until_seen(self) -> None:
        """Waits for as long as the Job exists: while it is unseen, the job could start twice."""
        path = JOBS.path(self.job.namespace, self.job.object_name)
        while not await self.cache.changes.until(WORKLOADS, self._is_seen, PATIENCE_SECONDS):
            if not await find_if_made_by(self.cache, path, self.plan.workload.id):
                return

    async def take_back(self, grace: int | None) -> bool:
        """The Job stays, since it is the job's record. Writing its outcome is what ends it."""
        return self._is_seen()

    def _is_seen(self) -> bool:
        seen = self.cache.workloads.jobs.get((self.job.lab, self.job.name))
        return seen is not None and seen.serial >= self.job.serial
