"""Deleting the secrets of people who have left a lab."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.client.locks import KeyedLocks
from labspawner.cluster.stores.secrets import SecretStore
from labspawner.controllers.runner import Controller
from labspawner.core.model.events import Clock
from labspawner.core.model.labs import Lab, LabState, Person
from labspawner.operations.admin.accounts import PendingChanges
from labspawner.operations.servers import People

_RETRY = timedelta(seconds=5)


@dataclass
class _LastSeen:
    """The groups with which someone was last a member, and when they were first seen without."""

    groups: frozenset[str]
    lapsed: datetime | None = None


class SecretController(Controller[str]):
    """Keyed by lab."""

    name = "secrets"

    def __init__(
        self,
        cache: ClusterCache,
        store: SecretStore,
        locks: KeyedLocks,
        people: People,
        pending: PendingChanges,
        clock: Clock,
    ) -> None:
        super().__init__(clock)
        self._cache = cache
        self._store = store
        self._locks = locks
        self._people = people
        self._pending = pending
        self._seen: dict[str, dict[str, _LastSeen]] = {}
        cache.changes.follow("lab", self.queue.add)
        self.queue.add_all(cache.labs.by_name)

    def notice_person(self, _user: str | None) -> None:
        """Someone's groups may have changed."""
        labs = self._cache.labs.by_name.values()
        self.queue.add_all(lab.name for lab in labs if lab.groups and lab.secrets)

    async def reconcile(self, name: str) -> None:
        async with self._locks.held(name, "secrets"):
            lab, earlier = self._cache.labs.by_name.get(name), self._seen.pop(name, {})
            # The members of a lab whose object has an error may not have been read.
            if lab is None or lab.state is not LabState.READY or not lab.secrets:
                return
            # After a restart, anyone may have been in any of its groups.
            seen = self._seen[name] = {
                each.user: earlier.get(each.user) or _LastSeen(frozenset(lab.groups))
                for each in lab.secrets
                if each.user
            }
            gone = {user for user in seen if self._has_left(lab, user, seen[user])}
            theirs = [each for each in lab.secrets if each.user in gone]
            await self._store.delete(lab.namespace, theirs)

    def _has_left(self, lab: Lab, user: str, last: _LastSeen) -> bool:
        if self._pending.involve(user):
            self.queue.add(lab.name, _RETRY)
            return False
        # Someone whom the hub does not know may have been lost with its database.
        person = self._people.find(user) or Person(user, last.groups)
        if lab.role_of(person):
            last.groups, last.lapsed = person.groups, None
            return False
        if lab.role_of(Person(user, last.groups)) is None:
            return True
        # Only their groups have changed, and that may be a bad directory sync.
        last.lapsed = last.lapsed or self.clock()
        if (left := last.lapsed + self._cache.policy.group_grace - self.clock()) > timedelta():
            self.queue.add(lab.name, left)
        return left <= timedelta()
