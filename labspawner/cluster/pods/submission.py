"""Creating one launch's claims and pod, exactly once, and taking them back."""

import asyncio
import time
from collections.abc import Sequence

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.client import labelling
from labspawner.cluster.client.api import CLAIMS, PODS, REQUEST_SECONDS, Collection, Json, KubeError
from labspawner.cluster.client.backoff import pauses
from labspawner.cluster.objects.pods import has_ended
from labspawner.cluster.objects.references import references_in
from labspawner.cluster.objects.volumes import claim_manifest
from labspawner.cluster.pods.diagnosis.rejection import why_it_was_rejected
from labspawner.cluster.pods.removal import delete_if_made_by, launch_of, remove_pod
from labspawner.core.base.refusals import Code, Failure, Problem
from labspawner.core.base.text import _
from labspawner.core.model.holdings import Volume
from labspawner.core.model.request import Plan

_PATIENCE_SECONDS = 30
# The quota frees what a deleted pod held a moment after our watch does, and a new namespace
# gets its service account a moment after its quota.
_LAGGING = ("exceeded quota", "status unknown for quota", 'serviceaccount "default" not found')
_LAG_SECONDS = 8


class Submission:
    """Sends in a task of its own: cancelling a request half way would leave its fate unknown."""

    def __init__(self, cache: ClusterCache, plan: Plan, pod: Json) -> None:
        self.pod_key = f"{plan.lab.namespace}/{pod['metadata']['name']}"
        self._cache = cache
        self._plan = plan
        self._pod = pod
        self._launch = plan.workload.id
        self._withdrawn = False
        self._pod_created = False
        self._claims_sent: list[Volume] = []
        self._in_doubt_until = 0.0
        self._task = asyncio.create_task(self._send())

    async def accepted(self) -> None:
        """Returns once the watch shows the pod. Raises `Failure` if it could not be created."""
        if problem := await asyncio.shield(self._task):
            raise Failure(problem)

    async def withdraw(self, grace: int | None) -> None:
        """Returns once the pod is gone, or is proven never to have been."""
        self._withdrawn = True
        await asyncio.wait([self._task])
        await asyncio.sleep(max(0, self._in_doubt_until - time.monotonic()))
        namespace, name = self.pod_key.split("/")
        was_there = await remove_pod(self._cache, namespace, name, self._launch, grace)
        # Volumes that no pod could have written to go too, so that a refusal leaves nothing.
        was_mountable = was_there or self._pod_created
        kept = [each for each in self._claims_sent if was_mountable and not self._never_came(each)]
        await self._until_observed(kept)
        await self._delete_claims([each for each in self._claims_sent if each not in kept])

    async def _send(self) -> Problem | None:
        labels = {
            **self._cache.site.labels(self._plan.lab.name),
            labelling.LAUNCH: self._launch,
        }
        try:
            await self._remove_leftover()
            await self._renew_copies()
            for volume in self._plan.new_volumes:
                self._claims_sent.append(volume)
                await self._create(CLAIMS, claim_manifest(volume, labels))
            await self._create(PODS, self._pod)
        except KubeError as error:
            return why_it_was_rejected(error)
        except Failure as failure:
            return failure.problem
        self._pod_created = True
        await self._cache.changes.until(
            ("pod", self.pod_key),
            lambda: launch_of(self._cache.pods.get(self.pod_key)) == self._launch,
            _PATIENCE_SECONDS,
        )
        return None

    async def _remove_leftover(self) -> None:
        """Orphans of this same notebook, which admission has left out of its sums."""
        cache, mine = self._cache, self._plan.workload
        itself = mine.kind, mine.user, mine.name
        for each in list(cache.ledger.workloads(mine.namespace)):
            if each.launch and (each.kind, each.user, each.name) == itself:
                await remove_pod(cache, each.namespace, each.pod, each.launch, grace=1)
        namesake = cache.pods.get(self.pod_key)
        if namesake is None or (launch := launch_of(namesake)) is None:
            return
        if not has_ended(namesake):
            text = _(
                "Another notebook's pod has the name that this one needs. Choose another name."
            )
            raise Failure(Problem(Code.NAME_TAKEN, text))
        await remove_pod(cache, mine.namespace, namesake["metadata"]["name"], launch, grace=1)

    async def _renew_copies(self) -> None:
        """Nothing watches a lab's copies, so this is when one that was deleted comes back."""
        lab, named = self._plan.lab, references_in(self._pod["spec"], optional_too=True)
        try:
            await self._cache.replicated.write(lab.name, lab.namespace, named)
        except KubeError as error:
            self._cache.log.warning("Cannot renew the copies in lab %s: %s", lab.name, error)

    async def _create(self, collection: Collection, manifest: Json) -> None:
        api, namespace = self._cache.api, self._plan.lab.namespace
        path = collection.path(namespace, manifest["metadata"]["name"])
        started, waits, in_doubt = time.monotonic(), pauses(longest=1), False
        while not self._withdrawn:
            try:
                # Look before sending again: a second create would be charged to the quota too.
                if not (in_doubt and launch_of(await api.find(path)) == self._launch):
                    await api.create(collection.path(namespace), manifest)
                self._in_doubt_until = 0
                return
            except KubeError as error:
                if error.in_doubt:
                    in_doubt, self._in_doubt_until = True, time.monotonic() + REQUEST_SECONDS
                if time.monotonic() - started >= _patience_with(error, in_doubt):
                    raise
            await asyncio.sleep(next(waits))
        raise Failure(Problem("cancelled", _("It was cancelled.")))

    def _never_came(self, volume: Volume) -> bool:
        """Kept, it would hold disk and fail the next start too, whatever class that asks for."""
        seen = self._cache.ledger.observed(volume)
        if seen is None or seen.backing:
            return False
        return "ProvisioningFailed" in self._cache.events.about(seen.uid)

    async def _until_observed(self, volumes: Sequence[Volume]) -> None:
        await self._cache.changes.until(
            ("claims", self._plan.lab.namespace),
            lambda: not any(map(self._cache.ledger.is_reserved, volumes)),
            _PATIENCE_SECONDS,
        )

    async def _delete_claims(self, volumes: Sequence[Volume]) -> None:
        ledger, changes = self._cache.ledger, self._cache.changes
        topic = ("claims", self._plan.lab.namespace)
        deleted = []
        for volume in volumes:
            others = (
                each for each in ledger.workloads(volume.namespace) if each.id != self._launch
            )
            if any(volume.name in other.claims for other in others):
                continue
            path = CLAIMS.path(volume.namespace, volume.name)
            if await delete_if_made_by(self._cache, path, self._launch):
                deleted.append(volume)
        await changes.until(
            topic,
            lambda: not any(ledger.volume(each.namespace, each.name) for each in deleted),
            _PATIENCE_SECONDS,
        )


def _patience_with(error: KubeError, in_doubt: bool) -> int:
    # A 409 "Conflict" is two creates racing for the quota. "AlreadyExists" is something else,
    # unless it is our own earlier attempt that landed late.
    if error.passing or (in_doubt and error.reason == "AlreadyExists"):
        return _PATIENCE_SECONDS
    return _LAG_SECONDS if any(sign in error.message for sign in _LAGGING) else 0
