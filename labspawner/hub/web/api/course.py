"""Routes for what a course needs: a lab's terms, invitations and rosters."""

from labspawner.core.base.text import _, ngettext, written
from labspawner.core.model.labs import Invitation
from labspawner.hub.web.api import models
from labspawner.hub.web.api.base import LabsAPIHandler
from labspawner.operations.labs.invitations import Invitations
from labspawner.operations.labs.roster import Rosters
from labspawner.operations.labs.settings import LabSettings


class DefaultsHandler(LabsAPIHandler):
    async def put(self, lab: str) -> None:
        self.answer(
            self.lab_model(
                await self.use(LabSettings).set_defaults(self.caller, lab, self.json_body())
            )
        )


class MemberLimitHandler(LabsAPIHandler):
    async def put(self, lab: str) -> None:
        self.answer(
            self.lab_model(
                await self.use(LabSettings).set_member_limit(self.caller, lab, self.json_body())
            )
        )


class EndHandler(LabsAPIHandler):
    async def put(self, lab: str) -> None:
        self.answer(
            self.lab_model(await self.use(LabSettings).set_end(self.caller, lab, self.json_body()))
        )


class BoostHandler(LabsAPIHandler):
    async def put(self, lab: str) -> None:
        self.answer(
            self.lab_model(await self.use(LabSettings).boost(self.caller, lab, self.json_body()))
        )

    async def delete(self, lab: str) -> None:
        self.answer(self.lab_model(await self.use(LabSettings).boost(self.caller, lab, None)))


class InvitationListHandler(LabsAPIHandler):
    def get(self, lab: str) -> None:
        self.answer({"items": list(map(_invitation, self.use(Invitations).open(self.caller, lab)))})

    async def post(self, lab: str) -> None:
        invitation, code = await self.use(Invitations).create(self.caller, lab, self.json_body())
        # In the fragment, which no server or proxy gets to log.
        url = f"{self.hub.base_url}labs/{lab}/join#{code}"
        message = self.language.say(
            _("Whoever signs in with this link can join. Copy it now: it is not shown again.")
        )
        self.answer({**_invitation(invitation), "code": code, "url": url, "message": message}, 201)


class InvitationHandler(LabsAPIHandler):
    async def delete(self, lab: str, id: str) -> None:
        await self.use(Invitations).revoke(self.caller, lab, id)
        self.set_status(204)


class JoinHandler(LabsAPIHandler):
    async def post(self, lab: str) -> None:
        self.answer(
            self.lab_model(await self.use(Invitations).accept(self.caller, lab, self.json_body()))
        )


class RosterHandler(LabsAPIHandler):
    largest_body_kib = 2048

    async def post(self, lab: str | None = None) -> None:
        changes, applied = await self.use(Rosters).apply(self.caller, self.json_body(), lab)
        if not changes:
            summary = _("Nothing needs to change.")
        elif applied:
            summary = ngettext(
                "{count} change was made.", "{count} changes were made.", len(changes)
            )
        else:
            summary = ngettext(
                "{count} change would be made.", "{count} changes would be made.", len(changes)
            )
        items = [
            {"lab": each.lab, "action": each.action, "message": self.language.say(each.text)}
            for each in changes
        ]
        self.answer({"applied": applied, "changes": items, "message": self.language.say(summary)})


def _invitation(each: Invitation) -> models.Model:
    return {"id": each.id, "role": each.role, "expires": written(each.expires)}
