"""Following the hub when it deletes or renames a user."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.cache.workloads import WORKLOADS
from labspawner.cluster.client import labelling
from labspawner.cluster.client.api import Json
from labspawner.cluster.client.locks import KeyedLocks
from labspawner.cluster.objects import labs as lab_objects
from labspawner.cluster.stores.claims import ClaimStore
from labspawner.cluster.stores.jobs import JobWriter
from labspawner.cluster.stores.labs import LabStore
from labspawner.cluster.stores.namespaces import NamespaceStore
from labspawner.cluster.stores.pods import PodStore
from labspawner.cluster.stores.secrets import SecretStore
from labspawner.cluster.stores.writes import redone_if_outdated
from labspawner.core.base.refusals import Code, Problem, Refusal, refuse
from labspawner.core.base.text import _
from labspawner.core.model.events import Action, Events
from labspawner.core.model.jobs import JobState
from labspawner.operations.activity.notifier import Notifier
from labspawner.operations.queue.entries import QueueEntries
from labspawner.operations.servers import Servers
from labspawner.operations.storage.purging import trash_lock
from labspawner.operations.workloads.job_store import JobStore
from labspawner.operations.workloads.launcher import Launcher

_SETTLE_SECONDS = 5


@dataclass(frozen=True, eq=False)
class AccountChange:
    """A user's renaming, or with no `new_name`, deletion."""

    name: str
    new_name: str | None

    @property
    def names(self) -> set[str]:
        return {self.name, self.new_name or self.name}


class PendingChanges:
    """Changes that labs do not show yet. Until they do, the names in them cannot use labs."""

    def __init__(self) -> None:
        self.changes: list[AccountChange] = []
        self.listeners: list[Callable[[AccountChange], None]] = []
        self._untried: dict[AccountChange, asyncio.Event] = {}

    def add(self, change: AccountChange) -> None:
        self.changes.append(change)
        self._untried[change] = asyncio.Event()
        for listener in self.listeners:
            listener(change)

    def note_tried(self, change: AccountChange) -> None:
        if tried := self._untried.pop(change, None):
            tried.set()

    def involve(self, name: str | None) -> bool:
        return any(name in each.names for each in self.changes)

    def refuse_for(self, name: str | None) -> None:
        if self.involve(name):
            raise refuse(Code.HUB_BUSY, _("This account has just changed. Try again in a moment."))

    async def settle(self) -> None:
        """Give new changes a moment to be written. One that has failed holds up no request."""
        waited_for = dict(self._untried)
        try:
            async with asyncio.timeout(_SETTLE_SECONDS):
                for tried in waited_for.values():
                    await tried.wait()
        except TimeoutError:
            for change in waited_for:
                self.note_tried(change)


