"""Routes for the trash."""

from labspawner.core.base.resources import Resource
from labspawner.hub.web.api.base import LabsAPIHandler
from labspawner.hub.web.api.operation import CONFIRM, SHOWN, Query, operation
from labspawner.hub.web.api.responses.common import Items
from labspawner.hub.web.api.responses.trash import (
    RestoredModel,
    TrashItemModel,
    TrashTotalModel,
    item_model,
    restored_model,
)
from labspawner.hub.web.api.responses.volumes import DeletedModel
from labspawner.operations.access import require_admin
from labspawner.operations.shown import Shown
from labspawner.operations.storage.trash import Restoration, Trash

_LAB = Query("lab", "Only the items of this lab.")
_COUNT = Query("confirm", "How many items the trash has.", required=True)


class TrashHandler(LabsAPIHandler):
    @operation("What the caller may bring back, the latest first", query=[_LAB])
    def get(self) -> Items[TrashItemModel]:
        lab, items = self.get_query_argument("lab", None), self.use(Trash).items(self.caller)
        chosen = (each for each in items if lab in (None, each.lab.name))
        return {"items": [item_model(each, self.caller) for each in chosen]}


class ItemHandler(LabsAPIHandler):
    @operation("Delete an item of the trash for good", query=[CONFIRM], status=204)
    async def delete(self, id: str) -> None:
        await self.use(Trash).purge(self.caller, id, self.get_query_argument("confirm", None))


class RestoreHandler(LabsAPIHandler):
    @operation("Bring an item back from the trash", body=Restoration, status=201)
    async def post(self, id: str) -> RestoredModel:
        restored = await self.use(Trash).restore(self.caller, id, self.json_body())
        return restored_model(restored, self.language)


class AdminHandler(LabsAPIHandler):
    @operation("How much is in the trash")
    def get(self) -> TrashTotalModel:
        require_admin(self.caller)
        items = self.use(Trash).items(self.caller)
        size = sum(each.size for each in items)
        return {"count": len(items), "size": Resource.DISK.public(size)}

    @operation("Empty the trash", query=[_COUNT, SHOWN])
    async def delete(self) -> DeletedModel:
        confirmation = self.get_query_argument("confirm", None)
        trash = self.use(Trash)

        def ask() -> None:
            self.use(Shown).trash(trash.items(self.caller), self.shown)

        return {"deleted": await trash.empty(self.caller, confirmation, ask)}
