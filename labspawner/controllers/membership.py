"""Keeping what runs in a lab, and who can open it, in step with who may be there.

It works from the present state, so a change made with kubectl counts as one made in the hub.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.client import labelling
from labspawner.cluster.client.locks import KeyedLocks
from labspawner.cluster.client.pacing import yielding
from labspawner.cluster.stores.claims import ClaimStore
from labspawner.controllers.evictions import ASK_EVERY, EvictionController
from labspawner.controllers.runner import Controller
from labspawner.core.base.refusals import Kind, Problem
from labspawner.core.base.text import _
from labspawner.core.model.events import Action, Clock, Event, Events
from labspawner.core.model.holdings import Workload
from labspawner.core.model.labs import Lab, LabState, Person, Role
from labspawner.operations.access import LAB_WAS_DELETED, LabAccess
from labspawner.operations.admin.accounts import PendingChanges
from labspawner.operations.servers import People, Servers
from labspawner.operations.workloads.orphans import Orphans

_RETRY = timedelta(seconds=5)
# A launch has just been checked, and a class that starts together needs one review.
_AFTER_A_LAUNCH = timedelta(seconds=10)


@dataclass
class _LastAccess:
    """The groups and role with which someone last had the right to launch, and when that ended."""

    groups: frozenset[str]
    own_role: Role | None
    lapsed: datetime | None = None


class MembershipController(Controller[str]):
    """Keyed by lab."""

    name = "membership"

    def __init__(
        self,
        cache: ClusterCache,
        claims: ClaimStore,
        locks: KeyedLocks,
        access: LabAccess,
        servers: Servers,
        people: People,
        pending: PendingChanges,
        orphans: Orphans,
        evictions: EvictionController,
        events: Events,
        clock: Clock,
    ) -> None:
        super().__init__(clock)
        self._cache = cache
        self._claims = claims
        self._locks = locks
        self._access = access
        self._servers = servers
        self._people = people
        self._pending = pending
        self._orphans = orphans
        self._evictions = evictions
        self._last_access: dict[str, dict[str, _LastAccess]] = {}
        cache.changes.follow("lab", self.queue.add)
        events.subscribe(self._hear)
        self.queue.add_all(cache.labs.by_name)

    def notice_person(self, user: str | None) -> None:
        """Someone has appeared, or their groups have changed. With None, anyone's may have."""
        labs = self._cache.labs.by_name.values()
        self.queue.add_all(lab.name for lab in labs if lab.groups or user in lab.users)

    async def reconcile(self, name: str) -> None:
        lab, known = self._cache.labs.by_name.get(name), self._last_access.pop(name, {})
        if lab is None or lab.id is None:
            return
        notebooks = self._servers.notebooks(lab)
        groups = {(each.user, each.name): each.groups for each in notebooks}
        work = [
            each
            for each in self._cache.ledger.workloads(lab.namespace)
            if each.kind in (Kind.NOTEBOOK, Kind.JOB)
        ]
        for workload in work:
            if self._pending.involve(workload.user):
                self.queue.add(name, _RETRY)
            elif reason := self._why_it_must_stop(lab, workload, groups, known):
                self._evictions.evict(workload, reason)
                self.queue.add(name, ASK_EVERY)
        users = {each.user for each in work}
        self._last_access[name] = {user: known[user] for user in known if user in users}
        for notebook in (each for each in notebooks if each.shared):
            if self._pending.involve(notebook.user):
                self.queue.add(name, _RETRY)
            else:
                audience = self._access.launchers_of(lab)
                self._servers.share(notebook, audience if notebook.user in audience else None)
        await self._mark_departures(lab)

    def _hear(self, event: Event) -> None:
        if event.action in (Action.USER_RENAMED, Action.WORKSPACE_MOVED):
            self.queue.add(event.lab)
        elif event.action in (Action.LAUNCHED, Action.JOB_STARTED):
            self.queue.add(event.lab, _AFTER_A_LAUNCH)

    def _why_it_must_stop(
        self,
        lab: Lab,
        workload: Workload,
        notebooks_groups: dict[tuple[str, str], frozenset[str]],
        known: dict[str, _LastAccess],
    ) -> Problem | None:
        user = workload.user or ""
        if lab.state is LabState.DELETING:
            # A job goes with its namespace, and has nowhere to keep a reason.
            is_job = workload.kind is Kind.JOB
            return None if is_job else LAB_WAS_DELETED
        if self._orphans.include(workload):
            # Nobody's groups may be known, so only what holds for any of them counts.
            may_stay = lab.grants(Person(user, frozenset(lab.groups)), Role.LAUNCHER)
            return lab.suspension or (None if may_stay else _removed(lab, user))
        if workload.kind is Kind.JOB:
            job = self._cache.workloads.jobs.get((lab.name, workload.name))
            at_launch = job.groups if job else frozenset()
        else:
            at_launch = notebooks_groups.get((user, workload.name), frozenset())
        # Someone whom the hub does not know may have been lost with its database.
        person = self._people.find(user) or Person(user, at_launch)
        if lab.grants(person, Role.LAUNCHER):
            known[user] = _LastAccess(person.groups, lab.users.get(user))
            return lab.suspension
        # After a restart, all that is known is how it stood at the launch.
        last = known.setdefault(user, _LastAccess(at_launch, lab.users.get(user)))
        return lab.suspension or self._why_access_has_ended(lab, user, last)

    def _why_access_has_ended(self, lab: Lab, user: str, last: _LastAccess) -> Problem | None:
        was_demoted = lab.users.get(user) not in (None, last.own_role)
        if was_demoted or not lab.grants(Person(user, last.groups), Role.LAUNCHER):
            return _removed(lab, user)
        # Only their groups have changed, and that may be a bad directory sync.
        last.lapsed = last.lapsed or self.clock()
        if (left := last.lapsed + self._cache.policy.group_grace - self.clock()) > timedelta():
            self.queue.add(lab.name, left)
            return None
        text = _("{user} is no longer in a group of lab {lab}.", user=user, lab=lab.name)
        return Problem("removed", text)

    async def _mark_departures(self, lab: Lab) -> None:
        """Start the clock on a former member's workspace, and stop it if they come back."""
        ledger = self._cache.ledger
        async for each in yielding(ledger.volumes(lab.namespace)):
            async with self._locks.held(lab.name, each.name):
                volume = ledger.observed(each)
                if volume is None or volume.deletion or volume.user is None:
                    continue
                if volume.kind is not Kind.WORKSPACE:
                    continue
                # Someone whom the hub does not know may have been lost with its database.
                unknown = Person(volume.user, frozenset(lab.groups))
                has_left = lab.role_of(self._people.find(volume.user) or unknown) is None
                if has_left != bool(volume.left_at) and not self._pending.involve(volume.user):
                    left_at = self.clock() if has_left else None
                    mark = {labelling.LEFT_AT: left_at.isoformat() if left_at else None}
                    await self._claims.annotate(volume, mark, left_at=left_at)


def _removed(lab: Lab, user: str) -> Problem:
    text = _("{user} may no longer launch in lab {lab}.", user=user, lab=lab.name)
    return Problem("removed", text)
