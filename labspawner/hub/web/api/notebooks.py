"""Routes for checking, launching, listing and stopping notebooks."""

from typing import Any

from labspawner.core.base.refusals import Code, invalid, refuse
from labspawner.core.base.text import _, all_of, quoted, sentences
from labspawner.core.model.holdings import DEFAULT_NOTEBOOK
from labspawner.core.model.labs import Person
from labspawner.hub.web.api import models, preview
from labspawner.hub.web.api.base import LabsAPIHandler
from labspawner.operations.servers import Notebook
from labspawner.operations.workloads.notebook_editing import NotebookEditing
from labspawner.operations.workloads.notebook_list import NotebookList
from labspawner.operations.workloads.notebooks import Notebooks
from labspawner.operations.workloads.orphans import Orphans
from labspawner.operations.workloads.release_requests import ReleaseRequests


class _NotebookRoute(LabsAPIHandler):
    @property
    def launcher(self) -> Person:
        """Whoever may start someone's servers sees, for that, the labs that they would."""
        user = self._owner()
        if self.caller.admin or user == self.caller.name:
            return self.caller
        return self.people.find(user) or self.caller

    def launch_body(self) -> tuple[str, str, dict[str, Any]]:
        """The notebook's user and name, and its options."""
        options = self.json_body()
        name = options.pop("name", None)
        if not isinstance(name, str | None):
            raise invalid("name", _("It must be one line of text."))
        # The right to start someone's servers is not the right to resize their labs.
        if options.keys() & {"grow_lab", "grow_workspace"} and self.launcher != self.caller:
            raise refuse(Code.NOT_ALLOWED, _("Only an administrator can do that."))
        return self._owner(), server_name(name), options

    def answer_accepted(self, notebook: Notebook | None) -> None:
        self.answer(self.model(notebook) if notebook else {}, 202)

    def model(self, notebook: Notebook) -> models.Model:
        return models.notebook(self.use(NotebookList).alone(self.caller, notebook), self.language)

    def _owner(self) -> str:
        user: str | None = self.get_query_argument("user", None) or self.caller.name
        if user is None:
            raise invalid("user", _("It is required."))
        if user != self.caller.name and not self.has_scope(f"servers!user={user}"):
            text = _("You cannot start servers for {user}.", user=quoted(user))
            raise refuse(Code.NOT_ALLOWED, text)
        return user


class CheckHandler(_NotebookRoute):
    async def post(self, lab: str) -> None:
        user, name, options = self.launch_body()
        is_named = "name" in self.json_body()
        request, verdict = await self.use(Notebooks).check(
            self.launcher, lab, user, name, options, is_named=is_named
        )
        existing = self.servers.find(user, name) if name else None
        leaves_home = bool(existing and existing.has_home and not existing.lab_id)
        snapshot, found = self.runtime.cache.snapshot(), self.lab(self.launcher, lab)
        orphan = self.use(Orphans).named(found, user, name)
        self.answer(
            preview.verdict(
                snapshot,
                request,
                verdict,
                self.language,
                leaves_home=leaves_home,
                replaces_an_orphan=orphan is not None,
            )
            | preview.for_the_form(snapshot, found, request, self.language)
        )


class AskHandler(_NotebookRoute):
    async def post(self, lab: str) -> None:
        _user, name, options = self.launch_body()
        told, told_earlier = await self.use(ReleaseRequests).ask(self.caller, lab, name, options)
        lines = [
            _("Asked: {people}. Their answer will appear on this page.", people=all_of(told))
        ] * bool(told)
        lines += [
            _("Already asked a short while ago: {people}.", people=all_of(told_earlier))
        ] * bool(told_earlier)
        self.answer(
            {
                "told": told,
                "told_earlier": told_earlier,
                "message": self.language.say(sentences(lines)),
            },
            202,
        )


class NotebookListHandler(_NotebookRoute):
    async def get(self, lab: str) -> None:
        notebooks = await self.use(NotebookList).notebooks(self.caller, self.lab(self.caller, lab))
        self.answer({"items": [models.notebook(each, self.language) for each in notebooks]})

    async def post(self, lab: str) -> None:
        self.answer_accepted(
            await self.use(Notebooks).launch(self.launcher, lab, *self.launch_body())
        )


class NotebookHandler(_NotebookRoute):
    async def delete(self, lab: str, user: str, name: str | None) -> None:
        self.answer_accepted(
            await self.use(Notebooks).stop(self.caller, lab, user, server_name(name))
        )

    async def patch(self, lab: str, user: str, name: str | None) -> None:
        saved = await self.use(NotebookEditing).save(
            self.caller, lab, user, server_name(name), self.json_body()
        )
        self.answer(self.model(saved))


class RemovalHandler(_NotebookRoute):
    async def post(self, lab: str, user: str, name: str) -> None:
        await self.use(NotebookEditing).remove(
            self.caller, lab, user, server_name(name), self.json_body()
        )
        self.set_status(204)


class ShareHandler(_NotebookRoute):
    def put(self, lab: str, user: str, name: str) -> None:
        self.lab(self.caller, lab)
        self.require_access_to_own_servers()
        opened = self.use(NotebookEditing).share(self.caller, lab, user, server_name(name), True)
        self.answer(self.model(opened))

    def delete(self, lab: str, user: str, name: str) -> None:
        closed = self.use(NotebookEditing).share(self.caller, lab, user, server_name(name), False)
        self.answer(self.model(closed))


class StopAllHandler(_NotebookRoute):
    async def post(self, lab: str) -> None:
        await self.use(Notebooks).stop_all(self.caller, lab)
        self.answer({}, 202)


def server_name(name: str | None) -> str:
    return "" if name is None or name == DEFAULT_NOTEBOOK else name
