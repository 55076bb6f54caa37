"""A page for a signed-in person."""

import asyncio
from collections.abc import Iterable
from datetime import timedelta
from hashlib import sha256
from heapq import nlargest
from typing import Any

from tornado.httputil import url_concat
from tornado.web import Finish

from labspawner.cluster.client.pacing import next_turn
from labspawner.core.base.refusals import Code, Refusal
from labspawner.core.base.resources import Resource
from labspawner.core.base.text import Text, Value
from labspawner.core.model.holdings import Workload
from labspawner.core.model.labs import ROLE_NAMES, Lab, Role
from labspawner.core.model.leases import announced_end
from labspawner.core.model.options import without_gpu
from labspawner.core.model.spans import Group, Total
from labspawner.core.model.wording import explain
from labspawner.hub.errors import SpawnError
from labspawner.hub.web import rendering
from labspawner.hub.web.form_choices import CAUSES, STATE_NAMES, lab_choices
from labspawner.hub.web.handlers import LabsHandler, refusal_for
from labspawner.operations.activity.reports import Reports
from labspawner.operations.admin.maintenance import node_warning
from labspawner.operations.servers import Listed, NotebookState

PAGE_SIZE = 50
_USAGE_ROWS = 200
_CHANGING = (NotebookState.STARTING, NotebookState.STOPPING)


class Page(LabsHandler):
    needs_sign_in = True

    async def prepare(self) -> None:
        # One page in each turn of the loop, so that a crowd of open ones holds up no launch.
        await next_turn()
        await super().prepare()
        if self.current_user is None and self.needs_sign_in:
            self.redirect(url_concat(self.get_login_url(), {"next": self.request.uri}))
            raise Finish
        self.set_header("Cache-Control", "no-store")

    def fragment(self, template: str, **context: Any) -> str:
        common = {
            "base_url": self.hub.base_url,
            "me": self.caller.name,
            "is_admin": self.caller.admin,
            "states": STATE_NAMES,
            "roles": ROLE_NAMES,
            "disk": Resource.DISK,
            "now": self.runtime.events.clock(),
            "without_gpu": without_gpu,
            "announced_end": announced_end,
            "pipelines_url": self.runtime.cache.policy.pipelines_url,
            "node_warning": self._node_warning,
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
            kwargs["exc_info"] = (SpawnError, SpawnError(refusal, self.language), None)
        super().write_error(status_code, **kwargs)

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

    A poll sends the ETag of its last answer. If the page can tell from `labs_shown` that nothing
    has changed, it answers 304 without being drawn.
    """

    page_size = PAGE_SIZE

    @property
    def is_a_poll(self) -> bool:
        return bool(self.get_query_argument("part", None) == "live")

    @property
    def offset(self) -> int:
        page = self.get_query_argument("page", "1")
        return self.page_size * max(0, int(page) - 1) if page.isdecimal() and len(page) < 7 else 0

    def pager(self, has_more: bool) -> dict[str, str | None]:
        kept = {
            key: self.get_query_argument(key)
            for key in self.request.query_arguments
            if key != "part"
        }
        page = self.offset // self.page_size + 1
        return {
            "previous": url_concat("?", {**kept, "page": str(page - 1)}) if page > 1 else None,
            "next": url_concat("?", {**kept, "page": str(page + 1)}) if has_more else None,
        }

    def tab(self, *names: str) -> str:
        chosen: str = self.get_query_argument("tab", "")
        return chosen if chosen in names else names[0]

    async def usage(self, lab: str | None) -> dict[str, Any]:
        query = {key: self.get_query_argument(key, None) for key in ("by", "days")}
        try:
            report = await self.use(Reports).report(self.caller, lab, query)
        except Refusal as refusal:
            if refusal.code is not Code.CLUSTER_UNREACHABLE:
                raise
            return {"unavailable": explain(refusal)}
        dates = [(report.start + timedelta(day)).date() for day in range(len(report.daily))]
        largest = await asyncio.to_thread(nlargest, _USAGE_ROWS, report.totals.items(), _gpu_hours)
        return {
            "report": report,
            "largest": largest,
            "dates": dates,
            "causes": CAUSES,
            "resource": Resource,
        }

    async def live(self) -> str:
        raise NotImplementedError

    def labs_shown(self) -> list[Lab] | None:
        """The labs whose revisions cover all that is on the page, or None if they do not."""
        return None

    def expect_changes_to(self, notebooks: Iterable[Listed]) -> None:
        """A start or a stop takes steps that no revision counts."""
        if any(each.state in _CHANGING for each in notebooks):
            self.clear_header("Etag")

    def _is_unchanged(self) -> bool:
        if (labs := self.labs_shown()) is None:
            return False
        caller, revisions = self.caller, self.runtime.revisions
        # Some of what is shown changes with time alone. Each reader's minute begins apart.
        minute = (self.runtime.events.clock().timestamp() + hash(caller.name) % 60) // 60
        reader = caller, self.language.code, self.language.zone, self.current_user.active
        shown = repr((reader, minute, [revisions.of(lab) for lab in labs]))
        self.set_header("Etag", f'"{sha256(shown.encode()).hexdigest()}"')
        return bool(self.check_etag_header())

    async def show_live(self, title: Value, template: str, **context: Any) -> None:
        wants_part = self.is_a_poll
        try:
            if wants_part and self._is_unchanged():
                self.set_status(304)
                return
            await self.runtime.waitlist.catch_up(is_a_poll=wants_part)
            await next_turn()
            live = await self.live()
            choices = None if wants_part else lab_choices(self.runtime.cache, self.caller)
        except Refusal as refusal:
            # An open page outlasts an outage, and the end of its lab.
            if not wants_part and refusal.code is not Code.CLUSTER_UNREACHABLE:
                raise
            self.clear_header("Etag")
            live, choices = self.fragment("unavailable.html", why=explain(refusal)), None
        if wants_part:
            self.finish(live)
        else:
            await self.show(title, self.fragment(template, live=live, choices=choices, **context))


def _gpu_hours(row: tuple[Group, dict[str, Total]]) -> float:
    return row[1]["gpus"].reserved
