"""The page that lists every limit that applies to its reader."""

from labspawner.core.base.text import _
from labspawner.hub.web.pages.base import LivePage
from labspawner.operations.queue.limits import AppliedLimit, LimitGroup, Limits


class LimitsPage(LivePage):
    async def get(self) -> None:
        await self.show_live(_("My limits"), "limits.html")

    async def live(self) -> str:
        of_the_hub = await self._named_servers()
        groups = self.use(Limits).of(self.caller)
        if of_the_hub:
            groups.append(LimitGroup(_("On this hub"), [of_the_hub]))
        return self.fragment("limits_live.html", groups=groups)

    async def _named_servers(self) -> AppliedLimit | None:
        if not self.allow_named_servers:
            return AppliedLimit(_("Notebooks"), _("{number}", number=1))
        if not (most := await self.get_current_user_named_server_limit()):
            return None
        named = len(self.current_user.orm_spawners.keys() - {""})
        return AppliedLimit(
            _("Named notebooks, running or stopped"),
            _("{number}", number=most),
            _("{number}", number=named),
            100 * named // most,
        )
