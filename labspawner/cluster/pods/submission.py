"""Creating one launch's claims and its Pod or Job, exactly once, and taking them back."""

import asyncio
import time
from collections.abc import Awaitable, Sequence
from typing import Protocol

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.client import labelling
from labspawner.cluster.client.api import CLAIMS, REQUEST_SECONDS, Json, KubeError, collection_of
from labspawner.cluster.client.backoff import pauses
from labspawner.cluster.objects.kit import kit_manifest, kit_of
from labspawner.cluster.objects.references import references_in
from labspawner.cluster.objects.volumes import claim_manifest
from labspawner.cluster.pods.diagnosis.rejection import is_lagging, why_it_was_rejected
from labspawner.cluster.pods.kits import needs_kit, note_kit
from labspawner.cluster.pods.removal import (
    delete_if_made_by,
    find_if_made_by,
    launch_of,
    remove_idle_helpers,
)
from labspawner.core.base.refusals import Code, Failure, Problem
from labspawner.core.base.text import _
from labspawner.core.model.holdings import Access, Volume
from labspawner.core.model.request import Plan

PATIENCE_SECONDS = 30
_LAG_SECONDS = 8
ANOTHER_HUB_ACTS = _("The hub is being updated. Try again in a moment.")
_CANCELLED = Problem("cancelled", _("It was cancelled."))


class Leadership(Protocol):
    """Whether this process is the hub that acts. While the API server is silent, neither holds."""

    @property
    def is_held(self) -> bool: ...

    @property
    def is_anothers(self) -> bool: ...


class Sender(Protocol):
    """The part of a submission in which a notebook and a job differ."""

    pod: Json
    """The finished pod."""

    def manifest(self) -> Json:
        """The object to create, which has the launch's id as a label."""

    async def make_way(self) -> None:
        """Remove what earlier runs have left in its way, or raise `Failure`."""

    async def until_seen(self) -> None:
        """Wait for the watch to show the object, which has been created."""

    async def take_back(self, grace: int | None) -> bool:
        """Remove the object, if that is how its kind ends. Returns whether it was there."""


