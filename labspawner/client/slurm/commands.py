"""Slurm's commands for a lab. The name by which this file is called says which it is."""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from labspawner.client.hub import HubError
from labspawner.client.lab import Lab
from labspawner.client.output import print_offers, printable
from labspawner.client.slurm.flags import UsageError, read_flags, usage_of, values_of
from labspawner.client.slurm.listings import chosen_jobs, sacct, sinfo, squeue
from labspawner.client.slurm.notation import local_time, minutes_from
from labspawner.client.slurm.records import (
    UNDER_WAY,
    JobId,
    expanded,
    fields_of,
    find_jobs,
    has_state,
    partitions_of,
)
from labspawner.client.slurm.sbatch import sbatch, srun

_SCANCEL = "help me M,clusters= n,name= Q,quiet t,state= u,user="
_SCONTROL = (
    "scontrol show job ID | show reservation | requeue ID | "
    "update JobId=ID TimeLimit=[+]TIME | update JobId=ID QOS=spare|normal"
)
_SHOWN_AS = {
    "JobID": "JobId",
    "User": "UserId",
    "State": "JobState",
    "Elapsed": "RunTime",
    "Timelimit": "TimeLimit",
    **{key: f"{key}Time" for key in ("Submit", "Start", "End")},
}
# The hub names a job's options by its own keys.
_FLAGS_BY_KEY = {
    "array": "--array",
    "cpu": "--cpus-per-task",
    "env": "--export",
    "gpus": "--gpus",
    "grace_seconds": "--signal",
    "memory": "--mem",
    "minutes": "--time",
    "not_before": "--begin",
    "partition": "--partition",
    "slurm.script": "The script",
    "spare": "--qos",
    "title": "--job-name",
}


def scancel(words: Sequence[str]) -> int:
    pairs, rest = read_flags(words, _SCANCEL)
    flags, ids = dict(pairs), list(map(JobId, rest))
    if "help" in flags:
        print(usage_of("scancel [flags] [ID ...]", _SCANCEL))
        return 0
    if not (ids or flags.keys() & {"me", "name", "state", "user"}):
        raise UsageError("No job identification provided")
    if any(each.step for each in ids):
        raise UsageError("A step cannot be cancelled by itself here. Name its job")
    lab, states = Lab(), values_of(pairs, "state")
    jobs = chosen_jobs(lab, ids, pairs if ids or "user" in flags else [*pairs, ("me", "")])
    # Those that wait go first, or they would start on what the others free.
    for job in sorted(jobs, key=lambda job: job["state"] != "waiting"):
        own = [each for each in ids if each.number == job["number"]]
        is_whole = not own or any(each.is_whole for each in own)
        if is_whole and not states and (not job["ended"] or "schedule" in job):
            lab.cancel(job["name"])
        elif not job["ended"]:
            _cancel_part_of(lab, job, own, states, is_whole=is_whole)
    unknown = {each.number for each in ids} - {job["number"] for job in jobs}
    if unknown and not flags.keys() & {"quiet", "name", "user", "me"}:
        raise UsageError(f"Kill job error on job id {min(unknown)}: Invalid job id specified")
    return 0


def _cancel_part_of(
    lab: Lab, job: dict[str, Any], ids: Sequence[JobId], states: Sequence[str], *, is_whole: bool
) -> None:
    if is_whole and has_state({"state": "waiting"}, states):
        lab.cancel(job["name"], only_waiting=True)
    parts = list(expanded(lab, [job], ids, begun=UNDER_WAY))
    # The last first, or each that is cancelled would let the next start.
    for part in reversed(parts):
        is_waiting = part["state"] == "waiting"
        if has_state(part, states) and not (part["ended"] or (is_waiting and is_whole)):
            lab.cancel(part["name"], only_waiting=is_waiting and bool(states))


def scontrol(words: Sequence[str]) -> int:
    action, *rest = [word.lower() for word in words] or [""]
    settings = dict(each.partition("=")[::2] for each in rest)
    changed = {"qos"} if settings.get("qos") in ("spare", "normal") else {"timelimit"}
    if action == "update" and settings.keys() - {"job"} == {"jobid", *changed}:
        given = settings["jobid"]
    elif (action, len(rest)) == ("requeue", 1) or (action, *rest[:-1]) == ("show", "job"):
        given = rest[-1]
    elif (action, *rest[:1]) == ("show", "hostnames"):
        print(words[2] if rest[1:] else os.environ.get("SLURM_JOB_NODELIST", ""))
        return 0
    elif action == "show" and rest in (["res"], ["reservation"], ["reservations"]):
        shown = map(_as_a_reservation, Lab().bookings()["items"])
        print("\n".join(shown) or "No reservations in the system")
        return 0
    else:
        raise UsageError(f"Only these are supported here: {_SCONTROL}")
    lab, ids = Lab(), [JobId(given)]
    jobs = find_jobs(lab, ids)
    if not (ids[0].is_whole and action != "show"):
        jobs = list(expanded(lab, jobs, ids))
    if not jobs:
        raise UsageError("Invalid job id specified")
    for job in jobs:
        if action == "show":
            fields = fields_of(job, lab.name, partitions_of(lab)[0]["name"])
            print(
                *(
                    printable(f"{_SHOWN_AS.get(key, key)}={fields[key]}")
                    for key in fields
                    if " " not in key
                ),
                sep="\n   ",
            )
        elif action == "update" and "qos" in settings:
            lab.set_spare(job["name"], settings["qos"] == "spare")
        elif action == "update":
            earlier = job["time_limit"] or 0 if settings["timelimit"].startswith("+") else 0
            lab.extend(
                job["name"], earlier + (minutes_from(settings["timelimit"].lstrip("+")) or 0)
            )
        else:
            (lab.run_again if job["ended"] else lab.requeue)(job["name"])
    return 0


def _as_a_reservation(booking: dict[str, Any]) -> str:
    start, end = (local_time(booking[key]).isoformat("T", "seconds") for key in ("start", "end"))
    state = "ACTIVE" if start <= datetime.now().isoformat() else "INACTIVE"
    return (
        f"ReservationName={booking['id']} StartTime={start} EndTime={end}\n"
        f"   TRES=gres/gpu={booking['gpus']} Accounts={booking['lab']} State={state}"
    )


COMMANDS = {each.__name__: each for each in (sbatch, srun, squeue, sacct, sinfo, scancel, scontrol)}


def run_as(program: str, words: Sequence[str]) -> int:
    offers = []
    try:
        return COMMANDS[program](words)
    except UsageError as error:
        message = str(error)
    except HubError as error:
        offers = error.offers
        key, colon, problem = str(error).partition(":")
        message = _FLAGS_BY_KEY.get(key, key) + colon + problem
        if program == "sbatch":
            message = f"Batch job submission failed: {message}"
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    print(f"{program}: error: {printable(message)}", file=sys.stderr)
    print_offers(offers)
    return 1


if __name__ == "__main__":
    # Python ignores it, and `srun` would hand that on to its command.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    sys.exit(run_as(Path(sys.argv[0]).name, sys.argv[1:]))
