"""The Labs page, and the launch form for someone whose spawn page is taken."""

from dataclasses import dataclass

from jupyterhub.utils import url_path_join
from tornado.httputil import url_concat

from labspawner.core.labs import Lab, Role
from labspawner.core.refusals import Refusal
from labspawner.core.text import _
from labspawner.core.wording import explain
from labspawner.hub.pages.base import Page
from labspawner.hub.views import STATE_NAMES, Chip, chips, lab_choices
from labspawner.operations.servers import Notebook


@dataclass(frozen=True)
class Card:
    lab: Lab
    chips: list[Chip]
    notebooks: list[Notebook]
    is_owner: bool
    can_launch: bool
    launch_url: str | None


class LabsPage(Page):
    """With `?part=live`, only what changes, which the page fetches to stay current."""

    async def get(self) -> None:
        if self.get_query_argument("part", None) == "live":
            self.finish(self._cards())
            return
        choices = lab_choices(self.runtime.inventory, self.caller)
        content = self.fragment("labs.html", cards=self._cards(), choices=choices)
        await self.show(self.language.say(_("Labs")), "labs.js", content)

    def _cards(self) -> str:
        caller = self.caller
        try:
            labs = [lab for lab in self.labs.list(caller) if lab.role_of(caller)]
        except Refusal as refusal:
            return self.fragment("cards.html", unreachable=explain(refusal))
        cards = list(map(self._card, labs))
        return self.fragment("cards.html", cards=cards, me=caller.name, states=STATE_NAMES)

    def _card(self, lab: Lab) -> Card:
        snapshot = self.runtime.inventory.snapshot()
        can_launch = lab.grants(self.caller, Role.LAUNCHER)
        return Card(
            lab,
            chips(snapshot.used(lab), lab.budget, snapshot.has_gpus),
            self.servers.notebooks(lab),
            lab.permits(self.caller, Role.OWNER),
            can_launch,
            self._launch_url(lab) if can_launch else None,
        )

    def _launch_url(self, lab: Lab) -> str | None:
        # The lab goes in the fragment, since a query string would start a server.
        if not self.current_user.active:
            return f"{self.hub.base_url}spawn#lab={lab.name}"
        if self.allow_named_servers:
            return f"{self.hub.base_url}labs/{lab.name}/launch#lab={lab.name}"
        return None


class LaunchPage(Page):
    """While someone's default server runs, the hub's own spawn page only redirects to it."""

    async def get(self, lab: str) -> None:
        self.labs.get(self.caller, lab)
        user = self.current_user
        spawner = await self.servers.draft(user.name, "")
        spawner.user_options = {"lab": lab}
        spawn_url = url_path_join(self.hub.base_url, "spawn", user.escaped_name)
        page = self.render_template(
            "spawn.html",
            for_user=user,
            auth_state=await user.get_auth_state(),
            spawner=spawner,
            spawner_options_form=await spawner.get_options_form(),
            url=url_concat(spawn_url, {"_xsrf": self.xsrf_token.decode()}),
        )
        self.finish(await page)
