"""Routes for checking, launching, listing and stopping notebooks."""

from functools import partial
from typing import Any, cast

from labspawner.core.admission.fixes.rewording import for_saving
from labspawner.core.admission.job_advice import IGNORES_DIRECTIVES
from labspawner.core.base.refusals import Code, Refusal, invalid, refuse
from labspawner.core.base.text import _, all_of, quoted, sentences
from labspawner.core.model.holdings import DEFAULT_NOTEBOOK
from labspawner.core.model.labs import Lab, Person
from labspawner.core.model.options import PERSONAL_KEYS
from labspawner.core.model.request import Plan, Request
from labspawner.hub.spawner.launch_request import refuse_variables_without_access
from labspawner.hub.web.api import bodies
from labspawner.hub.web.api.base import LabsAPIHandler
from labspawner.hub.web.api.operation import NEW, SEEN, SHOWN, Query, operation
from labspawner.hub.web.api.responses.common import EmptyModel, Items
from labspawner.hub.web.api.responses.form import (
    CheckModel,
    advice_model,
    drawing_model,
    job_message,
)
from labspawner.hub.web.api.responses.notices import ToldModel
from labspawner.hub.web.api.responses.verdicts import decision_model, form_model
from labspawner.hub.web.api.responses.workloads import NotebookModel, notebook_model
from labspawner.operations.access import closed_to_runs
from labspawner.operations.consequences import Consequences
from labspawner.operations.servers import Notebook
from labspawner.operations.shown import Shown
from labspawner.operations.workloads.job_submission import JobSubmission
from labspawner.operations.workloads.namesakes import Namesake, Namesakes
from labspawner.operations.workloads.notebook_editing import NotebookEditing
from labspawner.operations.workloads.notebook_list import NotebookList
from labspawner.operations.workloads.notebooks import Notebooks
from labspawner.operations.workloads.orphans import Orphans
from labspawner.operations.workloads.release_requests import ReleaseRequests

_USER = Query("user", "Act for this user, whose servers the caller may start.")
_FOR = Query(
    "for",
    "`start`, the default; `save`, whose fixes are bodies for replacing a notebook's options; or "
    "`job`, with the body of the caller's own job, in which what to run may be left out.",
)


class _NotebookRoute(LabsAPIHandler):
    @property
    def launcher(self) -> Person:
        """Whoever may start someone's servers sees, for that, the labs that they would."""
        user = self._owner()
        if self.caller.admin or user == self.caller.name:
            return self.caller
        return self.people.find(user) or self.caller

    def _refuse_if_stale(self, lab: str, user: str, name: str) -> None:
        if self.shown and user != self.caller.name:
            self.lab(self.caller, lab)
        self.use(Shown).notebook(lab, user, name, self.shown)

    def launch_body(self) -> tuple[str, str, dict[str, Any]]:
        """The notebook's user and name, and its options."""
        options = self.json_body()
        name = options.pop("name", None)
        if not isinstance(name, str | None):
            raise invalid("name", _("It must be one line of text."))
        # The right to start someone's servers is not the right to resize their labs.
        if options.keys() & {"grow_lab", "grow_workspace"} and self.launcher != self.caller:
            raise refuse(Code.NOT_ALLOWED, _("Only an administrator can do that."))
        self._guard_variables(self._owner(), server_name(name), options)
        return self._owner(), server_name(name), options

    def _guard_variables(self, user: str, name: str, options: dict[str, Any]) -> None:
        saved = self.servers.find(user, name) if options.keys() & PERSONAL_KEYS else None
        refuse_variables_without_access(self, user, name, options, saved and saved.options)

    def namesake(self, lab: str) -> Namesake | None:
        """What is in the way of the body's name, if the notebook is meant to be new."""
        if not self.is_meant_to_be_new:
            return None
        user, _name, _options = self.launch_body()
        given = self.json_body().get("name") or ""
        return self.use(Namesakes).of(self.lab(self.launcher, lab), user, given)

    def accepted(self, notebook: Notebook | None) -> NotebookModel:
        """The notebook, or an empty object if nothing is left of it by now."""
        return self.model(notebook) if notebook else cast(NotebookModel, {})

    def model(self, notebook: Notebook) -> NotebookModel:
        return notebook_model(self.use(NotebookList).alone(self.caller, notebook), self.language)

    def _owner(self) -> str:
        user: str | None = self.get_query_argument("user", None) or self.caller.name
        if user is None:
            raise invalid("user", _("It is required."))
        if user != self.caller.name and not self.has_scope(f"servers!user={user}"):
            text = _("You cannot start servers for {user}.", user=quoted(user))
            raise refuse(Code.NOT_ALLOWED, text)
        return user


