"""Routes for a lab's volumes, and for a person's own workspaces wherever they are."""

from tornado.iostream import StreamClosedError

from labspawner.core.base.refusals import Refusal
from labspawner.hub.web.api import models
from labspawner.hub.web.api.base import LabsAPIHandler
from labspawner.operations.storage.home_copies import HomeCopies
from labspawner.operations.storage.volumes import Volumes
from labspawner.operations.storage.workspaces import Workspaces


class VolumeListHandler(LabsAPIHandler):
    def get(self, lab: str) -> None:
        volumes = self.use(Volumes).all(self.caller, lab)
        self.answer({"items": [models.volume(each, self.language) for each in volumes]})

    async def post(self, lab: str) -> None:
        created = await self.use(Volumes).create(self.caller, lab, self.json_body())
        self.answer(models.volume(created, self.language), 201)


class VolumeHandler(LabsAPIHandler):
    def get(self, lab: str, name: str) -> None:
        self.answer(models.volume(self.use(Volumes).get(self.caller, lab, name), self.language))

    async def patch(self, lab: str, name: str) -> None:
        changed = await self.use(Volumes).change(self.caller, lab, name, self.json_body())
        self.answer(models.volume(changed, self.language))

    async def delete(self, lab: str, name: str) -> None:
        found, confirmation = (
            self.lab(self.caller, lab),
            self.get_query_argument("confirm", None),
        )
        await self.use(Volumes).delete(self.caller, found, name, confirmation)
        self.set_status(204)


class HomeCopyHandler(LabsAPIHandler):
    async def post(self, lab: str) -> None:
        self.lab(self.caller, lab)
        self.require_access_to_own_servers()
        workspace = await self.use(HomeCopies).begin(
            self.caller, lab, self.json_body(), self.runtime.in_background
        )
        self.answer(
            models.volume(self.use(Volumes).get(self.caller, lab, workspace.name), self.language),
            202,
        )


class WorkspaceListHandler(LabsAPIHandler):
    def get(self) -> None:
        snapshot, mine = self.runtime.cache.snapshot(), self.use(Workspaces).of(self.caller)
        self.answer({"items": [models.own_workspace(lab, each, snapshot) for lab, each in mine]})


class WorkspaceHandler(LabsAPIHandler):
    async def delete(self, lab: str, name: str) -> None:
        found, _volume = self.use(Workspaces).find(self.caller, lab, name)
        await self.use(Volumes).delete(
            self.caller, found, name, self.get_query_argument("confirm", None)
        )
        self.set_status(204)


class ArchiveHandler(LabsAPIHandler):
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
