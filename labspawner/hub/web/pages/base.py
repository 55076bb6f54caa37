"""A page for a signed-in person."""

from collections.abc import Iterable
from functools import cached_property, partial
from hashlib import sha256
from typing import Any

from tornado.httputil import url_concat
from tornado.web import Finish, HTTPError

from labspawner.cluster.client.pacing import next_turn
from labspawner.cluster.objects.waiters import WaitingNotebook, object_name
from labspawner.core.admission.fixes.on_other_terms import run_as_spare
from labspawner.core.base.durations import duration_in_words
from labspawner.core.base.refusals import Code, Refusal
from labspawner.core.base.resources import Resource
from labspawner.core.base.text import Text, Value
from labspawner.core.model.causes import run_id
from labspawner.core.model.holdings import Workload
from labspawner.core.model.labs import ROLE_NAMES, Lab, Role
from labspawner.core.model.leases import announced_end
from labspawner.core.model.options import without_gpu
from labspawner.core.model.wording import explain
from labspawner.hub.errors import SpawnError
from labspawner.hub.web import rendering, tables
from labspawner.hub.web.form_choices import STATE_NAMES, lab_choices, shown_state
from labspawner.hub.web.gauges import reserved_in_short, used_of
from labspawner.hub.web.handlers import LabsHandler, refusal_for
from labspawner.operations.admin.maintenance import node_warning
from labspawner.operations.servers import Listed, Notebook, NotebookState
from labspawner.operations.workloads.amounts import asked_amounts, workload_amounts

_CHANGING = (NotebookState.STARTING, NotebookState.STOPPING)


class Page(LabsHandler):
    needs_sign_in = True

    async def prepare(self) -> None:
        # One page in each turn of the loop, so that a crowd of open ones holds up no launch.
        await next_turn()
        await super().prepare()
        if self.needs_sign_in and (self.current_user is None or self._is_of_another_sign_in()):
            self.redirect(url_concat(self.get_login_url(), {"next": self.request.uri}))
            raise Finish
        self.set_header("Cache-Control", "no-store")

    def _is_of_another_sign_in(self) -> bool:
        """Whether a poll is from a page that was loaded before the present sign-in."""
        if self.is_a_poll and "X-XSRFToken" in self.request.headers:
            try:
                self.check_xsrf_cookie()
            except HTTPError:
                return True
        return False

    def fragment(self, template: str, **context: Any) -> str:
        common = {
            "base_url": self.hub.base_url,
            "me": self.caller.name,
            "is_admin": self.caller.admin,
            "states": STATE_NAMES,
            "shown_state": shown_state,
            "amounts_of": partial(workload_amounts, self.runtime.cache.ledger.fleet),
            "asked_amounts": partial(asked_amounts, self.runtime.cache.ledger.fleet),
            "roles": ROLE_NAMES,
            "disk": Resource.DISK,
            "now": self.runtime.events.clock(),
            "without_gpu": without_gpu,
            "announced_end": announced_end,
            "pipelines_url": self.runtime.cache.policy.pipelines_url,
            "trash_period": self.runtime.cache.policy.trash_period,
            "run_id": run_id,
            "run_as_spare": run_as_spare,
            "node_warning": self._node_warning,
            "reserved_in_short": reserved_in_short,
            "used_of": used_of,
            "duration_in_words": duration_in_words,
            "planned_for": self._planned_for,
            "hours_of": self._hours_of,
            "can": self._can,
            "launch_url": self._launch_url,
        }
        return rendering.render(template, self.language, **common | context)

    async def show(self, title: Value, content: str) -> None:
        title = self.language.say(title)
        self.finish(
            await self.render_template("labspawner/page.html", title=title, content=content)
        )

    def write_error(self, status_code: int, **kwargs: Any) -> None:
        if refusal := refusal_for(kwargs.get("exc_info", (None, None))[1]):
            status_code = refusal.code.status
            self.set_status(status_code)
            error = SpawnError(refusal, self.language, is_for_a_page=True)
            kwargs["exc_info"] = (SpawnError, error, None)
        super().write_error(status_code, **kwargs)

    def entry_of(self, user: str, name: str) -> WaitingNotebook | None:
        return self.runtime.cache.workloads.notebooks.get(object_name(user, name))

    def _planned_for(self, notebook: Notebook) -> Workload | None:
        entry = self.entry_of(notebook.user, notebook.name)
        return self.runtime.waitlist.planned(entry.key) if entry else None

    def _hours_of(self, notebook: Notebook) -> dict[str, str]:
        """The hours of a notebook that waits, as the fields of their dialog."""
        entry = self.entry_of(notebook.user, notebook.name)
        hours = entry.hours.model_dump(by_alias=True) if entry and entry.hours else {}
        return {f"hours.{key}": value for key, value in hours.items()}

    def _can(self, lab: Lab, role: str) -> bool:
        """Being an admin lets one manage a lab, but not launch in it."""
        if role == Role.LAUNCHER:
            return lab.grants(self.caller, Role.LAUNCHER) and lab.suspension is None
        return lab.permits(self.caller, Role(role))

    def _node_warning(self, workload: Workload) -> Text | None:
        node = self.runtime.cache.ledger.nodes.get(
            workload.assignment.node if workload.assignment else ""
        )
        return node_warning(node) if node and (node.maintenance or node.cordoned) else None

    def _launch_url(self, lab: Lab) -> str | None:
        if not self._can(lab, Role.LAUNCHER):
            return None
        # The lab goes in the fragment, since a query string would start a server.
        if not self.current_user.active:
            return f"{self.hub.base_url}spawn#lab={lab.name}"
        return f"{self.hub.base_url}labs/{lab.name}/launch" if self.allow_named_servers else None


