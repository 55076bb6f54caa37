"""The page that takes a link into one of a person's notebooks, starting it if need be."""

from dataclasses import dataclass
from typing import Any

from jupyterhub.utils import url_escape_path, url_path_join
from tornado.httputil import url_concat

from labspawner.core.base.refusals import Code, Refusal, refuse
from labspawner.core.base.text import _, quoted
from labspawner.core.model.holdings import DEFAULT_NOTEBOOK
from labspawner.core.model.labs import Lab
from labspawner.core.model.policy import NoLab
from labspawner.hub.web.api.notebooks import server_name
from labspawner.hub.web.api.responses.refusals import explanation_model
from labspawner.hub.web.links import LINK_PAGE
from labspawner.hub.web.pages.base import LivePage
from labspawner.operations.servers import Notebook, NotebookState
from labspawner.operations.workloads.notebook_list import NotebookList
from labspawner.operations.workloads.notebooks import Notebooks

_ACTIVE = (NotebookState.RUNNING, NotebookState.STARTING)
_ORDER = (*_ACTIVE, NotebookState.WAITING, NotebookState.STOPPING, NotebookState.STOPPED)


@dataclass(frozen=True)
class Destination:
    """A notebook that a link could open. It has no `lab` unless its user is a member."""

    notebook: Notebook
    lab: Lab | None


def suits_the_default_server(notebooks: list[Notebook]) -> bool:
    """Whether the hub's own way with a link is what someone with these notebooks expects."""
    if not any(each.lab_id for each in notebooks):
        return True
    awake = [each for each in notebooks if each.state is not NotebookState.STOPPED]
    if not awake:
        return [each.name for each in notebooks] == [""]
    return len(awake) == 1 and not awake[0].name and awake[0].state in _ACTIVE


class LinkPage(LivePage):
    """`to` is what follows the notebook's address, and `notebook` is the one that was picked."""

    picked: str | None

    @property
    def link(self) -> str:
        return str(self.get_query_argument("to", "")).lstrip("/")

    async def get(self) -> None:
        await self.runtime.first_sync()
        asked = self.get_query_argument("notebook", None)
        self.picked = None if asked is None else server_name(asked)
        if self.is_a_poll:
            await self._show()
            return
        if self.picked is None:
            notebooks = [each.notebook for each in self._destinations()]
            if suits_the_default_server(notebooks):
                self.redirect(self._by_way_of("spawn", ""))
                return
            if len(notebooks) == 1:
                self.picked = notebooks[0].name
        if destination := self._picked_destination():
            await self._open(destination.notebook, destination.lab)
        else:
            await self._show()

    async def live(self) -> str:
        picked = self._picked_destination()
        shown = [picked] if picked else self._destinations()
        return self.fragment(
            "link_live.html",
            rows=[
                (each.lab, self.use(NotebookList).alone(self.caller, each.notebook))
                for each in shown
            ],
            is_picked=picked is not None,
            page_for=self._page_for,
            new_url=self._new_notebook_url(shown),
        )

    async def _open(self, notebook: Notebook, lab: Lab | None) -> None:
        if notebook.state in _ACTIVE:
            self.redirect(self._by_way_of("spawn-pending", notebook.name))
        elif notebook.state is not NotebookState.STOPPED:
            await self._show()
        elif lab is None:
            self.redirect(self._by_way_of("spawn", notebook.name))
        else:
            try:
                await self._launch(notebook, lab)
            except Refusal as refusal:
                self.set_status(refusal.code.status)
                model = explanation_model(refusal, self.language)
                await self._show(refusal=model, notebook=notebook, lab=lab)
            else:
                self.redirect(self._by_way_of("spawn-pending", notebook.name))

    async def _launch(self, notebook: Notebook, lab: Lab) -> None:
        # On a GET, `caller` vouches only for the right to read.
        if not self.has_scope(f"servers!user={notebook.user}"):
            text = _("You cannot start servers for {user}.", user=quoted(notebook.user))
            raise refuse(Code.NOT_ALLOWED, text)
        await self.use(Notebooks).launch(self.caller, lab.name, notebook.user, notebook.name, {})

    async def _show(self, **context: Any) -> None:
        source = self._page_for(self.picked)
        await self.show_live(_("Open a link"), "link.html", source=source, **context)

    def _picked_destination(self) -> Destination | None:
        found = (each for each in self._destinations() if each.notebook.name == self.picked)
        return next(found, None)

    def _destinations(self) -> list[Destination]:
        user, labs = self.current_user.name, {lab.id: lab for lab in self._labs() if lab.id}
        notebooks = {each.name: each for each in self.servers.of_user(user)}
        for entry in self.runtime.cache.workloads.notebooks.values():
            lab = labs.get(entry.lab_id) if entry.user == user else None
            if lab and (notebook := self.use(Notebooks).find(lab, user, entry.name)):
                notebooks[entry.name] = notebook
        found = [Destination(each, labs.get(each.lab_id or "")) for each in notebooks.values()]
        return sorted(
            filter(self._can_be_opened, found),
            key=lambda each: (_ORDER.index(each.notebook.state), not each.lab, each.notebook.name),
        )

    def _can_be_opened(self, destination: Destination) -> bool:
        notebook = destination.notebook
        if notebook.name and not self.allow_named_servers:
            return False
        if destination.lab or notebook.state in _ACTIVE:
            return True
        if notebook.lab_id or self.runtime.cache.policy.no_lab is NoLab.OFF:
            return False
        # The hub makes a server for anyone who so much as sees its form.
        has_run = self.current_user.orm_spawners[notebook.name].last_activity is not None
        return notebook.has_home or has_run

    def _labs(self) -> list[Lab]:
        """As last seen, so that a running notebook is reached while the cluster is not."""
        return self.runtime.cache.labs.by_name.of_member(self.caller)

    def _new_notebook_url(self, shown: list[Destination]) -> str | None:
        labs = [*(each.lab for each in shown if each.lab), *self._labs()]
        if form := next(filter(None, map(self._launch_url, labs)), None):
            return url_concat(form, {"next": self._inside("")})
        return None if self.current_user.active else self._by_way_of("spawn", "")

    def _page_for(self, name: str | None) -> str:
        picked = {} if name is None else {"notebook": name or DEFAULT_NOTEBOOK}
        return url_concat(f"{self.hub.base_url}{LINK_PAGE}", {"to": self.link, **picked})

    def _by_way_of(self, page: str, name: str) -> str:
        """One of the hub's own pages for a server, which goes on to the link."""
        user = self.current_user.escaped_name
        address = url_path_join(self.hub.base_url, page, user, url_escape_path(name))
        return url_concat(address, {"next": self._inside(name)})

    def _inside(self, name: str) -> str:
        return f"{self.current_user.server_url(name)}{self.link}"
