"""Routes for a lab's volumes, and for a person's own workspaces wherever they are."""

from labspawner.core.admission.storage import NewVolume, VolumeChanges
from labspawner.core.model.labs import Lab
from labspawner.hub.web.api import bodies
from labspawner.hub.web.api.base import LabsAPIHandler
from labspawner.hub.web.api.operation import CONFIRM, SEEN, SHOWN, operation
from labspawner.hub.web.api.responses.common import Items
from labspawner.hub.web.api.responses.volumes import (
    OwnWorkspaceModel,
    VolumeModel,
    own_workspace_model,
    volume_model,
)
from labspawner.operations.consequences import Consequences
from labspawner.operations.shown import Shown
from labspawner.operations.storage.home_copies import HomeCopies
from labspawner.operations.storage.volumes import Volumes
from labspawner.operations.storage.workspaces import Workspaces


class VolumeListHandler(LabsAPIHandler):
    @operation("A lab's volumes", for_runs=True)
    def get(self, lab: str) -> Items[VolumeModel]:
        volumes = self.use(Volumes).all(self.caller, lab)
        return {"items": [volume_model(each, self.language) for each in volumes]}

    @operation("Create a data volume", body=NewVolume, status=201)
    async def post(self, lab: str) -> VolumeModel:
        created = await self.use(Volumes).create(self.caller, lab, self.json_body())
        return volume_model(created, self.language)


class VolumeHandler(LabsAPIHandler):
    @operation("A volume", for_runs=True)
    def get(self, lab: str, name: str) -> VolumeModel:
        return volume_model(self.use(Volumes).get(self.caller, lab, name), self.language)

    @operation("Grow, lock or reattach a volume", query=[SEEN], body=VolumeChanges)
    async def patch(self, lab: str, name: str) -> VolumeModel:
        found, body = self.lab(self.caller, lab), self.json_body()
        self.ask_first(self.use(Consequences).moving_a_workspace(found, name, body))
        changed = await self.use(Volumes).change(self.caller, lab, name, body)
        return volume_model(changed, self.language)

    @operation("Move a volume to the trash", query=[CONFIRM, SEEN, SHOWN], status=204)
    async def delete(self, lab: str, name: str) -> None:
        found = self.lab(self.caller, lab)
        await _delete(self, found, name)


class HomeCopyHandler(LabsAPIHandler):
    @operation("Copy the caller's home into a workspace", body=bodies.HomeCopy, status=202)
    async def post(self, lab: str) -> VolumeModel:
        self.lab(self.caller, lab)
        self.require_access_to_own_servers()
        workspace = await self.use(HomeCopies).begin(
            self.caller, lab, self.json_body(), self.runtime.in_background
        )
        return volume_model(self.use(Volumes).get(self.caller, lab, workspace.name), self.language)


class WorkspaceListHandler(LabsAPIHandler):
    @operation("The caller's workspaces")
    def get(self) -> Items[OwnWorkspaceModel]:
        snapshot = self.runtime.cache.snapshot()
        mine = self.use(Workspaces).of(self.caller)
        return {"items": [own_workspace_model(lab, each, snapshot) for lab, each in mine]}


class WorkspaceHandler(LabsAPIHandler):
    @operation(
        "Move one of the caller's workspaces to the trash", query=[CONFIRM, SEEN, SHOWN], status=204
    )
    async def delete(self, lab: str, name: str) -> None:
        found, _volume = self.use(Workspaces).find(self.caller, lab, name)
        await _delete(self, found, name)


async def _delete(handler: LabsAPIHandler, lab: Lab, name: str) -> None:
    def ask() -> None:
        handler.use(Shown).volume(lab, name, handler.shown)
        handler.ask_first(handler.use(Consequences).deleting_a_volume(handler.caller, lab, name))

    confirmation = handler.get_query_argument("confirm", None)
    await handler.use(Volumes).delete(handler.caller, lab, name, confirmation, ask)
