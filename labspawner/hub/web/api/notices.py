"""Routes for a person's own notices."""

from typing import Literal

from labspawner.core.base.fields import Fields, read
from labspawner.hub.web.api import models
from labspawner.hub.web.api.base import LabsAPIHandler
from labspawner.operations.workloads.release_requests import ReleaseRequests


class _Reply(Fields):
    answer: Literal["release", "decline"]


class NoticeListHandler(LabsAPIHandler):
    @property
    def is_a_poll(self) -> bool:
        return self.request.method == "GET" and "Authorization" not in self.request.headers

    async def get(self) -> None:
        notices = await self.use(ReleaseRequests).notices(self.caller)
        self.answer({"items": [models.notice(each, self.language) for each in notices]})

    async def delete(self) -> None:
        await self.runtime.notifier.store.remove(self.caller.name or "")
        self.set_status(204)


class NoticeHandler(LabsAPIHandler):
    async def post(self, id: str) -> None:
        await self.use(ReleaseRequests).answer(
            self.caller, id, read(_Reply, self.json_body()).answer
        )
        self.set_status(204)

    async def delete(self, id: str) -> None:
        await self.use(ReleaseRequests).answer(self.caller, id, None)
        self.set_status(204)