class LivePage(Page):
    """With `?part=live`, only what changes, which the page fetches to stay current.

    A poll sends the ETag of its last answer. If the page can tell from its `revision` that nothing
    has changed, it answers 304 without being drawn.
    """

    page_size = tables.PAGE_SIZE

    @property
    def is_a_poll(self) -> bool:
        return bool(self.get_query_argument("part", None) == "live")

    @cached_property
    def query(self) -> dict[str, str]:
        keys = (key for key in self.request.query_arguments if key != "part")
        return {key: self.get_query_argument(key) for key in keys}

    @property
    def offset(self) -> int:
        return self.page_size * (tables.page_number(self.query) - 1)

    def pager(self, has_more: bool) -> dict[str, str | None]:
        return tables.pager(self.query, tables.page_number(self.query), has_more)

    def tab(self, *names: str) -> str:
        chosen = self.query.get("tab", "")
        return chosen if chosen in names else names[0]

    async def live(self) -> str:
        raise NotImplementedError

    def around_the_live_part(self) -> dict[str, Any]:
        """What the rest of the page needs, such as its dialogs' choices."""
        return {"choices": lab_choices(self.runtime.cache, self.caller)}

    def revision(self) -> object:
        """A value that changes with anything on the page, or None if there is no such value."""
        return None

    def expect_changes_to(self, notebooks: Iterable[Listed]) -> None:
        """A start or a stop takes steps that no revision counts."""
        if any(each.state in _CHANGING for each in notebooks):
            self.clear_header("Etag")

    async def show_live(self, title: Value, template: str, **context: Any) -> None:
        if self.is_a_poll:
            await self.answer_poll()
            return
        try:
            context |= {"live": await self._draw(), **self.around_the_live_part()}
        except Refusal as refusal:
            if refusal.code is not Code.CLUSTER_UNREACHABLE:
                raise
            context |= {"live": self._unavailable(refusal), "choices": None}
        await self.show(title, self.fragment(template, **context))

    async def answer_poll(self) -> None:
        try:
            if self._is_unchanged():
                self.set_status(304)
            else:
                self.finish(await self._draw())
        except Refusal as refusal:
            # An open page outlasts an outage, and the end of its lab.
            self.clear_header("Etag")
            self.finish(self._unavailable(refusal))

    async def _draw(self) -> str:
        await self.runtime.waitlist.catch_up(is_a_poll=self.is_a_poll)
        await next_turn()
        return await self.live()

    def _unavailable(self, refusal: Refusal) -> str:
        return self.fragment("unavailable.html", why=explain(refusal))

    def _is_unchanged(self) -> bool:
        if (revision := self.revision()) is None:
            return False
        caller, language = self.caller, self.language
        # Some of what is shown changes with time alone. Each reader's minute begins apart.
        minute = (self.runtime.events.clock().timestamp() + hash(caller.name) % 60) // 60
        reader = caller, language.code, language.zone, self.current_user.active
        shown = repr((reader, self.query, minute, revision))
        self.set_header("Etag", f'"{sha256(shown.encode()).hexdigest()}"')
        return bool(self.check_etag_header())