@dataclass(frozen=True)
class Accounts:
    cache: ClusterCache
    locks: KeyedLocks
    lab_store: LabStore
    namespaces: NamespaceStore
    claims: ClaimStore
    pods: PodStore
    job_writer: JobWriter
    launcher: Launcher
    events: Events
    servers: Servers
    notifier: Notifier
    entries: QueueEntries
    job_store: JobStore
    secrets: SecretStore

    async def stop_all_of(self, user: str) -> None:
        """The hub cannot delete a user whose named servers run."""
        why = Problem("user_deleted", _("Its person is being deleted from the hub."))
        mine = [each for each in self.servers.of_user(user) if each.lab_id]
        await asyncio.gather(
            *(self.servers.stop(user, each.name, why=why, patiently=True) for each in mine)
        )

    async def follow(self, change: AccountChange) -> None:
        lab_cache = self.cache.labs
        if change.new_name:
            await self._in_running_work(change.name, change.new_name)
        await self._in_waitlist_and_jobs(change)
        # Before and after the others, since a lab may enter or leave the trash meanwhile.
        for namespace in list(lab_cache.all_namespaces.trashed):
            await self._in_deleted_lab(namespace, change)
        for name in sorted({*lab_cache.by_name, *lab_cache.namespaces}):
            if item := lab_cache.namespaces.get(name):
                await self._in_secrets(name, item["metadata"]["name"], change)
            was_listed = await self._in_members(name, change)
            if await self._in_workspaces(name, change) or was_listed:
                action = Action.USER_RENAMED if change.new_name else Action.USER_DELETED
                self.events.publish(action, None, name, user=change.name, name=change.new_name)
        for namespace in list(lab_cache.all_namespaces.trashed):
            await self._in_deleted_lab(namespace, change)

    @redone_if_outdated
    async def _in_running_work(self, user: str, new_name: str) -> None:
        cache = self.cache
        self.launcher.rename(user, new_name)
        for workload in list(cache.ledger.workloads_of(user)):
            pod = cache.pods.get(workload.pod_key) or {"metadata": {}}
            if cache.site.lab_of(pod) and labelling.annotations_of(pod).get(labelling.USER) == user:
                await self.pods.annotate(workload, {labelling.USER: new_name})

    async def _in_waitlist_and_jobs(self, change: AccountChange) -> None:
        workload_cache, waiting = self.cache.workloads, self.entries
        for entry in [
            each for each in workload_cache.notebooks.values() if each.user == change.name
        ]:
            if change.new_name:
                await waiting.join(replace(entry, user=change.new_name), None)
            await waiting.remove(entry)
        for job in [each for each in workload_cache.jobs.values() if each.user == change.name]:
            if change.new_name is None:
                why = Problem("user_deleted", _("Its person is being deleted from the hub."))
                await self.job_store.end(job, JobState.CANCELLED, why, actor=job.user)
            # Without a person, no later user of the name can read its log.
            await self.job_writer.set_user(job, change.new_name)
        await self.cache.changes.until(
            WORKLOADS,
            lambda: all(each.user != change.name for each in workload_cache.jobs.values()),
            _SETTLE_SECONDS,
        )
        with suppress(Refusal):
            if change.new_name:
                await self.notifier.store.readdress(change.name, change.new_name)
            else:
                await self.notifier.store.remove(change.name)

    @redone_if_outdated
    async def _in_members(self, lab: str, change: AccountChange) -> bool:
        lab_cache = self.cache.labs
        async with self.locks.held(lab):
            item, namespace = lab_cache.objects.get(lab), lab_cache.namespaces.get(lab)
            # A lab that has lost its object may be restored from its namespace's copy.
            spec = item["spec"] if item else namespace and lab_objects.mirrored_spec(namespace)
            if not spec or (members := _members_after(spec, change)) is None:
                return False
            if item:
                await self.lab_store.change(lab_cache.by_name[lab], {"spec": {"members": members}})
            elif namespace:
                await self.namespaces.change_mirror(namespace, {**spec, "members": members})
        return True

    @redone_if_outdated
    async def _in_deleted_lab(self, name: str, change: AccountChange) -> None:
        """A later user of the name must get neither the lab nor a workspace when it is restored."""
        if lab := self.cache.labs.deleted_labs.get(name):
            await self._in_claims(lab.name, name, change)
            await self._in_secrets(lab.name, name, change)
        namespace = self.cache.labs.all_namespaces.trashed.get(name)
        spec = lab_objects.mirrored_spec(namespace) if namespace else None
        if namespace and spec and (members := _members_after(spec, change)) is not None:
            await self.namespaces.change_mirror(namespace, {**spec, "members": members})

    async def _in_secrets(self, lab: str, namespace: str, change: AccountChange) -> None:
        async with self.locks.held(lab, "secrets"):
            if change.new_name:
                await self.secrets.rename_user(namespace, change.name, change.new_name)
            else:
                listed = self.secrets.listed_in(namespace)
                theirs = [each for each in listed if each.user == change.name]
                await self.secrets.delete(namespace, theirs)

    async def _in_workspaces(self, lab: str, change: AccountChange) -> bool:
        if namespace := self.cache.labs.namespaces.get(lab):
            return await self._in_claims(lab, namespace["metadata"]["name"], change)
        return False

    async def _in_claims(self, lab: str, namespace: str, change: AccountChange) -> bool:
        ledger = self.cache.ledger
        volumes = (*ledger.volumes(namespace), *ledger.trash(namespace))
        theirs = [volume for volume in volumes if volume.user == change.name]
        for each in theirs:
            async with self.locks.held(lab, each.name), self.locks.held(*trash_lock(namespace)):
                if (volume := ledger.observed(each)) is None:
                    continue
                marks = {labelling.USER: change.new_name}
                if change.new_name is None:
                    marks[labelling.FORMER_USER] = change.name
                    marks[labelling.LEFT_AT] = (volume.left_at or self.events.clock()).isoformat()
                await self.claims.annotate(volume, marks, user=change.new_name)
        return bool(theirs)


def _members_after(spec: Json, change: AccountChange) -> list[Json] | None:
    members = spec.get("members", ())
    if all(member.get("user") != change.name for member in members):
        return None
    return [
        {**member, "user": change.new_name} if member.get("user") == change.name else member
        for member in members
        if change.new_name or member.get("user") != change.name
    ]
