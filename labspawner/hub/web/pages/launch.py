"""The launch form on pages of our own: for links, for editing a notebook, and for a job."""

from collections.abc import Mapping
from typing import Any

from jupyterhub.utils import url_escape_path, url_path_join
from tornado.httputil import url_concat

from labspawner.core.base.refusals import Kind
from labspawner.core.base.text import Text, _
from labspawner.core.model.holdings import DEFAULT_NOTEBOOK
from labspawner.hub.spawner.spawn_form import render_job_form
from labspawner.hub.web.api.notebooks import server_name
from labspawner.hub.web.pages.base import Page
from labspawner.operations.servers import NotebookState
from labspawner.operations.workloads.notebooks import Notebooks

_HOLDING = (NotebookState.STARTING, NotebookState.RUNNING)


class _FormPage(Page):
    async def show_form(
        self, title: Text, lab: str, options: Mapping[str, Any], editing: str | None = None
    ) -> None:
        user = self.current_user
        spawner = await self.servers.draft(user.name, editing or "")
        spawner.user_options = {**options, "lab": lab}
        action = url_path_join(
            self.hub.base_url, "spawn", user.escaped_name, url_escape_path(editing or "")
        ).rstrip("/")
        content = self.fragment(
            "launch.html",
            title=title,
            lab=lab,
            editing=editing,
            form=await spawner.get_options_form(),
            action=url_concat(action, {"_xsrf": self.xsrf_token.decode()}),
        )
        await self.show(title, content)


class LaunchPage(_FormPage):
    """Unlike the hub's spawn page, a query only prefills it, and no running server hides it."""

    async def get(self, lab: str) -> None:
        self.lab(self.caller, lab)
        await self.show_form(_("New notebook"), lab, {})


class EditPage(_FormPage):
    async def get(self, lab: str, name: str) -> None:
        found = self.lab(self.caller, lab)
        notebook = self.use(Notebooks).existing(found, self.current_user.name, server_name(name))
        title = _("Edit {name}", name=notebook.name or _("default"))
        await self.show_form(title, lab, notebook.options, notebook.name)


class SubmitPage(Page):
    """A job's form. With `?from=` it has the settings and the workspace of a notebook."""

    async def get(self, lab: str) -> None:
        found, user = self.lab(self.caller, lab), self.current_user.name
        source, notebook = self.get_query_argument("from", None), None
        if source:
            notebook = self.use(Notebooks).existing(found, user, server_name(source))
        spawner = await self.servers.draft(user, "")
        spawner.user_options = {**(notebook.options if notebook else {}), "lab": lab}
        workspaces = [
            each.notebook or DEFAULT_NOTEBOOK
            for each in self.runtime.cache.ledger.volumes_of(user)
            if each.kind is Kind.WORKSPACE
            and each.namespace == found.namespace
            and not each.deleting
        ]
        form = await render_job_form(
            spawner,
            workspaces=sorted(workspaces),
            source=source,
            may_be_spare=self.runtime.cache.policy.allows_spare_jobs(found.tenant),
            source_runs=notebook is not None and notebook.state in _HOLDING,
        )
        title = _("New job")
        await self.show(title, self.fragment("launch.html", title=title, lab=lab, form=form))
