"""Checking, launching, listing and stopping a lab's notebooks."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from labspawner.cluster.inventory import Inventory
from labspawner.core.events import Action, Events
from labspawner.core.holdings import DEFAULT_NOTEBOOK
from labspawner.core.labs import Lab, Person, Role
from labspawner.core.refusals import Code, Refusal, invalid, refuse
from labspawner.core.request import Plan, Request
from labspawner.core.text import _, quoted
from labspawner.operations.access import lab_for, require
from labspawner.operations.launches import Launches
from labspawner.operations.servers import Notebook, NotebookState, Servers


@dataclass(frozen=True)
class Notebooks:
    """`caller` asks, and `user` owns the notebook. The hub's scopes say if they may differ."""

    inventory: Inventory
    launches: Launches
    servers: Servers
    events: Events

    def list(self, caller: Person, lab_name: str) -> list[Notebook]:
        return self.servers.notebooks(self._lab(caller, lab_name))

    async def check(
        self, caller: Person, lab_name: str, user: str, name: str, options: Mapping[str, Any]
    ) -> tuple[Request, Plan | Refusal]:
        lab = self._lab(caller, lab_name)
        request = await self.servers.read_request(user, name, _in_lab(lab, options))
        existing = self.servers.find(user, name)
        is_stopped = existing is None or existing.state is NotebookState.STOPPED
        verdict = self.launches.check(request, replaces_its_pod=is_stopped)
        if isinstance(verdict, Refusal) and verdict.code is Code.INVALID_OPTION:
            raise verdict
        return request, verdict

    async def launch(
        self, caller: Person, lab_name: str, user: str, name: str, options: Mapping[str, Any]
    ) -> Notebook | None:
        lab = self._lab(caller, lab_name)
        await self.servers.vet_name(user, name)
        existing = self.servers.find(user, name)
        if existing and existing.state is NotebookState.STOPPING:
            await self.servers.stop(user, name)
        if not options and existing and existing.options.get("lab") == lab.name:
            options = existing.options
        options = _in_lab(lab, options)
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
        lab = self._lab(caller, lab_name)
        if user != caller.name:
            require(lab, caller, Role.OWNER)
        notebook = self.servers.find(user, name)
        if notebook is None or lab.id is None or notebook.lab_id != lab.id:
            text = _(
                "{user} has no notebook named {name} in lab {lab}.",
                user=quoted(user),
                name=quoted(name or DEFAULT_NOTEBOOK),
                lab=lab.name,
            )
            raise refuse(Code.NOT_FOUND, text)
        if notebook.state is not NotebookState.STOPPED:
            self.events.publish(Action.STOPPED, caller.name, lab.name, user=user, name=name)
            await self.servers.stop(user, name)
        return self.servers.find(user, name)

    def _lab(self, caller: Person, name: str) -> Lab:
        return lab_for(self.inventory.snapshot(), name, caller)

    def _refuse_if_active(self, lab: Lab, user: str, name: str) -> None:
        existing, launch = self.servers.find(user, name), self.launches.current(user, name)
        state = existing.state if existing else NotebookState.STOPPED
        if state is NotebookState.STOPPING:
            raise refuse(Code.HUB_BUSY, _("It is still stopping. Try again in a moment."))
        if state is NotebookState.STOPPED and (launch is None or launch.submission is not None):
            return
        if not name:
            text = _("Your default notebook is already running. Stop it first.")
        elif existing and existing.lab_id != lab.id and state is not NotebookState.STOPPED:
            text = _("You already have a notebook named {name}. Choose another name.", name=name)
            raise refuse(Code.NAME_TAKEN, text)
        else:
            text = _("Notebook {name} is already running. Stop it first.", name=name)
        raise refuse(Code.ALREADY_RUNNING, text)


def _in_lab(lab: Lab, options: Mapping[str, Any]) -> dict[str, Any]:
    if options.get("lab") not in (None, lab.name):
        raise invalid("lab", _("It must be {lab}, as in the address, or left out.", lab=lab.name))
    return {**options, "lab": lab.name}
