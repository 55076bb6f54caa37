"""Checking, launching and stopping a lab's notebooks."""

import asyncio
from collections.abc import Mapping
from typing import Any

from labspawner.core.holdings import DEFAULT_NOTEBOOK
from labspawner.core.labs import Lab, Person, Role
from labspawner.core.refusals import Code, Problem, Refusal, invalid, refuse
from labspawner.core.request import Plan, Request
from labspawner.core.resources import Resource
from labspawner.core.steps import NO_STEPS, Steps, split_steps
from labspawner.core.text import _, quoted
from labspawner.operations.context import Context
from labspawner.operations.labs import LabOperations
from labspawner.operations.servers import Notebook, NotebookState
from labspawner.operations.volumes import Volumes


class Notebooks(Context):
    """`caller` asks, and `user` owns the notebook. The hub's scopes say if they may differ."""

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
        lab = self.lab(caller, lab_name)
        steps, options = split_steps(options)
        request = await self.servers.read_request(user, name, in_lab(lab, options))
        try:
            await self.servers.vet_name(user, name)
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
        lab = self.lab(caller, lab_name)
        steps, options = split_steps(options)
        await self.servers.vet_name(user, name)
        existing = self.servers.find(user, name)
        if existing and existing.state is NotebookState.STOPPING:
            await self.servers.stop(user, name)
        if not options and existing and existing.options.get("lab") == lab.name:
            options = existing.options
        options = in_lab(lab, options)
        request = await self.servers.read_request(user, name, options)
        if steps != NO_STEPS:
            await self._take(steps, caller, lab, request)
        self._refuse_if_active(lab, user, name)
        launch = self.launches.begin(request)
        try:
            await self.servers.start(launch, options)
        except BaseException:
            if launch.submission is None:
                self.launches.end(launch)
            raise
        return self.servers.find(user, name)

    async def stop(self, caller: Person, lab_name: str, user: str, name: str) -> Notebook | None:
        lab, own = self.inventory.snapshot().labs.get(lab_name), self.servers.find(user, name)
        # Someone who has dropped out of a group can stop what runs on during the grace period.
        if not (lab and own and user == caller.name and lab.id and own.lab_id == lab.id):
            lab = self.lab(caller, lab_name, Role.VIEWER if user == caller.name else Role.OWNER)
        self.existing(lab, user, name)
        await self.servers.stop(user, name, caller.name, stopped_by(caller.name, user))
        return self.servers.find(user, name)

    async def stop_all(self, caller: Person, lab_name: str) -> None:
        notebooks = self.servers.notebooks(self.lab(caller, lab_name, Role.OWNER))
        await asyncio.gather(
            *(
                self.servers.stop(
                    each.user, each.name, caller.name, stopped_by(caller.name, each.user)
                )
                for each in notebooks
            )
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

    def _check(self, request: Request, steps: Steps) -> Plan | Refusal:
        existing = self.servers.find(request.user, request.name)
        is_stopped = existing is None or existing.state is NotebookState.STOPPED
        return self.launches.check(request, replaces_its_pod=is_stopped, steps=steps)

    async def _take(self, steps: Steps, caller: Person, lab: Lab, request: Request) -> None:
        """Only if the launch fits afterwards, so that nothing is stopped or grown in vain."""
        user, name = request.user, request.name
        if steps.stops != name:
            self._refuse_if_active(lab, user, name)
        with self.events.refusals(caller.name, lab.name, request.kind, user=user, name=name):
            if isinstance(verdict := self._check(request, steps), Refusal):
                raise verdict
        if steps.grow_lab:
            await self.as_(LabOperations).resize(caller, lab.name, steps.grow_lab)
        if steps.grow_workspace:
            size = {"size": Resource.DISK.public(steps.grow_workspace)}
            await self.as_(Volumes).change(caller, lab.name, verdict.workspace.name, size)
        if steps.stops is not None:
            await self.servers.stop(user, steps.stops, request.actor or user, patiently=True)

    def _refuse_if_active(self, lab: Lab, user: str, name: str) -> None:
        existing = self.servers.find(user, name)
        state = existing.state if existing else NotebookState.STOPPED
        if state is NotebookState.STOPPING:
            raise refuse(Code.HUB_BUSY, _("It is still stopping. Try again in a moment."))
        if state is NotebookState.STOPPED and not self.launches.is_under_way(user, name):
            return
        if not name:
            text = _("Your default notebook is already running. Stop it first.")
        elif existing and existing.lab_id != lab.id and state is not NotebookState.STOPPED:
            text = _("You already have a notebook named {name}. Choose another name.", name=name)
            raise refuse(Code.NAME_TAKEN, text)
        else:
            text = _("Notebook {name} is already running. Stop it first.", name=name)
        raise refuse(Code.ALREADY_RUNNING, text)


def stopped_by(actor: str | None, user: str) -> Problem | None:
    if actor == user:
        return None
    if actor is None:
        return Problem("stopped_by_other", _("An administrator stopped it."))
    return Problem("stopped_by_other", _("{user} stopped it.", user=actor))


def in_lab(lab: Lab, options: Mapping[str, Any]) -> dict[str, Any]:
    if options.get("lab") not in (None, lab.name):
        raise invalid("lab", _("It must be {lab}, as in the address, or left out.", lab=lab.name))
    return {**options, "lab": lab.name}
