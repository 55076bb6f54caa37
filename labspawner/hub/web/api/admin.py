"""Routes for what happened, and for the whole cluster's capacity."""

from labspawner.core.admission.trash import tell_of
from labspawner.hub.web.api import bodies
from labspawner.hub.web.api.base import LabsAPIHandler
from labspawner.hub.web.api.operation import PAGING, SEEN, Query, operation
from labspawner.hub.web.api.responses.capacity import (
    CapacityModel,
    NodeModel,
    capacity_model,
    node_model,
)
from labspawner.hub.web.api.responses.common import Items
from labspawner.hub.web.api.responses.notices import EventModel, event_model
from labspawner.hub.web.api.responses.volumes import DeletedModel, UnusedModel, unused_model
from labspawner.operations.activity.audit import AuditQueries
from labspawner.operations.admin.abandoned import Abandoned
from labspawner.operations.admin.maintenance import NodeMaintenance
from labspawner.operations.consequences import Consequences

_ACTIVITY_FILTERS = (
    Query("actor", "Only what this user did."),
    Query("action", "Only the events with this action."),
    Query("search", "Part of an actor, a lab, someone concerned, a name or a reason, in any case."),
)
_FILTERS = (Query("lab", "Only the events of this lab."), *_ACTIVITY_FILTERS)
_DAYS = Query("days", "For how many days they were unused.")


class ActivityHandler(LabsAPIHandler):
    @operation(
        "A lab's events, the latest first", query=(*_ACTIVITY_FILTERS, *PAGING), for_runs=True
    )
    async def get(self, lab: str) -> Items[EventModel]:
        filters = {
            each.name: self.get_query_argument(each.name, None) for each in _ACTIVITY_FILTERS
        }
        offset, limit = self.get_api_pagination()
        events = await self.use(AuditQueries).activity(self.caller, lab, offset, limit, filters)
        return {"items": [event_model(each, self.language) for each in events]}


class AuditHandler(LabsAPIHandler):
    @operation("Every event", query=(*_FILTERS, *PAGING))
    async def get(self) -> Items[EventModel]:
        filters = {each.name: self.get_query_argument(each.name, None) for each in _FILTERS}
        events = await self.use(AuditQueries).search(
            self.caller, filters, *self.get_api_pagination()
        )
        return {"items": [event_model(each, self.language) for each in events]}


class CapacityHandler(LabsAPIHandler):
    @operation("Tenants, nodes and cards", query=PAGING)
    def get(self) -> CapacityModel:
        capacity = self.use(AuditQueries).capacity(self.caller)
        offset, limit = self.get_api_pagination()
        return capacity_model(capacity, offset, limit)


class MaintenanceHandler(LabsAPIHandler):
    @operation("Put a node into maintenance", query=[SEEN], body=bodies.NewMaintenance)
    async def put(self, node: str) -> NodeModel:
        self.ask_first(self.use(Consequences).beginning_maintenance(self.caller, self.json_body()))
        use = await self.use(NodeMaintenance).begin(self.caller, node, self.json_body())
        return node_model(use)

    @operation("Put a node back into service", status=204)
    async def delete(self, node: str) -> None:
        await self.use(NodeMaintenance).end(self.caller, node)


class AbandonedHandler(LabsAPIHandler):
    @operation("Labs and volumes that were not used for long", query=(_DAYS, *PAGING))
    def get(self) -> Items[UnusedModel]:
        _days, unused = self.use(Abandoned).report(
            self.caller, self.get_query_argument("days", None)
        )
        offset, limit = self.get_api_pagination()
        return {"items": list(map(unused_model, unused[offset : offset + limit]))}

    @operation(
        "Move unused labs and volumes to the trash", query=[SEEN], body=bodies.Deletion, status=202
    )
    async def post(self) -> DeletedModel:
        abandoned, body = self.use(Abandoned), self.json_body()

        def ask() -> None:
            self.ask_first(tell_of(list(abandoned.pushed_out(self.caller, body))))

        return {"deleted": await abandoned.delete(self.caller, body, ask)}
