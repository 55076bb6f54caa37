"""Routes for a lab's jobs. A task is named after its array and its index, as in "sweep_3"."""

from labspawner.cluster.client.pacing import yielding
from labspawner.core.base.refusals import invalid
from labspawner.core.base.text import _
from labspawner.core.model.arrays import as_ranges
from labspawner.core.model.jobs import LETTERS, Job, JobState
from labspawner.core.model.labs import Lab
from labspawner.hub.web.api import bodies
from labspawner.hub.web.api.base import LabsAPIHandler
from labspawner.hub.web.api.operation import PAGING, SEEN, SHOWN, Query, operation
from labspawner.hub.web.api.responses.common import Items
from labspawner.hub.web.api.responses.jobs import (
    JobModel,
    PastRunModel,
    TasksModel,
    job_model,
    past_run_model,
)
from labspawner.operations.consequences import Consequences
from labspawner.operations.shown import Shown
from labspawner.operations.workloads.job_changes import JobChange, JobChanges
from labspawner.operations.workloads.job_submission import JobSubmission
from labspawner.operations.workloads.jobs import Jobs

_FILTERS = (
    Query("mine", "`true`, for only the caller's own."),
    Query("unfinished", "`true`, for only those that have not ended."),
    Query("number", "Only those with these numbers, separated by commas."),
    Query("title", "Only those with this title, or else this name."),
)
_STATE = Query("state", "Only those in these states, separated by commas.")
_WAITING = Query("waiting", "`true`, to leave what runs, such as some of an array's tasks.")
_RUN = Query("run", "An earlier run, as the job's runs name it.", "integer")


class _JobRoute(LabsAPIHandler):
    async def find(self, lab: str, name: str) -> tuple[Lab, Job]:
        found = self.lab(self.caller, lab)
        return found, await self.use(Jobs).find(found, name)

    async def model(self, lab: str, name: str) -> JobModel:
        return job_model(await self.use(Jobs).get(self.caller, lab, name), self.language)

    def listed(self, name: str) -> set[str]:
        """The values of a query parameter that has several."""
        return set(filter(None, self.get_query_argument(name, "").split(",")))


class JobListHandler(_JobRoute):
    @operation("A lab's jobs, the latest first", query=_FILTERS, for_runs=True)
    async def get(self, lab: str) -> Items[JobModel]:
        user = self.caller.name if self.has_flag("mine") else None
        numbers, title = self.listed("number"), self.get_query_argument("title", None)
        is_for_unfinished = self.has_flag("unfinished")

        def keeps(job: Job) -> bool:
            return (
                user in (None, job.user)
                and (not numbers or str(job.number) in numbers)
                and title in (None, job.spec.title or job.name)
                and not (is_for_unfinished and job.outcome)
            )

        jobs = await self.use(Jobs).all(self.caller, lab, keeps)
        return {"items": [job_model(each, self.language) async for each in yielding(jobs)]}

    @operation("Submit a job", body=bodies.Submission, status=202, for_runs=True)
    async def post(self, lab: str) -> JobModel:
        name = await self.use(JobSubmission).submit(
            self.caller, lab, self.json_body(), may_open_files=self.may_open_files
        )
        return await self.model(lab, name)


class JobHandler(_JobRoute):
    @operation("A job", for_runs=True)
    async def get(self, lab: str, name: str) -> JobModel:
        return await self.model(lab, name)

    @operation(
        "Extend a job's time limit, or make it spare", query=[SHOWN], body=JobChange, for_runs=True
    )
    async def patch(self, lab: str, name: str) -> JobModel:
        found, job = await self.find(lab, name)
        self.use(Shown).job(found, job.name, self.shown)
        await self.use(JobChanges).change(self.caller, job, self.json_body())
        return await self.model(lab, name)

    @operation("Cancel a job", query=[_WAITING, SEEN, SHOWN], status=202, for_runs=True)
    async def delete(self, lab: str, name: str) -> JobModel:
        found, job = await self.find(lab, name)
        self.use(Shown).job(found, job.name, self.shown)
        self.ask_first(self.use(Consequences).cancelling_a_job(found, job.name))
        only_waiting = self.has_flag("waiting")
        seen = await self.use(Jobs).cancel(self.caller, lab, name, only_waiting=only_waiting)
        return job_model(seen, self.language)


class RunAgainHandler(_JobRoute):
    @operation("Run a job again", query=[SHOWN], status=202, for_runs=True)
    async def post(self, lab: str, name: str) -> JobModel:
        found, job = await self.find(lab, name)
        # As by a second click, or with the job before it.
        is_done = self.shown not in (None, job.id) and not job.outcome
        if not (is_done and job.user == self.caller.name):
            await self.use(JobSubmission).run_again(
                self.caller, found, job, may_open_files=self.may_open_files
            )
        return await self.model(lab, name)


class RequeueHandler(_JobRoute):
    @operation("Stop a job's run, and queue it again", status=202, for_runs=True)
    async def post(self, lab: str, name: str) -> JobModel:
        _lab, job = await self.find(lab, name)
        await self.use(JobChanges).requeue(self.caller, job)
        return await self.model(lab, name)


class TaskListHandler(_JobRoute):
    @operation("An array's tasks, in order", query=[_STATE, *PAGING], for_runs=True)
    async def get(self, lab: str, name: str) -> TasksModel:
        found, job = await self.find(lab, name)
        if job.tasks is None:
            return {"items": [], "total": 0, "waiting": ""}
        states, letters = self.listed("state"), job.tasks.letters
        wanted = {LETTERS[each] for each in LETTERS if each in states or not states}
        positions = [position for position, letter in enumerate(letters) if letter in wanted]
        offset, limit = self.get_api_pagination()
        jobs, waits = self.use(Jobs), LETTERS[JobState.WAITING]
        tasks = await jobs.tasks(found, job, positions[offset : offset + limit])
        pairs = zip(job.array.indices, letters, strict=True)
        return {
            "items": [
                job_model(each, self.language) for each in await jobs.seen(self.caller, tasks)
            ],
            "total": len(positions),
            "waiting": as_ranges(index for index, letter in pairs if letter == waits),
        }


class RunListHandler(_JobRoute):
    @operation("A job's latest runs that have ended, the latest first", for_runs=True)
    async def get(self, lab: str, name: str) -> Items[PastRunModel]:
        runs = await self.use(Jobs).runs(*await self.find(lab, name))
        return {"items": [past_run_model(each, self.language) for each in runs]}


class LogHandler(_JobRoute):
    @operation("The end of a job's output", query=[_RUN], media="text/plain", for_runs=True)
    async def get(self, lab: str, name: str) -> None:
        run = self.get_query_argument("run", None)
        if run is not None and not (run.isdecimal() and len(run) < 10):
            raise invalid("address", _("It has a value that cannot be read."))
        log = await self.use(Jobs).log(self.caller, lab, name, None if run is None else int(run))
        self.answer_text(log, "text/plain")
