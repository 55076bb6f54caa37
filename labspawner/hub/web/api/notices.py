"""Routes for a person's own notices."""

from typing import Literal

from labspawner.core.base.fields import Fields, read
from labspawner.hub.web.api.base import LabsAPIHandler
from labspawner.hub.web.api.operation import Query, operation
from labspawner.hub.web.api.responses.notices import NoticesModel, notices_model
from labspawner.operations.activity.inbox import Inbox

_MERGED = Query("merged", "`true`, to take like notices as one, as the hub's pages do.")


class _Merging(Fields):
    merged: Literal["true", "false"]


class Reply(Fields):
    answer: Literal["release", "decline"]


class _NoticeRoute(LabsAPIHandler):
    @property
    def merged(self) -> bool:
        asked = read(_Merging, {"merged": self.get_query_argument("merged", "false")})
        return asked.merged == "true"


class NoticeListHandler(_NoticeRoute):
    @property
    def is_a_poll(self) -> bool:
        return self.request.method == "GET" and "Authorization" not in self.request.headers

    @operation("The caller's notices", query=[_MERGED], for_runs=True)
    async def get(self) -> NoticesModel:
        await self.runtime.first_sync()
        shown = await self.use(Inbox).read(self.caller, merged=self.merged)
        labs = self.runtime.cache.labs.by_name
        return notices_model(shown, self.caller, labs, self.hub.base_url, self.language)

    @operation("Dismiss all of the caller's notices", status=204)
    async def delete(self) -> None:
        await self.use(Inbox).dismiss_all(self.caller)


class NoticeHandler(_NoticeRoute):
    @operation("Answer a notice", query=[_MERGED], body=Reply, status=204, for_runs=True)
    async def post(self, id: str) -> None:
        reply = read(Reply, self.json_body())
        await self.use(Inbox).answer(self.caller, id, reply.answer, merged=self.merged)

    @operation("Dismiss a notice", query=[_MERGED], status=204, for_runs=True)
    async def delete(self, id: str) -> None:
        await self.use(Inbox).answer(self.caller, id, None, merged=self.merged)