class CheckHandler(_NotebookRoute):
    @operation(
        "Would this launch fit?",
        query=[_USER, _FOR, NEW],
        body=bodies.Launch | bodies.Submission,
        for_runs=True,
    )
    async def post(self, lab: str) -> CheckModel:
        match self.get_query_argument("for", "start"):
            case "start" | "save" if self.run:
                # Their fixes tell of the user's other labs.
                raise closed_to_runs()
            case "start":
                return await self._check_notebook(lab, is_for_saving=False)
            case "save":
                return await self._check_notebook(lab, is_for_saving=True)
            case "job":
                return await self._check_job(lab)
        raise invalid("address", _("It has a value that cannot be read."))

    async def _check_notebook(self, lab: str, *, is_for_saving: bool) -> CheckModel:
        user, name, options = self.launch_body()
        is_named = "name" in self.json_body()
        request, verdict = await self.use(Notebooks).check(
            self.launcher, lab, user, name, options, is_named=is_named
        )
        if is_for_saving and isinstance(verdict, Refusal):
            verdict = for_saving(verdict)
        if namesake := self.namesake(lab):
            verdict = namesake.refusal()
        existing = self.servers.find(user, name) if name else None
        found = self.lab(self.launcher, lab)
        model = self._model(
            found,
            request,
            verdict,
            leaves_home=bool(existing and existing.has_home and not existing.lab_id),
            replaces_an_orphan=self.use(Orphans).named(found, user, name) is not None,
        )
        if namesake:
            model["namesake"] = {
                "free_name": namesake.free_name,
                "lab": namesake.lab.name if namesake.lab else None,
            }
        return model

    async def _check_job(self, lab: str) -> CheckModel:
        checked = await self.use(JobSubmission).check(
            self.caller, lab, self.json_body(), may_open_files=self.may_open_files
        )
        job, request, verdict = checked.job, checked.request, checked.decided
        model = self._model(self.lab(self.caller, lab), request, verdict)
        model["advice"] = advice_model(checked.advice, self.language)
        # A notebook is not stopped for a job that would wait all the same.
        is_handover = bool(self.json_body().get("stop_first"))
        model["waits"] = isinstance(verdict, Refusal) and verdict.retryable and not is_handover
        if model["waits"] or model["fits"]:
            model["message"] = job_message(job, request, verdict, model["message"], self.language)
            # Of a job with no files at all, the message has said so.
            has_files = job.spec.home is not None or job.spec.working_folder
            for each in (
                one for one in checked.advice.warnings if has_files or one is IGNORES_DIRECTIVES
            ):
                model["warnings"].append(self.language.say(each))
                model["message"] += f" {model['warnings'][-1]}"
        return model

    def _model(
        self,
        lab: Lab,
        request: Request,
        verdict: Plan | Refusal,
        *,
        leaves_home: bool = False,
        replaces_an_orphan: bool = False,
    ) -> CheckModel:
        decision = decision_model(
            self.runtime.cache.snapshot(),
            request,
            verdict,
            self.language,
            leaves_home=leaves_home,
            replaces_an_orphan=replaces_an_orphan,
        )
        behind = self.runtime.waitlist.behind_everyone()
        beside = form_model(behind, lab, request, self.language)
        # Whoever starts someone else's notebook is not told the names of their secrets.
        viewer = request.user if request.user == self.caller.name else None
        drawing = drawing_model(
            behind, lab, request, verdict, beside["defaults"], viewer, self.language
        )
        return cast(CheckModel, {**decision, **beside, "form": drawing})


