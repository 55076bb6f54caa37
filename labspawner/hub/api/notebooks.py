"""Routes for checking, launching, listing and stopping notebooks."""

from typing import Any

from labspawner.core.holdings import DEFAULT_NOTEBOOK, Access
from labspawner.core.labs import Person
from labspawner.core.refusals import Code, Kind, Refusal, invalid, refuse
from labspawner.core.request import Plan, Request
from labspawner.core.resources import Resource
from labspawner.core.storage import ONE_NODE_WARNING
from labspawner.core.text import _, quoted, sentences
from labspawner.hub.api import models
from labspawner.hub.api.base import LabsAPIHandler
from labspawner.hub.views import in_words
from labspawner.operations.editing import Editing
from labspawner.operations.servers import Notebook


class _NotebookRoute(LabsAPIHandler):
    @property
    def notebooks(self) -> Editing:
        return self.use(Editing)

    @property
    def launcher(self) -> Person:
        """Whoever may start someone's servers sees, for that, the labs that they would."""
        user = self._owner()
        if self.caller.admin or user == self.caller.name:
            return self.caller
        return self.context.people.find(user) or self.caller

    def launch_body(self) -> tuple[str, str, dict[str, Any]]:
        """The notebook's user and name, and its options."""
        options = self.json_body()
        name = options.pop("name", None)
        if not isinstance(name, str | None):
            raise invalid("name", _("It must be one line of text."))
        if options.pop("wait", False) is not False:
            raise invalid("wait", _("This hub has no waitlist. Leave it out."))
        return self._owner(), server_name(name), options

    def answer_accepted(self, notebook: Notebook | None) -> None:
        self.answer(models.notebook(notebook, self.language) if notebook else {}, 202)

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
        request, verdict = await self.notebooks.check(self.launcher, lab, *self.launch_body())
        self.answer({**self._verdict(verdict), **self._for_the_form(lab, request)})

    def _verdict(self, verdict: Plan | Refusal) -> models.Model:
        if isinstance(verdict, Refusal):
            return {"fits": False, **models.refusal(verdict, self.language)}
        parts = [_("It fits. It takes {amounts}.", amounts=in_words(verdict.demand))]
        if verdict.workspace not in verdict.new_volumes:
            parts.append(_("It reuses {volume}, with its files.", volume=verdict.workspace.label))
        if any(
            each.kind is Kind.DATA and each.access is not Access.MANY_NODES
            for each in verdict.new_volumes
        ):
            parts.append(ONE_NODE_WARNING)
        message = self.language.say(sentences(parts))
        asked = verdict.demand.public()
        return {"fits": True, "message": message, "reasons": [], "fixes": [], "asked": asked}

    def _for_the_form(self, lab_name: str, request: Request) -> models.Model:
        snapshot, lab = self.runtime.inventory.snapshot(), self.context.lab(self.launcher, lab_name)
        free, template, usual = (
            snapshot.free(lab),
            request.template,
            snapshot.policy.launch_defaults,
        )
        workspace = snapshot.workspace(lab, request.user, request.name)
        hints = {
            each: _(
                "{free} of {cap} free",
                free=each.public(free[each]) if each is Resource.CPU else each.in_words(free[each]),
                cap=each.in_words(lab.budget[each]),
            )
            for each in Resource
        }
        if workspace:
            hints[Resource.DISK] = _(
                "It keeps the workspace it has, {volume}.", volume=workspace.label
            )
        return {
            "free": free.public(),
            "hints": {each: self.language.say(hint) for each, hint in hints.items()},
            "has_workspace": workspace is not None,
            "defaults": {
                "cpu": Resource.CPU.compact(template.cpu or usual.cpu),
                "memory": Resource.MEMORY.compact(template.memory or usual.memory),
                "gpus": template.gpus,
                "vram": template.vram and Resource.VRAM.compact(template.vram),
                "workspace_size": Resource.DISK.compact(
                    workspace.size if workspace else usual.disk
                ),
            },
        }


class NotebookListHandler(_NotebookRoute):
    def get(self, lab: str) -> None:
        notebooks = self.notebooks.list(self.caller, lab)
        self.answer({"items": [models.notebook(each, self.language) for each in notebooks]})

    async def post(self, lab: str) -> None:
        self.answer_accepted(await self.notebooks.launch(self.launcher, lab, *self.launch_body()))


class NotebookHandler(_NotebookRoute):
    async def delete(self, lab: str, user: str, name: str | None) -> None:
        self.answer_accepted(await self.notebooks.stop(self.caller, lab, user, server_name(name)))

    async def patch(self, lab: str, user: str, name: str | None) -> None:
        saved = await self.notebooks.save(
            self.caller, lab, user, server_name(name), self.json_body()
        )
        self.answer(models.notebook(saved, self.language))


class RemovalHandler(_NotebookRoute):
    async def post(self, lab: str, user: str, name: str) -> None:
        await self.notebooks.remove(self.caller, lab, user, server_name(name), self.json_body())
        self.set_status(204)


class ShareHandler(_NotebookRoute):
    def put(self, lab: str, user: str, name: str) -> None:
        self.context.lab(self.caller, lab)
        self.require_access_to_own_servers()
        opened = self.notebooks.share(self.caller, lab, user, server_name(name), True)
        self.answer(models.notebook(opened, self.language))

    def delete(self, lab: str, user: str, name: str) -> None:
        closed = self.notebooks.share(self.caller, lab, user, server_name(name), False)
        self.answer(models.notebook(closed, self.language))


class StopAllHandler(_NotebookRoute):
    async def post(self, lab: str) -> None:
        await self.notebooks.stop_all(self.caller, lab)
        self.answer({}, 202)


def server_name(name: str | None) -> str:
    return "" if name is None or name == DEFAULT_NOTEBOOK else name
