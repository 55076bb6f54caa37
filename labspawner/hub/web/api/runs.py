"""Routes by which a notebook or job asks about itself."""

from datetime import timedelta
from typing import Annotated

from pydantic import Field

from labspawner.core.base.fields import Fields, read
from labspawner.core.base.refusals import Code, Kind, refuse
from labspawner.core.base.text import _
from labspawner.core.model.holdings import DEFAULT_NOTEBOOK, Workload
from labspawner.core.model.options import once_volumes_exist
from labspawner.hub.web.api.base import LabsAPIHandler
from labspawner.hub.web.api.operation import Query, operation
from labspawner.hub.web.api.responses.common import time_or_none
from labspawner.hub.web.api.responses.notices import notices_model
from labspawner.hub.web.api.responses.runs import (
    LimitModel,
    PanelModel,
    RunModel,
    StatusModel,
    gauge_model,
    job_line_model,
    status_line,
    words_in,
)
from labspawner.hub.web.gauges import Beyond, gauge, reserved_in_short, shown_resources, used_of
from labspawner.hub.web.runs import Run, tokens_of
from labspawner.operations.activity.causes import present_run
from labspawner.operations.activity.inbox import Inbox
from labspawner.operations.workloads.amounts import workload_amounts
from labspawner.operations.workloads.job_meter import JobMeter
from labspawner.operations.workloads.jobs import Jobs
from labspawner.operations.workloads.outlook import Outlook, Outlooks

_AMOUNTS = ("cpu", "memory", "gpus", "vram", "gpu_model", "gpu_vendor")
_NOT_INHERITED = (*_AMOUNTS, "lab", "partition", "workspace")
# A hidden tab's timers run once a minute.
_SOON = timedelta(minutes=2)
_MINUTE = timedelta(minutes=1)
_MOST_JOBS = 20
_PANEL = Query("panel", "`true`, for the side panel too.")


class _RunRoute(LabsAPIHandler):
    @property
    def own_run(self) -> Run:
        if self.run is None:
            raise refuse(Code.NOT_ALLOWED, _("This is only for a notebook's or job's own token."))
        return self.run


class RunHandler(_RunRoute):
    @operation("The notebook or job whose token this is", for_runs=True)
    async def get(self) -> RunModel:
        run = self.own_run
        # A profile can have an option named "cpu", which is then part of the environment.
        request = await self.servers.read_request(run.id.user, "", run.options)
        given = {key: value for key, value in run.options.items() if value is not None}
        own = {key: given[key] for key in given if key in request.choices}
        inherited = {key: given[key] for key in given if key not in _NOT_INHERITED} | own
        # With the lab's default ones, which a job that adds another would otherwise lose.
        if volumes := request.options.to_json().get("volumes"):
            inherited["volumes"] = volumes
        if run.workspace_of:
            inherited["workspace_of"] = run.workspace_of
        return {
            "lab": run.lab.name,
            "user": run.id.user,
            "kind": "job" if run.id.kind is Kind.JOB else "notebook",
            "name": run.id.name or DEFAULT_NOTEBOOK,
            "job_options": once_volumes_exist(inherited),
            "profile_keys": sorted(own.keys() - self.runtime.cache.policy.site_options.keys()),
            "amounts": {key: given[key] for key in _AMOUNTS if key in given and key not in own},
            "partitions": [
                {
                    "name": each.name,
                    "minutes": each.time_limit / _MINUTE if each.time_limit else None,
                }
                for each in self.runtime.cache.policy.partitions.values()
            ],
        }


class Report(Fields):
    """What a job has used so far: `peak_memory` in bytes, and once it is over, `cpu_seconds`."""

    peak_memory: Annotated[int, Field(ge=0, le=2**50)]
    cpu_seconds: Annotated[float, Field(ge=0, le=2**40, allow_inf_nan=False)] | None = None


class ReportHandler(_RunRoute):
    @property
    def is_a_poll(self) -> bool:
        return True

    @operation("A job's report of its use, and its time limit", body=Report, for_runs=True)
    def post(self) -> LimitModel:
        run, report = self.own_run, read(Report, self.json_body())
        job = self.runtime.cache.workloads.jobs.get((run.lab.name, run.id.name))
        if job is None or run.id.kind is not Kind.JOB:
            return {"minutes": 0}
        self.use(JobMeter).hear(job, report.peak_memory, report.cpu_seconds)
        return {"minutes": job.spec.minutes or 0}


class StatusHandler(_RunRoute):
    @property
    def is_a_poll(self) -> bool:
        return True

    @operation("What JupyterLab shows of its lab", query=[_PANEL], for_runs=True)
    async def get(self) -> StatusModel:
        run, runtime, say = self.own_run, self.runtime, self.language.say
        shown = await self.use(Inbox).read(self.caller, merged=True)
        snapshot, now = runtime.cache.snapshot(), runtime.events.clock()
        lab = snapshot.labs.get(run.lab.name) or run.lab
        work = present_run(runtime.cache, run.id.user, lab.name, run.id.name, run.id.kind)
        notices = [stack[0] for each in shown.notices for stack in each.stacks]
        outlook = self.use(Outlooks).of(lab, self.caller, work, notices) if work else Outlook()
        left = outlook.stops_at - now if outlook.stops_at else timedelta.max
        is_notebook = run.id.kind is Kind.NOTEBOOK
        notebook = self.servers.find(run.id.user, run.id.name) if is_notebook else None
        base_url = self.hub.base_url
        listed = notices_model(shown, self.caller, snapshot.labs, base_url, self.language)
        model: StatusModel = {
            "lab": lab.name,
            "line": " · ".join(map(say, status_line(lab, snapshot.used(lab), outlook, now))),
            "is_urgent": bool(outlook.askers) or left <= snapshot.policy.warning,
            "stops_at": time_or_none(outlook.stops_at),
            "stops_soon": left <= _SOON,
            "problem": say(notebook.problem.text) if notebook and notebook.problem else None,
            "notices": listed["items"],
            "lab_url": f"{base_url}labs/{lab.name}",
            "ticket": tokens_of(self).ticket(run.id, now.date()),
            "words": words_in(self.language),
        }
        if self.has_flag("panel"):
            model["panel"] = await self._panel(run, work)
        return model

    async def _panel(self, run: Run, work: Workload | None) -> PanelModel:
        lab, language = self.lab(self.caller, run.lab.name), self.language
        snapshot = self.runtime.cache.snapshot()
        held = snapshot.used(lab)
        shown = shown_resources(held, snapshot.has_gpus)
        beyond = Beyond.of(snapshot, lab)
        gauges = [beyond.added_to(gauge(each, held[each], lab.budget[each])) for each in shown]
        reserved = reserved_in_short(workload_amounts(snapshot.ledger.fleet, work)) if work else []
        used = used_of(work.demand, self.runtime.usage.of(work)) if work else None
        jobs = await self.use(Jobs).all(
            self.caller, lab.name, lambda job: job.user == run.id.user, _MOST_JOBS
        )
        return {
            "gauges": [gauge_model(each, language) for each in gauges],
            "reserved": " · ".join(map(language.say, reserved)),
            "used": language.say(used) if used else None,
            "jobs": [job_line_model(each, language) for each in jobs],
        }
