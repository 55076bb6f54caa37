"""Routes for labs themselves."""

from labspawner.hub.web.api.base import LabsAPIHandler
from labspawner.operations.labs.lifecycle import LabLifecycle


class _LabRoute(LabsAPIHandler):
    @property
    def labs(self) -> LabLifecycle:
        return self.use(LabLifecycle)


class LabListHandler(_LabRoute):
    def get(self) -> None:
        labs = self.labs.list(self.caller, self.get_query_argument("search", ""))
        offset, limit = self.get_api_pagination()
        items = list(map(self.lab_model, labs[offset : offset + limit]))
        self.answer(self.paginated_model(items, offset, limit, len(labs)))

    async def post(self) -> None:
        self.answer(self.lab_model(await self.labs.create(self.caller, self.json_body())), 201)


class LabHandler(_LabRoute):
    def get(self, name: str) -> None:
        self.answer(self.lab_model(self.lab(self.caller, name)))

    async def patch(self, name: str) -> None:
        body = self.json_body()
        change = self.labs.move if "tenant" in body else self.labs.resize
        self.answer(self.lab_model(await change(self.caller, name, body)))

    async def delete(self, name: str) -> None:
        await self.labs.delete(self.caller, name, self.get_query_argument("confirm", None))
        self.answer({"name": name, "state": "deleting"}, 202)


class RestoreHandler(_LabRoute):
    async def post(self, name: str) -> None:
        self.answer(self.lab_model(await self.labs.restore(self.caller, name)), 201)


class SuspensionHandler(_LabRoute):
    async def put(self, name: str) -> None:
        self.answer(
            self.lab_model(await self.labs.suspend(self.caller, name, True, self.json_body()))
        )

    async def delete(self, name: str) -> None:
        self.answer(self.lab_model(await self.labs.suspend(self.caller, name, False, {})))
