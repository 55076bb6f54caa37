"""A lab's jobs as Slurm shows them: one record for each job or task, and one for those to come."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import Any

from labspawner.client.lab import Lab
from labspawner.client.slurm.flags import UsageError
from labspawner.client.slurm.notation import as_duration, as_size, local_time

STATE_CODES = {
    "PENDING": "PD",
    "CONFIGURING": "CF",
    "RUNNING": "R",
    "COMPLETED": "CD",
    "FAILED": "F",
    "CANCELLED": "CA",
    "TIMEOUT": "TO",
    "OUT_OF_MEMORY": "OOM",
    "NODE_FAIL": "NF",
    "PREEMPTED": "PR",
    "REQUEUED": "RQ",
}
_STATES = {"waiting": "PENDING", "starting": "CONFIGURING", "succeeded": "COMPLETED"}
_FAILURES = {
    "time_limit": "TIMEOUT",
    "out_of_memory": "OUT_OF_MEMORY",
    "dependency_failed": "CANCELLED",
    **dict.fromkeys(("node_lost", "node_shut_down", "pod_lost"), "NODE_FAIL"),
    **dict.fromkeys(("evicted", "preempted", "gave_way", "card_booked"), "PREEMPTED"),
}
_REASONS = {
    "starting": "None",
    "dependency": "Dependency",
    "time": "BeginTime",
    "retry": "BeginTime",
    "task_limit": "JobArrayTaskLimit",
    "queued": "Priority",
    "lab_full": "AssocGrpTRES",
    "tenant_full": "QOSGrpTRES",
    "over_limit": "QOSMaxTRESPerUser",
    "booking_ahead": "Reservation",
    "volume_busy": "ReqNodeNotAvail",
    "dependency_failed": "DependencyNeverSatisfied",
    "time_limit": "TimeLimit",
    "out_of_memory": "OutOfMemory",
    "exited": "NonZeroExitCode",
}
# A task's number is its array's, followed by this many digits of its position.
_POSITION_DIGITS = 4
_FIRST_OF_A_TASK = 10**9
UNDER_WAY = "starting,running"
_BEGUN = f"{UNDER_WAY},succeeded,failed,cancelled"


class JobId:
    """What "123", "123_4", "123_[4-6]" or a task's own number names."""

    def __init__(self, text: str) -> None:
        whole, _dot, self.step = text.partition(".")
        number, _sign, ranges = whole.partition("_")
        ranges = ranges.strip("[]").partition("%")[0]
        try:
            self.number, self.own_number = int(number), None
            bounds = [each.partition("-") for each in ranges.split(",") if ranges]
            self._ranges = [range(int(low), int(high or low) + 1) for low, _dash, high in bounds]
        except ValueError:
            raise UsageError(f"Invalid job id {text}") from None
        if self.number >= _FIRST_OF_A_TASK:
            self.number, self.own_number = self.number // 10**_POSITION_DIGITS, self.number
        self.is_whole = not (self._ranges or self.own_number)
        self.indices = [each[0] for each in self._ranges if len(each) == 1]
        self.is_of_single_tasks = 0 < len(self.indices) == len(self._ranges)

    def names(self, job: dict[str, Any]) -> bool:
        """Whether it names this job, or this task of its array."""
        if self.is_whole or "task" not in job:
            return self.is_whole and array_number(job) == self.number
        is_chosen = any(job["task"] in each for each in self._ranges)
        return array_number(job) == self.number and (is_chosen or job["number"] == self.own_number)


