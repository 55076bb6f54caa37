"""Checking, launching and stopping a lab's notebooks."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.objects.waiters import WaitingNotebook, object_name
from labspawner.core.admission.pre_launch import NOTHING_FIRST, PreLaunch, split_pre_launch
from labspawner.core.base.fields import Fields, take
from labspawner.core.base.refusals import Code, Objection, Refusal, invalid, refuse
from labspawner.core.base.resources import Resource
from labspawner.core.base.text import _, quoted
from labspawner.core.model.events import Events, refusal_details
from labspawner.core.model.holdings import DEFAULT_NOTEBOOK
from labspawner.core.model.hours import Hours
from labspawner.core.model.labs import Lab, Person, Role
from labspawner.core.model.options import are_alike
from labspawner.core.model.request import Plan, Request
from labspawner.operations.access import LabAccess, in_lab, stopped_by
from labspawner.operations.labs.lifecycle import LabLifecycle
from labspawner.operations.queue.entries import QueueEntries
from labspawner.operations.servers import Notebook, NotebookState, Servers
from labspawner.operations.storage.volumes import Volumes
from labspawner.operations.workloads.jobs import Jobs
from labspawner.operations.workloads.launcher import Launcher
from labspawner.operations.workloads.orphans import Orphans


class _Wait(Fields):
    wait: bool = False
    hours: Hours | None = None


def _split_wait(body: Mapping[str, Any]) -> tuple[_Wait, dict[str, Any]]:
    wait, rest = take(_Wait, body)
    if wait.hours and not wait.wait:
        raise invalid("hours", _("They are for the waitlist. Set wait too."))
    return wait, rest


@dataclass(frozen=True)
class Notebooks:
    """`caller` asks, and `user` owns the notebook. The hub's scopes say if they may differ."""

    cache: ClusterCache
    access: LabAccess
    launcher: Launcher
    events: Events
    servers: Servers
    entries: QueueEntries
    orphans: Orphans
    jobs: Jobs
    lifecycle: LabLifecycle
    volumes: Volumes

    async def check(
        self,
        caller: Person,
        lab_name: str,
        user: str,
        name: str,
        options: Mapping[str, Any],
        *,
        is_named: bool,
    ) -> tuple[Request, Plan | Refusal]:
        """Unless it `is_named`, the question is about the amounts and no particular notebook."""
        lab = self.access.lab(caller, lab_name)
        steps, options = split_pre_launch(_split_wait(options)[1])
        request = await self.servers.read_request(user, name, in_lab(lab, options))
        try:
            await self.servers.validate_name(user, name)
            if is_named and steps.stops != name:
                self._refuse_if_active(lab, user, name)
        except Refusal as refusal:
            verdict: Plan | Refusal = refusal
        else:
            verdict = self._check(request, steps)
        if isinstance(verdict, Refusal) and verdict.code is Code.INVALID_OPTION:
            raise verdict
        return request, verdict

    async def launch(
        self, caller: Person, lab_name: str, user: str, name: str, options: Mapping[str, Any]
    ) -> Notebook | None:
        lab = self.access.lab(caller, lab_name)
        wait, options = _split_wait(options)
        steps, options = split_pre_launch(options)
        await self.servers.validate_name(user, name)
        existing = self.find(lab, user, name)
        if existing and existing.state is NotebookState.STOPPING:
            await self.servers.stop(user, name)
        if not options and existing and existing.options.get("lab") == lab.name:
            options = existing.options
        options = in_lab(lab, options)
        request = await self.servers.read_request(user, name, options)
        if steps != NOTHING_FIRST:
            await self._take(steps, caller, lab, request)
        self._refuse_if_active(lab, user, name)
        if wait.wait and (details := self._reason_to_wait(request, wait.hours)) is not None:
            earlier = self.entries.find(lab, user, name)
            # The form writes saved amounts in its own way, which must not cost a place.
            if earlier and are_alike(earlier.options, options, request.choices):
                options = earlier.options
            entry = WaitingNotebook(
                user, name, lab.id or "", self.events.clock(), options, wait.hours
            )
            await self.entries.join(entry, caller.name, **details)
        else:
            await self.start(lab, request, options)
        return self.find(lab, user, name)

    async def start(self, lab: Lab, request: Request, options: Mapping[str, Any]) -> None:
        self._refuse_if_active(lab, request.user, request.name)
        launch = self.launcher.begin(request)
        try:
            await self.servers.start(launch, options)
        except BaseException:
            if launch.submission is None:
                self.launcher.end(launch)
            raise
        if entry := self.cache.workloads.notebooks.get(object_name(request.user, request.name)):
            await self.entries.remove(entry)

    def find(self, lab: Lab, user: str, name: str) -> Notebook | None:
        notebook, entry = (
            self.servers.find(user, name),
            self.entries.find(lab, user, name),
        )
        if entry is None or (notebook and notebook.state is not NotebookState.STOPPED):
            return notebook
        return self.as_notebook(entry, NotebookState.WAITING)

    def as_notebook(self, entry: WaitingNotebook, state: NotebookState) -> Notebook:
        url = self.servers.url_of(entry.user, entry.name)
        return Notebook(
            entry.user, entry.name, entry.lab_id, state, url, entry.options, lab_name=entry.lab
        )

    def _reason_to_wait(self, request: Request, hours: Hours | None) -> dict[str, Any] | None:
        """What it would wait for, as an event's details. None if it fits now, or never can."""
        verdict = self._check(request, NOTHING_FIRST)
        if isinstance(verdict, Refusal):
            if not verdict.retryable:
                return None
            return self.launcher.amounts_of(request, verdict) | refusal_details(verdict)
        is_early = hours is not None and not hours.include(self.events.clock())
        return self.launcher.amounts_of(request, verdict) if is_early else None

    async def stop(self, caller: Person, lab_name: str, user: str, name: str) -> Notebook | None:
        lab, own = self.cache.snapshot().labs.get(lab_name), self.servers.find(user, name)
        # Someone who has dropped out of a group can stop what runs on during the grace period.
        if not (lab and own and user == caller.name and lab.id and own.lab_id == lab.id):
            lab = self.access.lab(
                caller, lab_name, Role.VIEWER if user == caller.name else Role.OWNER
            )
        orphans = self.orphans
        if entry := self.entries.find(lab, user, name):
            await self.entries.leave(entry, caller.name, stopped_by(caller.name, user))
            if (own := self.servers.find(user, name)) is None or own.lab_id != lab.id:
                return self.as_notebook(entry, NotebookState.STOPPED)
        elif orphan := orphans.named(lab, user, name):
            await orphans.stop(orphan, caller.name)
            if own is None or own.lab_id != lab.id:
                return orphans.as_notebook(lab, orphan)
        self.existing(lab, user, name)
        await self.servers.stop(user, name, caller.name, stopped_by(caller.name, user))
        return self.servers.find(user, name)

    async def stop_all(self, caller: Person, lab_name: str) -> None:
        lab = self.access.lab(caller, lab_name, Role.OWNER)
        # First those that wait, or they would take the room as it is made.
        for entry in self.cache.workloads.notebooks_in(lab.id):
            await self.entries.leave(entry, caller.name, stopped_by(caller.name, entry.user))
        await self.jobs.cancel_all(caller, lab)
        notebooks, orphans = self.servers.notebooks(lab), self.orphans
        await asyncio.gather(
            *(
                self.servers.stop(
                    each.user, each.name, caller.name, stopped_by(caller.name, each.user)
                )
                for each in notebooks
            ),
            *(orphans.stop(each, caller.name) for each in orphans.of(lab)),
        )

    def existing(self, lab: Lab, user: str, name: str) -> Notebook:
        notebook = self.servers.find(user, name)
        if notebook is None or lab.id is None or notebook.lab_id != lab.id:
            text = _(
                "{user} has no notebook named {name} in lab {lab}.",
                user=quoted(user),
                name=quoted(name or DEFAULT_NOTEBOOK),
                lab=lab.name,
            )
            raise refuse(Code.NOT_FOUND, text)
        return notebook

    def _check(self, request: Request, steps: PreLaunch) -> Plan | Refusal:
        existing = self.servers.find(request.user, request.name)
        is_stopped = existing is None or existing.state is NotebookState.STOPPED
        return self.launcher.check(request, replaces_its_pod=is_stopped, steps=steps)

    async def _take(self, steps: PreLaunch, caller: Person, lab: Lab, request: Request) -> None:
        """Only if the launch fits afterwards, so that nothing is stopped or grown in vain."""
        user, name = request.user, request.name
        if steps.stops != name:
            self._refuse_if_active(lab, user, name)
        with self.events.refusals(
            caller.name, lab.name, request.kind, user=user, name=name
        ) as details:
            if isinstance(verdict := self._check(request, steps), Refusal):
                details |= self.launcher.amounts_of(request, verdict)
                raise verdict
        if steps.grow_lab:
            await self.lifecycle.resize(caller, lab.name, steps.grow_lab)
        if steps.grow_workspace and verdict.workspace:
            size = {"size": Resource.DISK.public(steps.grow_workspace)}
            await self.volumes.change(caller, lab.name, verdict.workspace.name, size)
        if steps.stops is not None:
            await self.orphans.stop_own(user, steps.stops, request.actor or user, patiently=True)

    def _refuse_if_active(self, lab: Lab, user: str, name: str) -> None:
        existing = self.servers.find(user, name)
        state = existing.state if existing else NotebookState.STOPPED
        if state is NotebookState.STOPPING:
            raise refuse(Code.HUB_BUSY, _("It is still stopping. Try again in a moment."))
        if state is NotebookState.STOPPED and not self.launcher.is_under_way(user, name):
            return
        # The hub shows a server as starting before its spawner has noted the lab.
        launch = self.launcher.current(user, name)
        its_lab = launch.plan.lab.id if launch else existing and existing.lab_id
        if not name:
            text = _("Your default notebook is already running. Stop it first.")
        elif its_lab != lab.id and state is not NotebookState.STOPPED:
            text = _("You already have a notebook named {name}. Choose another name.", name=name)
            raise Refusal([Objection(Code.NAME_TAKEN, text, "name")])
        else:
            text = _("Notebook {name} is already running. Stop it first.", name=name)
        raise Refusal([Objection(Code.ALREADY_RUNNING, text, "name")])