class AskHandler(_NotebookRoute):
    @operation(
        "Tell those who hold what a launch needs that you are waiting",
        body=bodies.Launch,
        status=202,
    )
    async def post(self, lab: str) -> ToldModel:
        _user, name, options = self.launch_body()
        told, told_earlier = await self.use(ReleaseRequests).ask(self.caller, lab, name, options)
        lines = []
        if told:
            lines.append(
                _("Asked: {people}. Their answer will appear under the bell.", people=all_of(told))
            )
        if told_earlier:
            lines.append(
                _("Already asked a short while ago: {people}.", people=all_of(told_earlier))
            )
        if not lines:
            lines.append(_("Whoever holds it was asked. Their answer will appear under the bell."))
        message = self.language.say(sentences(lines))
        return {"told": told, "told_earlier": told_earlier, "message": message}


class NotebookListHandler(_NotebookRoute):
    @operation("A lab's notebooks", for_runs=True)
    async def get(self, lab: str) -> Items[NotebookModel]:
        listing, found = self.use(NotebookList), self.lab(self.caller, lab)
        notebooks = await listing.seen_by(self.caller, found, listing.of(found))
        return {"items": [notebook_model(each, self.language) for each in notebooks]}

    @operation("Launch a notebook", query=[_USER, NEW, SHOWN], body=bodies.Launch, status=202)
    async def post(self, lab: str) -> NotebookModel:
        if namesake := self.namesake(lab):
            raise namesake.refusal()
        user, name, options = self.launch_body()
        self._refuse_if_stale(lab, user, name)
        launched = await self.use(Notebooks).launch(self.launcher, lab, user, name, options)
        return self.accepted(launched)


class NotebookHandler(_NotebookRoute):
    @operation("Stop a notebook, or cancel its start", query=[SHOWN], status=202)
    async def delete(self, lab: str, user: str, name: str | None) -> NotebookModel:
        self._refuse_if_stale(lab, user, server_name(name))
        stopped = await self.use(Notebooks).stop(self.caller, lab, user, server_name(name))
        return self.accepted(stopped)

    @operation("Replace a stopped notebook's options", body=bodies.LaunchOptions)
    async def patch(self, lab: str, user: str, name: str | None) -> NotebookModel:
        self.lab(self.caller, lab)
        self._guard_variables(user, server_name(name), self.json_body())
        try:
            saved = await self.use(NotebookEditing).save(
                self.caller, lab, user, server_name(name), self.json_body()
            )
        except Refusal as refusal:
            raise for_saving(refusal) from None
        return self.model(saved)


class RemovalHandler(_NotebookRoute):
    @operation("Delete a stopped notebook", query=[SEEN], body=bodies.Removal, status=204)
    async def post(self, lab: str, user: str, name: str) -> None:
        notebook, body = (self.caller, lab, user, server_name(name)), self.json_body()
        ask = partial(self.ask_first, self.use(Consequences).deleting_a_workspace(*notebook))
        await self.use(NotebookEditing).remove(*notebook, body, ask)


class ShareHandler(_NotebookRoute):
    @operation("Open a notebook to its lab")
    def put(self, lab: str, user: str, name: str) -> NotebookModel:
        self.lab(self.caller, lab)
        self.require_access_to_own_servers()
        opened = self.use(NotebookEditing).share(self.caller, lab, user, server_name(name), True)
        return self.model(opened)

    @operation("Close a notebook to its lab")
    def delete(self, lab: str, user: str, name: str) -> NotebookModel:
        closed = self.use(NotebookEditing).share(self.caller, lab, user, server_name(name), False)
        return self.model(closed)


class StopAllHandler(_NotebookRoute):
    @operation("Stop every notebook and job of a lab", status=202)
    async def post(self, lab: str) -> EmptyModel:
        await self.use(Notebooks).stop_all(self.caller, lab)
        return {}


def server_name(name: str | None) -> str:
    return "" if name is None or name == DEFAULT_NOTEBOOK else name
