"""Routes for labs themselves."""

from labspawner.core.admission.sizing import NewLab, Sizing
from labspawner.hub.web.api import bodies
from labspawner.hub.web.api.base import LabsAPIHandler
from labspawner.hub.web.api.operation import CONFIRM, PAGING, SEEN, SHOWN, Query, operation
from labspawner.hub.web.api.responses.labs import DeletingLabModel, LabModel, LabPageModel
from labspawner.operations.consequences import Consequences
from labspawner.operations.labs.lifecycle import LabLifecycle
from labspawner.operations.shown import Shown

_SEARCH = Query("search", "Part of the name of a lab, its tenant or one of its members.")


class _LabRoute(LabsAPIHandler):
    @property
    def labs(self) -> LabLifecycle:
        return self.use(LabLifecycle)


class LabListHandler(_LabRoute):
    @operation("The caller's labs, or all for an admin", query=(_SEARCH, *PAGING))
    def get(self) -> LabPageModel:
        labs = self.labs.list(self.caller, self.get_query_argument("search", ""))
        offset, limit = self.get_api_pagination()
        items = list(map(self.lab_model, labs[offset : offset + limit]))
        page: LabPageModel = self.paginated_model(items, offset, limit, len(labs))
        return page

    @operation("Create a lab", body=NewLab, status=201)
    async def post(self) -> LabModel:
        return self.lab_model(await self.labs.create(self.caller, self.json_body()))


class LabHandler(_LabRoute):
    @operation("A lab", for_runs=True)
    def get(self, name: str) -> LabModel:
        return self.lab_model(self.lab(self.caller, name))

    @operation(
        "Resize a lab, or for an admin, move it to a tenant",
        query=[SEEN],
        body=Sizing | bodies.Move,
    )
    async def patch(self, name: str) -> LabModel:
        body = self.json_body()
        self.ask_first(self.use(Consequences).resizing(self.caller, name, body))
        change = self.labs.move if "tenant" in body else self.labs.resize
        return self.lab_model(await change(self.caller, name, body))

    @operation(
        "Move a lab to the trash, with its volumes", query=[CONFIRM, SEEN, SHOWN], status=202
    )
    async def delete(self, name: str) -> DeletingLabModel:
        def ask() -> None:
            self.use(Shown).lab(self.lab(self.caller, name), self.shown)
            self.ask_first(self.use(Consequences).deleting_a_lab(self.caller, name))

        await self.labs.delete(self.caller, name, self.get_query_argument("confirm", None), ask)
        return {"name": name, "state": "deleting"}


class RestoreHandler(_LabRoute):
    @operation("Restore a lost Lab object", status=201)
    async def post(self, name: str) -> LabModel:
        return self.lab_model(await self.labs.restore(self.caller, name))


class SuspensionHandler(_LabRoute):
    @operation("Suspend a lab", body=bodies.Suspension)
    async def put(self, name: str) -> LabModel:
        return self.lab_model(await self.labs.suspend(self.caller, name, True, self.json_body()))

    @operation("Lift a lab's suspension")
    async def delete(self, name: str) -> LabModel:
        return self.lab_model(await self.labs.suspend(self.caller, name, False, {}))
