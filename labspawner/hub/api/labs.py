"""Routes for labs themselves."""

from labspawner.core.labs import Lab
from labspawner.hub.api import models
from labspawner.hub.api.base import LabsAPIHandler


class _LabRoute(LabsAPIHandler):
    def model(self, lab: Lab) -> models.Model:
        return models.lab(lab, self.runtime.inventory.snapshot(), self.caller, self.language)


class LabListHandler(_LabRoute):
    def get(self) -> None:
        labs = self.labs.list(self.caller)
        offset, limit = self.get_api_pagination()
        items = list(map(self.model, labs[offset : offset + limit]))
        self.answer(self.paginated_model(items, offset, limit, len(labs)))

    async def post(self) -> None:
        self.answer(self.model(await self.labs.create(self.caller, self.json_body())), 201)


class LabHandler(_LabRoute):
    def get(self, name: str) -> None:
        self.answer(self.model(self.labs.get(self.caller, name)))

    async def patch(self, name: str) -> None:
        self.answer(self.model(await self.labs.resize(self.caller, name, self.json_body())))

    async def delete(self, name: str) -> None:
        await self.labs.delete(self.caller, name, self.get_query_argument("confirm", None))
        self.answer({"name": name, "state": "deleting"}, 202)


class RestoreHandler(_LabRoute):
    async def post(self, name: str) -> None:
        self.answer(self.model(await self.labs.restore(self.caller, name)), 201)
