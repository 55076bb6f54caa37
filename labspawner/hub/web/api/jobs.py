"""Routes for a lab's jobs."""

from labspawner.cluster.client.pacing import yielding
from labspawner.hub.web.api import bodies
from labspawner.hub.web.api.base import LabsAPIHandler
from labspawner.hub.web.api.operation import SEEN, SHOWN, Query, operation
from labspawner.hub.web.api.responses.common import Items
from labspawner.hub.web.api.responses.workloads import JobModel, job_model
from labspawner.operations.consequences import Consequences
from labspawner.operations.shown import Shown
from labspawner.operations.workloads.jobs import Jobs

_MINE = Query("mine", "`true`, for only the caller's own.")


class JobListHandler(LabsAPIHandler):
    @operation("A lab's jobs, the latest first", query=[_MINE], for_runs=True)
    async def get(self, lab: str) -> Items[JobModel]:
        jobs = await self.use(Jobs).all(self.caller, lab, only_own=self.has_flag("mine"))
        return {"items": [job_model(each, self.language) async for each in yielding(jobs)]}

    @operation("Submit a job", body=bodies.Submission, status=202, for_runs=True)
    async def post(self, lab: str) -> JobModel:
        submitted = await self.use(Jobs).submit(
            self.caller, lab, self.json_body(), may_open_files=self.may_open_files
        )
        return job_model(submitted, self.language)


class JobHandler(LabsAPIHandler):
    @operation("A job", for_runs=True)
    def get(self, lab: str, name: str) -> JobModel:
        return job_model(self.use(Jobs).get(self.caller, lab, name), self.language)

    @operation("Cancel a job", query=[SEEN, SHOWN], status=202, for_runs=True)
    async def delete(self, lab: str, name: str) -> JobModel:
        found = self.lab(self.caller, lab)
        self.use(Shown).job(found, name, self.shown)
        self.ask_first(self.use(Consequences).cancelling_a_job(found, name))
        return job_model(await self.use(Jobs).cancel(self.caller, lab, name), self.language)


class RunAgainHandler(LabsAPIHandler):
    @operation("Run a job again", status=202, for_runs=True)
    async def post(self, lab: str, name: str) -> JobModel:
        jobs = self.use(Jobs)
        again = await jobs.run_again(self.caller, lab, name, may_open_files=self.may_open_files)
        return job_model(again, self.language)


class LogHandler(LabsAPIHandler):
    @operation("The end of a job's output", media="text/plain", for_runs=True)
    async def get(self, lab: str, name: str) -> None:
        self.answer_text(await self.use(Jobs).log(self.caller, lab, name), "text/plain")
