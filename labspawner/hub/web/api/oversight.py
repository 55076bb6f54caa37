"""Routes for what happened, and for the whole cluster's capacity."""

from labspawner.hub.web.api import models
from labspawner.hub.web.api.base import LabsAPIHandler
from labspawner.operations.activity.audit import AuditQueries
from labspawner.operations.admin.abandoned import Abandoned
from labspawner.operations.admin.maintenance import NodeMaintenance


class ActivityHandler(LabsAPIHandler):
    async def get(self, lab: str) -> None:
        events = await self.use(AuditQueries).activity(self.caller, lab, *self.get_api_pagination())
        self.answer({"items": [models.event(each, self.language) for each in events]})


class AuditHandler(LabsAPIHandler):
    async def get(self) -> None:
        filters = {key: self.get_query_argument(key, None) for key in ("lab", "actor", "action")}
        events = await self.use(AuditQueries).search(
            self.caller, filters, *self.get_api_pagination()
        )
        self.answer({"items": [models.event(each, self.language) for each in events]})


class CapacityHandler(LabsAPIHandler):
    def get(self) -> None:
        capacity = self.use(AuditQueries).capacity(self.caller)
        offset, limit = self.get_api_pagination()
        self.answer(models.capacity(capacity, offset, limit))


class MaintenanceHandler(LabsAPIHandler):
    async def put(self, node: str) -> None:
        self.answer(
            models.node(await self.use(NodeMaintenance).begin(self.caller, node, self.json_body()))
        )

    async def delete(self, node: str) -> None:
        await self.use(NodeMaintenance).end(self.caller, node)
        self.set_status(204)


class AbandonedHandler(LabsAPIHandler):
    def get(self) -> None:
        _days, unused = self.use(Abandoned).report(
            self.caller, self.get_query_argument("days", None)
        )
        offset, limit = self.get_api_pagination()
        self.answer({"items": list(map(models.unused, unused[offset : offset + limit]))})

    async def post(self) -> None:
        self.answer(
            {"deleted": await self.use(Abandoned).delete(self.caller, self.json_body())}, 202
        )