def array_number(job: dict[str, Any]) -> int:
    return int(job["number"] // 10**_POSITION_DIGITS if "task" in job else job["number"])


def find_jobs(lab: Lab, ids: Sequence[JobId], **filters: str) -> list[dict[str, Any]]:
    """Jobs and arrays, the earliest first."""
    numbers = {"number": ",".join(sorted({str(each.number) for each in ids}))} if ids else {}
    return sorted(lab.jobs(everyones=True, **numbers, **filters), key=lambda job: job["number"])


def expanded(
    lab: Lab,
    jobs: Sequence[dict[str, Any]],
    ids: Sequence[JobId],
    *,
    each_task: bool = False,
    begun: str = _BEGUN,
) -> Iterator[dict[str, Any]]:
    """The jobs that `ids` name, with arrays as their tasks. Those that wait are one, as a range.

    Of the others, only those in the states `begun` are fetched.
    """
    for job in jobs:
        own = [each for each in ids if each.number == job["number"]]
        if "tasks" not in job:
            if not ids or any(each.is_whole for each in own):
                yield job
            continue
        is_split = each_task or not all(each.is_whole for each in own)
        if own and all(each.is_of_single_tasks for each in own):
            indices = sorted({index for each in own for index in each.indices})
            tasks, waiting = [lab.job(f"{job['name']}_{index}") for index in indices], ""
        else:
            states = f"{begun},waiting" if is_split else begun
            tasks, waiting = lab.tasks_and_waiting(job["name"], states)
        for task in tasks:
            if not own or any(each.names(task) for each in own):
                yield {**task, "waiting": job["waiting"] if task["state"] == "waiting" else None}
        if waiting and not is_split:
            limit = "".join(job["array"].partition("%")[1:])
            unstarted = dict.fromkeys(("started", "node", "problem"))
            used = dict.fromkeys(job["used"])
            yield {**job, **unstarted, "used": used, "state": "waiting", "range": waiting + limit}


def with_earlier_runs(lab: Lab, jobs: Iterable[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """Each job, after a record for each of its latest runs that ended with it queued again."""
    for job in jobs:
        runs = lab.runs(job["name"]) if job["requeues"] and "range" not in job else []
        earlier = [each for each in runs if each["ended"] != job["ended"]][: job["requeues"]]
        for count, run in reversed(list(enumerate(earlier, 1))):
            state = "failed" if (run["problem"] or {}).get("code") in _FAILURES else "requeued"
            then = {"state": state, "requeues": job["requeues"] - count}
            yield {**job, **run, **then, "waiting": None, "making_room": None}
        yield job


def state_of(job: dict[str, Any]) -> str:
    if job["state"] == "starting" and job["making_room"]:
        return "PENDING"
    if job["state"] == "failed":
        return _FAILURES.get((job["problem"] or {}).get("code", ""), "FAILED")
    return _STATES.get(job["state"], str(job["state"]).upper())


def has_state(job: dict[str, Any], wanted: Sequence[str]) -> bool:
    state, names = state_of(job), {each.upper() for each in wanted}
    return not names or not names.isdisjoint({state, STATE_CODES[state], "ALL"})


def reason_of(job: dict[str, Any]) -> str:
    if waiting := job["waiting"]:
        # A spare job has no place in the line.
        is_next = waiting["place"] == 1 or job["spare"]
        return _REASONS.get(waiting["cause"], "Resources" if is_next else "Priority")
    if job["making_room"]:
        return "Resources"
    return _REASONS.get((job["problem"] or {}).get("code", ""), "None")


def fields_of(job: dict[str, Any], lab: str, partition: str) -> dict[str, str]:
    """A record, under the names that `sacct --format` has. Those with a space are `squeue`'s."""
    reserved, used, limit = job["reserved"], job["used"], job["time_limit"]
    started, ended = (job[key] and local_time(job[key]) for key in ("started", "ended"))
    elapsed = ((ended or datetime.now()) - started).total_seconds() if started else 0
    cpus, state = math.ceil(reserved["cpu"] or 0), state_of(job)
    index = f"[{job['range']}]" if "range" in job else job.get("task")
    promised = (job["waiting"] or {}).get("latest_start")
    if reason_of(job) == "BeginTime":
        promised = job["due"] or job.get("not_before")
    start_by = started or (promised and local_time(promised))
    gpus = f",gres/gpu={reserved['gpus']}" if reserved["gpus"] else ""
    tres = f"cpu={cpus}{gpus},mem={as_size(reserved['memory'])},node=1"
    cpu_time = "" if used["cpu_seconds"] is None else as_duration(used["cpu_seconds"])
    return {
        "JobID": str(job["number"]) if index is None else f"{array_number(job)}_{index}",
        "JobIDRaw": str(job["number"]),
        "JobName": job.get("title") or job["name"].partition("_")[0],
        "User": job["user"],
        "Account": lab,
        "Partition": job["options"].get("partition") or partition,
        "QOS": "spare" if job["spare"] else "normal",
        "State": state,
        "Reason": reason_of(job),
        "ExitCode": f"{job['exit_code'] or 0}:0",
        "Submit": local_time(job["submitted"]).isoformat(timespec="seconds"),
        "Start": started.isoformat(timespec="seconds") if started else "Unknown",
        "End": ended.isoformat(timespec="seconds") if ended else "Unknown",
        "Elapsed": as_duration(elapsed),
        "ElapsedRaw": str(int(elapsed)),
        "Timelimit": as_duration(60 * limit) if limit else "UNLIMITED",
        "NodeList": job["node"] or "None assigned",
        **dict.fromkeys(("NNodes", "NTasks"), "1"),
        **dict.fromkeys(("ReqCPUS", "NCPUS"), str(cpus)),
        "AllocCPUS": str(cpus if started else 0),
        "ReqMem": as_size(reserved["memory"]),
        "ReqTRES": tres,
        "AllocTRES": tres if started else "",
        "MaxRSS": "" if used["memory"] is None else f"{1024 * used['memory']:.0f}K",
        **dict.fromkeys(("AveCPU", "TotalCPU"), cpu_time),
        "CPUTime": as_duration(cpus * elapsed),
        "WorkDir": job.get("working_folder", ""),
        "Restarts": str(job["requeues"]),
        "array job": str(array_number(job)),
        "array task": "N/A" if index is None else str(index).strip("[]"),
        "state code": STATE_CODES[state],
        "time used": as_duration(elapsed, is_short=True),
        "time limit": as_duration(60 * limit, is_short=True) if limit else "UNLIMITED",
        "time left": as_duration(60 * limit - elapsed, is_short=True) if limit else "UNLIMITED",
        "start by": start_by.isoformat(timespec="seconds") if start_by else "N/A",
        "node name": job["node"] or "",
        "node or reason": job["node"] if state == "RUNNING" else f"({reason_of(job)})",
        "gres asked": f"gres/gpu:{reserved['gpus']}" if reserved["gpus"] else "N/A",
    }


def partitions_of(lab: Lab) -> list[dict[str, Any]]:
    """The hub's partitions, the default first. With none, there is one named after the lab."""
    return list(lab.this_run()["partitions"] or [{"name": lab.name, "minutes": None}])
