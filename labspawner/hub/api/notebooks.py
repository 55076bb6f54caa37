"""Routes for checking, launching, listing and stopping notebooks."""

from typing import Any

from labspawner.core.holdings import DEFAULT_NOTEBOOK
from labspawner.core.refusals import Code, Refusal, invalid, refuse
from labspawner.core.request import Plan, Request
from labspawner.core.resources import Resource
from labspawner.core.text import _, quoted
from labspawner.hub.api import models
from labspawner.hub.api.base import LabsAPIHandler
from labspawner.hub.views import in_words
from labspawner.operations.servers import Notebook


class _NotebookRoute(LabsAPIHandler):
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
        request, verdict = await self.notebooks.check(self.caller, lab, *self.launch_body())
        self.answer({**self._verdict(verdict), **self._for_the_form(lab, request)})

    def _verdict(self, verdict: Plan | Refusal) -> models.Model:
        if isinstance(verdict, Refusal):
            return {"fits": False, **models.refusal(verdict, self.language)}
        message = self.language.say(
            _("It fits. It takes {amounts}.", amounts=in_words(verdict.demand))
        )
        asked = verdict.demand.public()
        return {"fits": True, "message": message, "reasons": [], "fixes": [], "asked": asked}

    def _for_the_form(self, lab_name: str, request: Request) -> models.Model:
        snapshot, lab = self.runtime.inventory.snapshot(), self.labs.get(self.caller, lab_name)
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
        self.answer_accepted(await self.notebooks.launch(self.caller, lab, *self.launch_body()))


class NotebookHandler(_NotebookRoute):
    async def delete(self, lab: str, user: str, name: str | None) -> None:
        self.answer_accepted(await self.notebooks.stop(self.caller, lab, user, server_name(name)))


def server_name(name: str | None) -> str:
    return "" if name is None or name == DEFAULT_NOTEBOOK else name
