"""Changing, deleting and sharing a notebook."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.core.admission.storage import why_not_delete
from labspawner.core.admission.trash import pushed_out_by_volumes
from labspawner.core.base.fields import Fields, read
from labspawner.core.base.refusals import Code, Refusal, refuse
from labspawner.core.base.text import _
from labspawner.core.model.events import Action, Events
from labspawner.core.model.labs import Lab, Person, Role
from labspawner.operations.access import Ask, LabAccess, in_lab, require
from labspawner.operations.servers import Notebook, NotebookState, Servers
from labspawner.operations.storage.volumes import Volumes
from labspawner.operations.workloads.launcher import Launcher
from labspawner.operations.workloads.notebooks import Notebooks


class _Removal(Fields):
    workspace: Literal["keep", "delete"]
    confirm: str | None = None


@dataclass(frozen=True)
class NotebookEditing:
    cache: ClusterCache
    access: LabAccess
    launcher: Launcher
    events: Events
    servers: Servers
    notebooks: Notebooks
    volumes: Volumes

    async def save(
        self, caller: Person, lab_name: str, user: str, name: str, options: Mapping[str, Any]
    ) -> Notebook:
        """Settings that do not fit now are saved. Ones that can never fit are refused."""
        lab = self.access.lab(caller, lab_name)
        self._require_its_person(caller, user)
        self.notebooks.existing(lab, user, name)
        options = in_lab(lab, options)
        request = await self.servers.read_request(user, name, options)
        notebook = self._stopped(lab, user, name)
        verdict = self.launcher.check(request, replaces_its_pod=True)
        if isinstance(verdict, Refusal) and not verdict.retryable:
            raise verdict
        amounts = self.launcher.amounts_of(request, verdict)
        self.servers.save_options(notebook, options)
        self._publish(Action.NOTEBOOK_EDITED, caller, lab, notebook, **amounts)
        return self.notebooks.existing(lab, user, name)

    async def remove(
        self, caller: Person, lab_name: str, user: str, name: str, body: object, ask: Ask
    ) -> None:
        lab, snapshot = self.access.lab(caller, lab_name), self.cache.snapshot()
        if user != caller.name:
            require(lab, caller, Role.OWNER)
        notebook, asked = self._stopped(lab, user, name), read(_Removal, body)
        workspace = snapshot.workspace(lab, user, name)
        if workspace and asked.workspace == "delete":
            if why := why_not_delete(snapshot, lab, caller, workspace, self.events.clock()):
                raise refuse(Code.NOT_ALLOWED, why)
            if asked.confirm not in (name or "default", workspace.label, workspace.name):
                text = _("To confirm, give the notebook's name, {name}.", name=name or "default")
                pushed_out = pushed_out_by_volumes(snapshot, lab, caller, [workspace.size])
                raise self.volumes.purging.unconfirmed(pushed_out, text)
            await self.volumes.delete(caller, lab, workspace.name, workspace.name, ask)
        self.servers.remove(self._stopped(lab, user, name))
        self._publish(Action.NOTEBOOK_REMOVED, caller, lab, notebook)

    def share(self, caller: Person, lab_name: str, user: str, name: str, shared: bool) -> Notebook:
        """Only its user opens it, since that gives a shell as them. An owner may close it."""
        lab = self.access.lab(caller, lab_name)
        if shared and not (user == caller.name and lab.grants(caller, Role.LAUNCHER)):
            raise refuse(Code.NOT_ALLOWED, _("Only its own person can open a notebook to the lab."))
        if user != caller.name:
            require(lab, caller, Role.OWNER)
        notebook = self.notebooks.existing(lab, user, name)
        if shared != notebook.shared:
            self.servers.share(notebook, self.access.launchers_of(lab) if shared else None)
            action = Action.NOTEBOOK_OPENED if shared else Action.NOTEBOOK_CLOSED
            self._publish(action, caller, lab, notebook)
        return self.notebooks.existing(lab, user, name)

    def _require_its_person(self, caller: Person, user: str) -> None:
        if user != caller.name and not caller.admin:
            raise refuse(Code.NOT_ALLOWED, _("Only its own person can change a notebook."))

    def _stopped(self, lab: Lab, user: str, name: str) -> Notebook:
        notebook = self.notebooks.existing(lab, user, name)
        if notebook.state is not NotebookState.STOPPED or self.launcher.is_under_way(user, name):
            raise refuse(Code.ALREADY_RUNNING, _("It is running. Stop it first."))
        return notebook

    def _publish(
        self, action: Action, caller: Person, lab: Lab, notebook: Notebook, **details: Any
    ) -> None:
        self.events.publish(
            action, caller.name, lab.name, user=notebook.user, name=notebook.name, **details
        )
