"""Routes for a lab's volumes, and for a person's own workspaces wherever they are."""

from tornado.iostream import StreamClosedError

from labspawner.core.admission.storage import NewVolume, VolumeChanges
from labspawner.core.base.refusals import Refusal
from labspawner.hub.web.api import bodies
from labspawner.hub.web.api.base import LabsAPIHandler
from labspawner.hub.web.api.operation import CONFIRM, SEEN, operation
from labspawner.hub.web.api.responses.common import Items
from labspawner.hub.web.api.responses.volumes import (
    OwnWorkspaceModel,
    VolumeModel,
    own_workspace_model,
    volume_model,
)
from labspawner.operations.consequences import Consequences
from labspawner.operations.storage.home_copies import HomeCopies
from labspawner.operations.storage.volumes import Volumes
from labspawner.operations.storage.workspaces import Workspaces


class VolumeListHandler(LabsAPIHandler):
    @operation("A lab's volumes")
    def get(self, lab: str) -> Items[VolumeModel]:
        volumes = self.use(Volumes).all(self.caller, lab)
        return {"items": [volume_model(each, self.language) for each in volumes]}

    @operation("Create a data volume", body=NewVolume, status=201)
    async def post(self, lab: str) -> VolumeModel:
        created = await self.use(Volumes).create(self.caller, lab, self.json_body())
        return volume_model(created, self.language)


class VolumeHandler(LabsAPIHandler):
    @operation("A volume")
    def get(self, lab: str, name: str) -> VolumeModel:
        return volume_model(self.use(Volumes).get(self.caller, lab, name), self.language)

    @operation("Grow, lock or reattach a volume", body=VolumeChanges)
    async def patch(self, lab: str, name: str) -> VolumeModel:
        changed = await self.use(Volumes).change(self.caller, lab, name, self.json_body())
        return volume_model(changed, self.language)

    @operation("Delete a volume", query=[CONFIRM, SEEN], status=204)
    async def delete(self, lab: str, name: str) -> None:
        found = self.lab(self.caller, lab)
        self.ask_first(self.use(Consequences).deleting_a_volume(self.caller, lab, name))
        confirmation = self.get_query_argument("confirm", None)
        await self.use(Volumes).delete(self.caller, found, name, confirmation)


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
    @operation("Delete one of the caller's workspaces", query=[CONFIRM], status=204)
    async def delete(self, lab: str, name: str) -> None:
        found, _volume = self.use(Workspaces).find(self.caller, lab, name)
        confirmation = self.get_query_argument("confirm", None)
        await self.use(Volumes).delete(self.caller, found, name, confirmation)


class ArchiveHandler(LabsAPIHandler):
    @operation("A workspace's files", media="application/gzip")
    async def get(self, lab_name: str, name: str) -> None:
        workspaces = self.use(Workspaces)
        lab, volume = workspaces.find(self.caller, lab_name, name)
        self.require_access_to_own_servers()
        has_begun = False
        try:
            async with workspaces.download(self.caller, lab, volume) as chunks:
                self.set_header("Content-Type", "application/gzip")
                # A claim's name is only letters, digits, dots and hyphens.
                self.set_header(
                    "Content-Disposition", f'attachment; filename="{volume.name}.tar.gz"'
                )
                async for chunk in chunks:
                    has_begun = True
                    self.write(chunk)
                    await self.flush()
        except StreamClosedError:
            return
        except Refusal:
            if not has_begun:
                raise
            # Ending the answer properly would pass a part off as the whole.
            self.request.connection.close()
