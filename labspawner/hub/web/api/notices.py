"""Routes for a person's own notices."""

from typing import Literal

from labspawner.core.base.fields import Fields, read
from labspawner.hub.web.api.base import LabsAPIHandler
from labspawner.hub.web.api.operation import operation
from labspawner.hub.web.api.responses.notices import NoticesModel, notices_model
from labspawner.operations.activity.inbox import Inbox


class Reply(Fields):
    answer: Literal["release", "decline"]


class NoticeListHandler(LabsAPIHandler):
    @property
    def is_a_poll(self) -> bool:
        return self.request.method == "GET" and "Authorization" not in self.request.headers

    @operation("The caller's notices")
    async def get(self) -> NoticesModel:
        await self.runtime.first_sync()
        notices, labs = await self.use(Inbox).read(self.caller), self.runtime.cache.labs.by_name
        return notices_model(notices, self.caller, labs, self.hub.base_url, self.language)

    @operation("Dismiss all of the caller's notices", status=204)
    async def delete(self) -> None:
        await self.use(Inbox).dismiss_all(self.caller)


class NoticeHandler(LabsAPIHandler):
    @operation("Answer a notice", body=Reply, status=204)
    async def post(self, id: str) -> None:
        reply = read(Reply, self.json_body())
        await self.use(Inbox).answer(self.caller, id, reply.answer)

    @operation("Dismiss a notice", status=204)
    async def delete(self, id: str) -> None:
        await self.use(Inbox).answer(self.caller, id, None)