class Submission:
    """One launch's creates.

    They are sent in a task of their own: cancelling a request half way would leave its fate
    unknown.
    """

    def __init__(self, cache: ClusterCache, lease: Leadership, plan: Plan, sender: Sender) -> None:
        self._cache = cache
        self._lease = lease
        self._plan = plan
        self._sender = sender
        self._manifest = sender.manifest()
        self._launch = plan.workload.id
        self._withdrawn = False
        self._was_sent = False
        self._was_created = False
        self._claims_sent: list[Volume] = []
        self._in_doubt_until = 0.0
        self._task = asyncio.create_task(self._send())

    async def accepted(self) -> None:
        """Returns once the watch shows the object. Raises `Failure` if no create was confirmed."""
        if problem := await asyncio.shield(self._task):
            raise Failure(problem)

    def replace(self, plan: Plan, sender: Sender) -> None:
        """Take back a pod that got no node, and send this one in its place. Await `accepted`."""
        self._plan = plan
        self._task = asyncio.create_task(self._send_instead(sender))

    async def has_landed(self) -> bool:
        """Whether the object was created, even if its answer was lost. Outlasts any outage."""
        await self._until_nothing_can_land()
        is_in_doubt = self._was_sent and self._in_doubt_until and not self._was_created
        path = self._path(self._manifest)
        if is_in_doubt and await find_if_made_by(self._cache, path, self._launch):
            self._was_created = True
            await self._sender.until_seen()
        return self._was_created

    async def withdraw(self, grace: int | None) -> None:
        """Returns once the object has been taken back, or is proven never to have been."""
        self._withdrawn = True
        await self._until_nothing_can_land()
        was_there = await self._sender.take_back(grace)
        # Volumes that no pod could have written to go too, so that a refusal leaves nothing.
        was_mountable = was_there or self._was_created
        kept = [each for each in self._claims_sent if was_mountable and not self._never_came(each)]
        await self._until_observed(kept)
        await self._delete_claims([each for each in self._claims_sent if each not in kept])

    async def _until_nothing_can_land(self) -> None:
        await asyncio.wait([self._task])
        await asyncio.sleep(max(0, self._in_doubt_until - time.monotonic()))

    async def _send(self) -> Problem | None:
        return await self._create_after(self._prepare())

    async def _send_instead(self, sender: Sender) -> Problem | None:
        await self._sender.take_back(grace=1)
        self._sender, self._manifest = sender, sender.manifest()
        return await self._create_after(self._create_what_its_cards_need())

    async def _create_after(self, preparation: Awaitable[None]) -> Problem | None:
        try:
            await preparation
            self._was_sent = True
            await self._create(self._manifest)
        except KubeError as error:
            return why_it_was_rejected(error)
        except Failure as failure:
            return failure.problem
        self._was_created = True
        await self._sender.until_seen()
        return None

    async def _prepare(self) -> None:
        labels = {**self._cache.site.labels(self._plan.lab.name), labelling.LAUNCH: self._launch}
        await self._sender.make_way()
        await self._widen_the_quota()
        await self._free_its_volumes()
        await self._renew_copies()
        await self._provide_kit()
        await self._create_what_its_cards_need()
        for volume in self._plan.new_volumes:
            self._claims_sent.append(volume)
            await self._create(claim_manifest(volume, labels))

    async def _widen_the_quota(self) -> None:
        """Work beyond the budget would be turned down by the quota that backs the budget up."""
        cache, name = self._cache, self._plan.lab.name
        if self._plan.workload.is_budgeted:
            return

        def is_in_force() -> bool:
            lab = cache.labs.by_name.get(name)
            return lab is None or cache.labs.has_exact_quota(lab)

        cache.allowances.update(self._plan.lab)
        await cache.changes.until(("lab", name), is_in_force, _LAG_SECONDS)

    async def _provide_kit(self) -> None:
        cache, lab = self._cache, self._plan.lab
        if kit_of(self._sender.pod["spec"]) and needs_kit(cache, lab):
            await self._create_shared(kit_manifest(cache.site.labels(lab.name)))
            await note_kit(cache, lab)

    async def _free_its_volumes(self) -> None:
        """A volume that serves one node at a time may be on another, for a look at its files."""
        plan = self._plan
        volumes = filter(None, [plan.workspace, *(each.volume for each in plan.mounts)])
        tied = [each for each in volumes if each.access is not Access.MANY_NODES]
        await remove_idle_helpers(self._cache, tied, plan.tie.node if plan.tie else None)

    async def _create_what_its_cards_need(self) -> None:
        cache, lab, cards = self._cache, self._plan.lab, self._plan.cards
        for manifest in (
            cache.gpus.of(cards[0]).objects_for(self._sender.pod, cards) if cards else ()
        ):
            manifest["metadata"]["labels"] = cache.site.labels(lab.name)
            await self._create_shared(manifest)

    async def _create_shared(self, manifest: Json) -> None:
        """Create an object that other launches share, so it stays. One that is there will do."""
        path = collection_of(manifest).path(self._plan.lab.namespace)
        started, waits = time.monotonic(), pauses(longest=1)
        while not self._withdrawn:
            try:
                await self._cache.api.create(path, manifest)
                return
            except KubeError as error:
                if error.reason == "AlreadyExists":
                    return
                if time.monotonic() - started >= _patience_with(error, in_doubt=False):
                    raise
            await asyncio.sleep(next(waits))
        raise Failure(_CANCELLED)

    async def _renew_copies(self) -> None:
        """Nothing watches a lab's copies, so this is when one that was deleted comes back."""
        lab = self._plan.lab
        named = references_in(self._sender.pod["spec"], optional_too=True)
        try:
            await self._cache.replicated.write(lab.name, lab.namespace, named)
        except KubeError as error:
            self._cache.log.warning("Cannot renew the copies in lab %s: %s", lab.name, error)

    def _path(self, manifest: Json) -> str:
        return collection_of(manifest).path(self._plan.lab.namespace, manifest["metadata"]["name"])

    async def _create(self, manifest: Json) -> None:
        api, path = self._cache.api, self._path(manifest)
        started, waits, in_doubt = time.monotonic(), pauses(longest=1), False
        while not self._withdrawn:
            try:
                # Look before sending again: a second create would be charged to the quota too.
                if not (in_doubt and launch_of(await api.find(path)) == self._launch):
                    self._require_the_lease()
                    await api.create(
                        collection_of(manifest).path(self._plan.lab.namespace), manifest
                    )
                self._in_doubt_until = 0
                return
            except KubeError as error:
                if error.in_doubt:
                    in_doubt, self._in_doubt_until = True, time.monotonic() + REQUEST_SECONDS
                if time.monotonic() - started >= _patience_with(error, in_doubt):
                    raise
            await asyncio.sleep(next(waits))
        raise Failure(_CANCELLED)

    def _require_the_lease(self) -> None:
        """The tries can outlast it, and its next holder knows nothing of this reservation."""
        if self._lease.is_anothers:
            raise Failure(Problem(Code.HUB_BUSY, ANOTHER_HUB_ACTS))
        if not self._lease.is_held:
            raise KubeError(429, "TooManyRequests", "the hub could not renew its Lease")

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
            PATIENCE_SECONDS,
        )

    async def _delete_claims(self, volumes: Sequence[Volume]) -> None:
        ledger, changes = self._cache.ledger, self._cache.changes
        topic = ("claims", self._plan.lab.namespace)
        deleted = []
        for volume in volumes:
            others = (
                each for each in ledger.workloads(volume.namespace) if each.id != self._launch
            )
            if any(volume.claim in other.claims for other in others):
                continue
            path = CLAIMS.path(volume.namespace, volume.claim)
            if await delete_if_made_by(self._cache, path, self._launch):
                deleted.append(volume)
        await changes.until(
            topic,
            lambda: not any(ledger.claim(each.namespace, each.claim) for each in deleted),
            PATIENCE_SECONDS,
        )


def _patience_with(error: KubeError, in_doubt: bool) -> int:
    # A 409 "Conflict" is two creates racing for the quota. "AlreadyExists" is something else,
    # unless it is our own earlier attempt that landed late.
    if error.is_transient or (in_doubt and error.reason == "AlreadyExists"):
        return PATIENCE_SECONDS
    return _LAG_SECONDS if is_lagging(error.message) else 0
