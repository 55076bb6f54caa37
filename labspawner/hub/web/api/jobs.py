"""Routes for a lab's jobs."""

from labspawner.hub.web.api import models
from labspawner.hub.web.api.base import LabsAPIHandler
from labspawner.operations.workloads.jobs import Jobs


class JobListHandler(LabsAPIHandler):
    def get(self, lab: str) -> None:
        self.answer(
            {
                "items": [
                    models.job(each, self.language) for each in self.use(Jobs).all(self.caller, lab)
                ]
            }
        )

    async def post(self, lab: str) -> None:
        submitted = await self.use(Jobs).submit(
            self.caller, lab, self.json_body(), may_open_files=self.may_open_files
        )
        self.answer(models.job(submitted, self.language), 202)


class JobHandler(LabsAPIHandler):
    def get(self, lab: str, name: str) -> None:
        self.answer(models.job(self.use(Jobs).get(self.caller, lab, name), self.language))

    async def delete(self, lab: str, name: str) -> None:
        self.answer(
            models.job(await self.use(Jobs).cancel(self.caller, lab, name), self.language), 202
        )


class RunAgainHandler(LabsAPIHandler):
    async def post(self, lab: str, name: str) -> None:
        jobs = self.use(Jobs)
        again = await jobs.run_again(self.caller, lab, name, may_open_files=self.may_open_files)
        self.answer(models.job(again, self.language), 202)


class LogHandler(LabsAPIHandler):
    async def get(self, lab: str, name: str) -> None:
        self.answer_text(await self.use(Jobs).log(self.caller, lab, name), "text/plain")
