"""Routes for a lab's members."""

from typing import ClassVar

from labspawner.cluster.objects.labs import member_list
from labspawner.core.model.labs import MemberKind
from labspawner.hub.web.api.base import LabsAPIHandler
from labspawner.operations.labs.members import Members


class MemberListHandler(LabsAPIHandler):
    def get(self, name: str) -> None:
        lab = self.lab(self.caller, name)
        self.answer({"items": member_list(lab.members)})


class MemberHandler(LabsAPIHandler):
    kind: ClassVar[MemberKind] = "user"

    async def put(self, lab: str, name: str) -> None:
        members = self.use(Members)
        self.answer(
            self.lab_model(await members.set(self.caller, lab, self.kind, name, self.json_body()))
        )

    async def delete(self, lab: str, name: str) -> None:
        await self.use(Members).remove(self.caller, lab, self.kind, name)
        self.set_status(204)


class GroupHandler(MemberHandler):
    kind = "group"
