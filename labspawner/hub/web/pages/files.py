"""The page that shows one folder of a volume."""

import asyncio
from typing import Any

from labspawner.core.admission.files import why_not_write
from labspawner.core.base.fields import read
from labspawner.core.base.refusals import Refusal, invalid
from labspawner.core.base.resources import bytes_in_words
from labspawner.core.base.text import _
from labspawner.core.model.files import Listing, href, read_path, readable
from labspawner.core.model.wording import explain
from labspawner.hub.web import tables
from labspawner.hub.web.pages.base import LivePage
from labspawner.operations.storage.files import Files, Opened, Reading

# A pod can take minutes to start. The page says so meanwhile, and asks again.
_FIRST_SECONDS = 0.5
_POLL_SECONDS = 15


class FilesPage(LivePage):
    async def get(self, _lab: str, name: str, _path: str | None) -> None:
        await self.show_live(name, "files.html")

    async def live(self) -> str:
        lab, name, given = self.path_args
        opened, path = (
            self.use(Files).open(self.caller, lab, name, may_open_own=True),
            read_path(given),
        )
        context: dict[str, Any] = {"listing": None, "problem": None}
        try:
            async with asyncio.timeout(_POLL_SECONDS if self.is_a_poll else _FIRST_SECONDS):
                context |= await self._listed(opened, path)
        except TimeoutError:
            pass
        except Refusal as refusal:
            context["problem"] = explain(refusal)
        return self.fragment(
            "files_live.html",
            lab=opened.lab,
            volume=opened.volume,
            is_member=opened.lab.role_of(self.caller) or self.caller.admin,
            folder=path,
            why_not_write=why_not_write(opened.lab, self.caller, opened.volume),
            href=href,
            readable=readable,
            bytes_in_words=bytes_in_words,
            **context,
        )

    async def _listed(self, opened: Opened, path: tuple[str, ...]) -> dict[str, Any]:
        given = {key: self.query[key] for key in ("search", "sort") if self.query.get(key)}
        asked = read(Reading, {**given, "offset": self.offset, "limit": self.page_size})
        async with self.use(Files).read(opened, path, asked, only_lists=True) as found:
            if not isinstance(found, Listing):
                raise invalid("path", _("It is a file. Download it from its folder."))
        page = tables.page_number(self.query)
        view = tables.Table(self.query, found.entries, {}, found.total, found.total, page)
        return {"listing": found, "view": view}
