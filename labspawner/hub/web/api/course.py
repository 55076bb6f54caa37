"""Routes for what a course needs: a lab's settings, invitations and rosters."""

from labspawner.core.admission.lab_defaults import MemberLimit
from labspawner.core.base.text import _
from labspawner.core.model.labs import ROLE_NAMES
from labspawner.hub.web.api import bodies
from labspawner.hub.web.api.base import LabsAPIHandler
from labspawner.hub.web.api.operation import SEEN, operation
from labspawner.hub.web.api.responses.common import Items
from labspawner.hub.web.api.responses.labs import (
    InvitationModel,
    JoinedModel,
    LabModel,
    invitation_model,
)
from labspawner.hub.web.api.responses.rosters import AppliedModel, applied_model
from labspawner.operations.consequences import Consequences
from labspawner.operations.labs.invitations import Invitations
from labspawner.operations.labs.roster import Rosters
from labspawner.operations.labs.settings import LabSettings


class DefaultsHandler(LabsAPIHandler):
    @operation("Set a lab's launch defaults", body=bodies.LaunchOptions)
    async def put(self, lab: str) -> LabModel:
        changed = await self.use(LabSettings).set_defaults(self.caller, lab, self.json_body())
        return self.lab_model(changed)


class MemberLimitHandler(LabsAPIHandler):
    @operation("Set a lab's limit for each member", query=[SEEN], body=MemberLimit)
    async def put(self, lab: str) -> LabModel:
        self.ask_first(self.use(Consequences).limiting_members(self.caller, lab, self.json_body()))
        changed = await self.use(LabSettings).set_member_limit(self.caller, lab, self.json_body())
        return self.lab_model(changed)


class EndHandler(LabsAPIHandler):
    @operation("Set or clear a lab's end", body=bodies.Ending)
    async def put(self, lab: str) -> LabModel:
        changed = await self.use(LabSettings).set_end(self.caller, lab, self.json_body())
        return self.lab_model(changed)


class BoostHandler(LabsAPIHandler):
    @operation("Grant a lab more, until a date", body=bodies.NewBoost)
    async def put(self, lab: str) -> LabModel:
        return self.lab_model(await self.use(LabSettings).boost(self.caller, lab, self.json_body()))

    @operation("End a lab's boost")
    async def delete(self, lab: str) -> LabModel:
        return self.lab_model(await self.use(LabSettings).boost(self.caller, lab, None))


class InvitationListHandler(LabsAPIHandler):
    @operation("A lab's open invitations")
    def get(self, lab: str) -> Items[InvitationModel]:
        return {"items": list(map(invitation_model, self.use(Invitations).open(self.caller, lab)))}

    @operation("Make an invitation link", body=bodies.NewInvitation, status=201)
    async def post(self, lab: str) -> InvitationModel:
        invitation, code = await self.use(Invitations).create(self.caller, lab, self.json_body())
        # In the fragment, which no server or proxy gets to log.
        url = f"{self.hub.base_url}labs/{lab}/join#{code}"
        message = self.language.say(
            _("Whoever signs in with this link can join. Copy it now: it is not shown again.")
        )
        return {**invitation_model(invitation), "code": code, "url": url, "message": message}


class InvitationHandler(LabsAPIHandler):
    @operation("Revoke an invitation", status=204)
    async def delete(self, lab: str, id: str) -> None:
        await self.use(Invitations).revoke(self.caller, lab, id)


class JoinHandler(LabsAPIHandler):
    @operation("Join by an invitation", body=bodies.InvitationCode)
    async def post(self, lab: str) -> JoinedModel:
        joined, offered = await self.use(Invitations).accept(self.caller, lab, self.json_body())
        role, note = joined.role_of(self.caller), None
        if role and role.rank < offered.rank:
            text = _(
                "You are in this lab already, as {role}, and a link does not change that. Ask an "
                "owner for the role {offered}.",
                role=ROLE_NAMES[role],
                offered=ROLE_NAMES[offered],
            )
            note = self.language.say(text)
        return {**self.lab_model(joined), "note": note}


class RosterHandler(LabsAPIHandler):
    largest_body_kib = 2048

    @operation("Apply a roster: to the lab in the path, or else to several", body=bodies.Roster)
    async def post(self, lab: str | None = None) -> AppliedModel:
        report = await self.use(Rosters).apply(self.caller, self.json_body(), lab)
        return applied_model(report, self.language)
