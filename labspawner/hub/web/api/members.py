"""Routes for a lab's members."""

from labspawner.hub.web.api import bodies
from labspawner.hub.web.api.base import LabsAPIHandler
from labspawner.hub.web.api.operation import NEW, SEEN, SHOWN, operation
from labspawner.hub.web.api.responses.common import Items
from labspawner.hub.web.api.responses.labs import LabModel, MemberModel, member_models
from labspawner.operations.consequences import Consequences
from labspawner.operations.labs.members import Members
from labspawner.operations.shown import Shown


class MemberListHandler(LabsAPIHandler):
    @operation("A lab's users and groups", for_runs=True)
    def get(self, name: str) -> Items[MemberModel]:
        return {"items": member_models(self.lab(self.caller, name))}


class MemberHandler(LabsAPIHandler):
    @operation("Give a user a role", query=[NEW, SEEN, SHOWN], body=bodies.Membership)
    async def put(self, lab: str, name: str) -> LabModel:
        self.use(Shown).member(self.lab(self.caller, lab), "user", name, self.shown)
        if self.is_meant_to_be_new:
            self.ask_first(self.use(Consequences).adding_a_member(self.caller, lab, "user", name))
        changed = await self.use(Members).set(self.caller, lab, "user", name, self.json_body())
        return self.lab_model(changed)

    @operation("Remove a user", query=[SEEN], status=204)
    async def delete(self, lab: str, name: str) -> None:
        self.ask_first(self.use(Consequences).removing_a_member(self.caller, lab, name))
        await self.use(Members).remove(self.caller, lab, "user", name)


class GroupHandler(LabsAPIHandler):
    @operation("Give a group a role", query=[NEW, SEEN, SHOWN], body=bodies.Membership)
    async def put(self, lab: str, name: str) -> LabModel:
        self.use(Shown).member(self.lab(self.caller, lab), "group", name, self.shown)
        if self.is_meant_to_be_new:
            self.ask_first(self.use(Consequences).adding_a_member(self.caller, lab, "group", name))
        changed = await self.use(Members).set(self.caller, lab, "group", name, self.json_body())
        return self.lab_model(changed)

    @operation("Remove a group", status=204)
    async def delete(self, lab: str, name: str) -> None:
        await self.use(Members).remove(self.caller, lab, "group", name)
