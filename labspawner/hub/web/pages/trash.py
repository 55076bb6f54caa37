"""The trash: its own page, and the same table for the administrator's panel."""

from typing import Any

from labspawner.core.admission.trash import may_purge
from labspawner.core.base.text import _
from labspawner.hub.web.pages.base import LivePage
from labspawner.hub.web.tables import table
from labspawner.operations.storage.trash import Trash


class TrashPage(LivePage):
    async def get(self) -> None:
        await self.show_live(_("Trash"), "trash.html")

    async def live(self) -> str:
        return self.fragment("trash_live.html", **trash_tab(self))


def trash_tab(page: LivePage) -> dict[str, Any]:
    items = page.use(Trash).items(page.caller)
    view = table(
        items,
        page.query,
        sorts={
            "name": lambda each: each.label,
            "lab": lambda each: each.lab.name,
            "size": lambda each: each.size,
            "until": lambda each: each.deletion.until,
        },
        words=lambda each: (each.label, each.lab.name, (each.volume and each.volume.user) or ""),
    )
    return {
        "view": view,
        "latest": items[0].id if items else "",
        "size": sum(each.size for each in items),
        "may_purge": lambda item: may_purge(item, page.caller),
    }
