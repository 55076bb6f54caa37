"""The page that an invitation's link opens."""

from tornado.httputil import url_concat

from labspawner.core.base.text import _
from labspawner.hub.web import rendering
from labspawner.hub.web.pages.base import Page


class JoinPage(Page):
    """Shown before the sign-in, which would lose the fragment. It tells nothing of the lab."""

    needs_sign_in = False

    async def get(self, lab: str) -> None:
        sign_in = (
            None
            if self.current_user
            else url_concat(self.get_login_url(), {"next": self.request.path})
        )
        content = rendering.render(
            "join.html", self.language, base_url=self.hub.base_url, lab=lab, sign_in=sign_in
        )
        await self.show(_("Join lab {lab}", lab=lab), content)
