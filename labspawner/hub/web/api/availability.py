"""The route that tells anyone which GPUs are free."""

from labspawner.hub.web.api.base import LabsAPIHandler
from labspawner.hub.web.api.operation import operation
from labspawner.hub.web.api.responses.capacity import AvailabilityModel, availability_model
from labspawner.hub.web.api.responses.common import Items
from labspawner.operations.queue.availability import Availability


class AvailabilityHandler(LabsAPIHandler):
    @property
    def is_a_poll(self) -> bool:
        return "Authorization" not in self.request.headers

    @operation("What is free of each card model", for_runs=True)
    def get(self) -> Items[AvailabilityModel]:
        models = self.use(Availability).models()
        return {"items": [availability_model(each, self.language) for each in models]}
