"""The parts of the hub's own pages that are about notebooks in labs, and that keep current."""

from collections.abc import Iterable
from dataclasses import dataclass
from urllib.parse import quote

from tornado.httputil import url_concat

from labspawner.core.model.holdings import DEFAULT_NOTEBOOK
from labspawner.core.model.labs import Lab, LabState, Role
from labspawner.hub.web.api.notebooks import server_name
from labspawner.hub.web.pages.base import LivePage
from labspawner.operations.servers import Listed, Notebook
from labspawner.operations.workloads.notebook_list import NotebookList, Seen

_ADDRESS = "lab-notebooks"


@dataclass(frozen=True)
class Placed:
    """A notebook of some lab. It has no `lab` if that is gone, or is closed to the reader."""

    notebook: Notebook
    lab: Lab | None


class _Part(LivePage):
    def notebooks_of(self, user: str) -> list[Placed]:
        """Those that the reader may know of: their own, and those in a lab that they can see."""
        notebooks = self.use(NotebookList).of_user(user)
        placed = (Placed(each, self._lab_of(each)) for each in notebooks)
        return [each for each in placed if each.lab or user == self.caller.name]

    async def seen(self, lab: Lab, notebooks: Iterable[Notebook]) -> list[Seen]:
        listed = list(map(Listed.of, notebooks))
        if self.is_a_poll:
            self.expect_changes_to(listed)
        return await self.use(NotebookList).seen_by(self.caller, lab, listed)

    async def answer(self) -> None:
        if self.is_a_poll:
            await self.answer_poll()
        else:
            self.redirect(f"{self.hub.base_url}home")

    def _lab_of(self, notebook: Notebook) -> Lab | None:
        """As last seen, since the hub's pages must work while the cluster is out of reach."""
        lab = self.runtime.cache.labs.by_name.get(notebook.lab_name or "")
        if lab is None or lab.id != notebook.lab_id or lab.state is LabState.DELETING:
            return None
        return lab if lab.permits(self.caller, Role.VIEWER) else None


class OwnNotebooks(_Part):
    """The reader's notebooks, on Home."""

    @property
    def source(self) -> str:
        return f"{self.hub.base_url}{_ADDRESS}"

    async def get(self) -> None:
        await self.answer()

    def revision(self) -> object:
        labs = _labs_of(self.notebooks_of(self.current_user.name))
        return [self.runtime.cache.known, *map(self.runtime.revisions.of, labs)]

    def labs(self) -> list[Lab]:
        labs = self.runtime.cache.labs.by_name.of_member(self.caller)
        return [each for each in labs if each.state is not LabState.DELETING]

    async def live(self) -> str:
        placed = self.notebooks_of(self.current_user.name)
        by_lab = [
            (lab, await self.seen(lab, (each.notebook for each in placed if each.lab is lab)))
            for lab in _labs_of(placed)
        ]
        return self.fragment("hub/home_live.html", by_lab=by_lab)


class NotebookStatus(_Part):
    """Why one notebook is not running, and what can be done about that."""

    user: str
    name: str
    has_failed = False
    """Whether the page is about a start that failed."""
    is_cause_told = False
    """Whether the hub's own part of the page already says why."""

    @property
    def source(self) -> str:
        names = (quote(each, safe="") for each in (self.user, self.name or DEFAULT_NOTEBOOK))
        flags = {"failed": self.has_failed, "told": self.is_cause_told}
        query = {flag: "1" for flag, is_set in flags.items() if is_set}
        return url_concat("/".join([f"{self.hub.base_url}{_ADDRESS}", *names]), query)

    async def get(self, user: str, name: str) -> None:
        self.user, self.name = user, server_name(name)
        self.has_failed = "failed" in self.request.query_arguments
        self.is_cause_told = "told" in self.request.query_arguments
        await self.answer()

    def find(self) -> Placed | None:
        found = (each for each in self.notebooks_of(self.user) if each.notebook.name == self.name)
        return next(found, None)

    def revision(self) -> object:
        if (placed := self.find()) is None or placed.lab is None:
            return None
        return self.runtime.cache.known, self.runtime.revisions.of(placed.lab)

    async def live(self) -> str:
        if (placed := self.find()) is None:
            return ""
        lab, notebook = placed.lab, placed.notebook
        seen = (await self.seen(lab, [notebook]))[0] if lab else Seen(notebook)
        return self.fragment(
            "hub/status_live.html",
            lab=lab,
            seen=seen,
            has_failed=self.has_failed,
            is_cause_told=self.is_cause_told,
        )


def _labs_of(placed: list[Placed]) -> list[Lab]:
    labs = {each.lab.name: each.lab for each in placed if each.lab}
    return [labs[name] for name in sorted(labs)]


ROUTES = [
    (f"/{_ADDRESS}", OwnNotebooks),
    (f"/{_ADDRESS}/([^/]+)/([^/]+)", NotebookStatus),
]
