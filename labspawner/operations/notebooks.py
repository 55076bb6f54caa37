"""Checking, launching, listing and stopping a lab's notebooks."""

import asyncio
from collections.abc import Mapping
from typing import Any

from labspawner.core.holdings import DEFAULT_NOTEBOOK
from labspawner.core.labs import Lab, Person, Role
from labspawner.core.refusals import Code, Problem, Refusal, invalid, refuse
from labspawner.core.request import Plan, Request
from labspawner.core.text import _, quoted
from labspawner.operations.access import require
from labspawner.operations.context import Context
from labspawner.operations.servers import Notebook, NotebookState


class Notebooks(Context):
    """`caller` asks, and `user` owns the notebook. The hub's scopes say if they may differ."""

    def list(self, caller: Person, lab_name: str) -> list[Notebook]:
        return self.servers.notebooks(self.lab(caller, lab_name))

    async def check(
        self, caller: Person, lab_name: str, user: str, name: str, options: Mapping[str, Any]
    ) -> tuple[Request, Plan | Refusal]:
        lab = self.lab(caller, lab_name)
        request = await self.servers.read_request(user, name, in_lab(lab, options))
        existing = self.servers.find(user, name)
        is_stopped = existing is None or existing.state is NotebookState.STOPPED
        verdict = self.launches.check(request, replaces_its_pod=is_stopped)
        if isinstance(verdict, Refusal) and verdict.code is Code.INVALID_OPTION:
            raise verdict
        return request, verdict

    async def launch(
        self, caller: Person, lab_name: str, user: str, name: str, options: Mapping[str, Any]
    ) -> Notebook | None:
        lab = self.lab(caller, lab_name)
        await self.servers.vet_name(user, name)
        existing = self.servers.find(user, name)
        if existing and existing.state is NotebookState.STOPPING:
            await self.servers.stop(user, name)
        if not options and existing and existing.options.get("lab") == lab.name:
            options = existing.options
        options = in_lab(lab, options)
        request = await self.servers.read_request(user, name, options)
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
        lab = self.lab(caller, lab_name)
        if user != caller.name:
            require(lab, caller, Role.OWNER)
        self.existing(lab, user, name)
        await self.servers.stop(user, name, caller.name, _stopped_by(caller, user))
        return self.servers.find(user, name)

    async def stop_all(self, caller: Person, lab_name: str) -> None:
        notebooks = self.servers.notebooks(self.lab(caller, lab_name, Role.OWNER))
        await asyncio.gather(
            *(
                self.servers.stop(each.user, each.name, caller.name, _stopped_by(caller, each.user))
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


def _stopped_by(caller: Person, user: str) -> Problem | None:
    if caller.name == user:
        return None
    if caller.name is None:
        return Problem("stopped_by_other", _("An administrator stopped it."))
    return Problem("stopped_by_other", _("{user} stopped it.", user=caller.name))


def in_lab(lab: Lab, options: Mapping[str, Any]) -> dict[str, Any]:
    if options.get("lab") not in (None, lab.name):
        raise invalid("lab", _("It must be {lab}, as in the address, or left out.", lab=lab.name))
    return {**options, "lab": lab.name}
