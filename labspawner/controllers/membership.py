"""Keeps what runs in a lab, and who can open it, in step with who may be there.

It works from the present state, so a change made with kubectl counts as one made in the hub.
"""

import asyncio
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from labspawner.cluster.client import labelling
from labspawner.cluster.client.pacing import in_turns
from labspawner.cluster.stores.claims import ClaimStore
from labspawner.core.base.refusals import Kind, Problem
from labspawner.core.base.text import _
from labspawner.core.model.events import Action, Event
from labspawner.core.model.labs import Lab, LabState, Person, Role
from labspawner.operations.admin.accounts import PendingChanges
from labspawner.operations.context import Context
from labspawner.operations.servers import Notebook, NotebookState
from labspawner.operations.workloads.orphans import Orphans

_RETRY_SECONDS = 5
_AFTER_A_LAUNCH_SECONDS = 10


@dataclass
class _Standing:
    """The groups and role with which someone last had the right to launch, and when that ended."""

    groups: frozenset[str]
    own_role: Role | None
    lapsed: datetime | None = None


class MembershipController:
    def __init__(
        self,
        context: Context,
        pending: PendingChanges,
        in_background: Callable[[Coroutine[Any, Any, Any]], object],
    ) -> None:
        self._context = context
        self._cache = context.cache
        self._pending = pending
        self._in_background = in_background
        self._due = dict.fromkeys(self._cache.labs.by_name)
        self._wake = asyncio.Event()
        self._timers: dict[str, asyncio.TimerHandle] = {}
        self._standings: dict[str, dict[str, _Standing]] = {}
        self._cache.lab_listeners.append(self.notice)
        context.events.subscribe(self._hear)

    def notice(self, lab: str) -> None:
        self._due[lab] = None
        self._wake.set()

    def notice_person(self, user: str | None) -> None:
        """Someone has appeared, or their groups have changed. With None, anyone's may have."""
        for lab in self._cache.labs.by_name.values():
            if lab.groups or user in lab.users:
                self.notice(lab.name)

    async def run(self) -> None:
        while True:
            if not self._due:
                self._wake.clear()
                await self._wake.wait()
            await self._cache.until_known()
            name = next(iter(self._due))
            del self._due[name]
            if timer := self._timers.pop(name, None):
                timer.cancel()
            try:
                await self._review(name)
            except Exception as error:
                self._cache.log.warning("Cannot review lab %s yet: %r", name, error)
                self._again_in(name, _RETRY_SECONDS)
            await asyncio.sleep(0)

    def _hear(self, event: Event) -> None:
        if event.action in (Action.USER_RENAMED, Action.WORKSPACE_MOVED):
            self.notice(event.lab)
        elif event.action is Action.LAUNCHED:
            # A launch has just been checked, and a class that starts together needs one review.
            self._again_in(event.lab, _AFTER_A_LAUNCH_SECONDS)

    def _again_in(self, lab: str, seconds: float) -> None:
        loop, earlier = asyncio.get_running_loop(), self._timers.get(lab)
        if earlier is None or loop.time() + seconds < earlier.when():
            if earlier:
                earlier.cancel()
            self._timers[lab] = loop.call_later(seconds, self.notice, lab)

    async def _review(self, name: str) -> None:
        lab, servers = self._cache.labs.by_name.get(name), self._context.servers
        known, self._standings[name] = self._standings.get(name, {}), {}
        if lab is None or lab.id is None:
            del self._standings[name]
            return
        for notebook in servers.notebooks(lab):
            person = self._context.people.find(notebook.user)
            if person is None or self._pending.involve(person.name):
                self._again_in(name, _RETRY_SECONDS)
                continue
            if notebook.shared:
                audience = self._context.launchers_of(lab)
                servers.share(notebook, audience if notebook.user in audience else None)
            if notebook.state in (NotebookState.STARTING, NotebookState.RUNNING):
                self._judge(lab, notebook, person, known)
        orphans = self._context.as_(Orphans)
        for orphan in orphans.of(lab):
            # Nobody's groups may be known, so only what holds for any of them counts.
            anyone = Person(orphan.user, frozenset(lab.groups))
            if not orphan.is_leaving and (lab.suspension or not lab.grants(anyone, Role.LAUNCHER)):
                self._again_in(name, _RETRY_SECONDS)
                if not self._pending.involve(orphan.user):
                    self._in_background(orphans.stop(orphan, None, lab.suspension))
        await self._mark_departures(lab)

    def _judge(
        self, lab: Lab, notebook: Notebook, person: Person, known: dict[str, _Standing]
    ) -> None:
        why, own_role = lab.suspension, lab.users.get(notebook.user)
        if lab.state is LabState.DELETING:
            why = Problem("lab_deleted", _("Its lab was deleted."))
        elif lab.grants(person, Role.LAUNCHER):
            self._standings[lab.name][notebook.user] = _Standing(person.groups, own_role)
        else:
            # After a restart, all that is known is how it stood at the launch.
            standing = known.setdefault(notebook.user, _Standing(notebook.groups, own_role))
            self._standings[lab.name][notebook.user] = standing
            why = why or self._why_it_must_stop(lab, notebook.user, standing)
        if why:
            self._in_background(self._context.servers.stop(notebook.user, notebook.name, why=why))
            self._again_in(lab.name, _RETRY_SECONDS)

    def _why_it_must_stop(self, lab: Lab, user: str, standing: _Standing) -> Problem | None:
        was_demoted = lab.users.get(user) not in (None, standing.own_role)
        if was_demoted or not lab.grants(Person(user, standing.groups), Role.LAUNCHER):
            text = _("{user} may no longer launch in lab {lab}.", user=user, lab=lab.name)
            return Problem("removed", text)
        # Only their groups have changed, and that may be a bad directory sync.
        now = self._context.events.clock()
        standing.lapsed = standing.lapsed or now
        left = (standing.lapsed + self._cache.policy.group_grace - now).total_seconds()
        if left > 0:
            self._again_in(lab.name, left)
            return None
        text = _("{user} is no longer in a group of lab {lab}.", user=user, lab=lab.name)
        return Problem("removed", text)

    async def _mark_departures(self, lab: Lab) -> None:
        """Start the clock on a former member's workspace, and stop it if they come back."""
        ledger = self._cache.ledger
        async for each in in_turns(ledger.volumes(lab.namespace)):
            async with self._context.store.editing(lab.name, each.name):
                volume = ledger.observed(each)
                if volume is None or volume.kind is not Kind.WORKSPACE or volume.user is None:
                    continue
                # Someone the hub does not know may have been lost with its database.
                person = self._context.people.find(volume.user) or Person(
                    volume.user, frozenset(lab.groups)
                )
                has_left = lab.role_of(person) is None
                if has_left != bool(volume.left_at) and not self._pending.involve(volume.user):
                    left_at = self._context.events.clock() if has_left else None
                    mark = {labelling.LEFT_AT: left_at.isoformat() if left_at else None}
                    await ClaimStore(self._cache).annotate(volume, mark, left_at=left_at)
