"""Routes for a person's own notices."""

from typing import Literal

from labspawner.core.base.fields import Fields, read
from labspawner.hub.web.api.base import LabsAPIHandler
from labspawner.hub.web.api.operation import operation
from labspawner.hub.web.api.responses.common import Items
from labspawner.hub.web.api.responses.notices import NoticeModel, notice_model
from labspawner.operations.workloads.release_requests import ReleaseRequests


class Reply(Fields):
    answer: Literal["release", "decline"]


class NoticeListHandler(LabsAPIHandler):
    @property
    def is_a_poll(self) -> bool:
        return self.request.method == "GET" and "Authorization" not in self.request.headers

    @operation("The caller's notices")
    async def get(self) -> Items[NoticeModel]:
        notices = await self.use(ReleaseRequests).notices(self.caller)
        return {"items": [notice_model(each, self.language) for each in notices]}

    @operation("Dismiss all of the caller's notices", status=204)
    async def delete(self) -> None:
        await self.runtime.notifier.store.remove(self.caller.name or "")


class NoticeHandler(LabsAPIHandler):
    @operation("Answer a notice", body=Reply, status=204)
    async def post(self, id: str) -> None:
        reply = read(Reply, self.json_body())
        await self.use(ReleaseRequests).answer(self.caller, id, reply.answer)

    @operation("Dismiss a notice", status=204)
    async def delete(self, id: str) -> None:
        await self.use(ReleaseRequests).answer(self.caller, id, None)
