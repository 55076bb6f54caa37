"""`squeue`, `sacct` and `sinfo`."""

from __future__ import annotations

import getpass
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any

from labspawner.client.lab import Lab
from labspawner.client.output import printable
from labspawner.client.slurm.flags import UsageError, read_flags, usage_of, values_of
from labspawner.client.slurm.job_request import gpu_type
from labspawner.client.slurm.notation import as_duration, local_time, moment_from
from labspawner.client.slurm.records import (
    UNDER_WAY,
    JobId,
    expanded,
    fields_of,
    find_jobs,
    has_state,
    partitions_of,
    with_earlier_runs,
)

_SQUEUE = """
    A,account= a,all r,array o,format= help j,jobs= l,long me M,clusters= n,name= h,noheader
    p,partition= start t,states= u,user=
"""
_SACCT = """
    A,accounts= X,allocations a,allusers b,brief M,clusters= delimiter= D,duplicates E,endtime=
    o,format= h,help j,jobs= name= n,noheader p,parsable P,parsable2 r,partition=
    S,starttime= s,state= u,user=
"""
_SINFO = "a,all o,format= help l,long h,noheader p,partition= s,summarize"
# For each letter of a format, its heading and its field.
_QUEUE_LETTERS = {
    "i": ("JOBID", "JobID"),
    "A": ("JOBID", "JobIDRaw"),
    "F": ("ARRAY_JOB_ID", "array job"),
    "K": ("ARRAY_TASK_ID", "array task"),
    "a": ("ACCOUNT", "Account"),
    "P": ("PARTITION", "Partition"),
    "q": ("QOS", "QOS"),
    "j": ("NAME", "JobName"),
    "u": ("USER", "User"),
    "t": ("ST", "state code"),
    "T": ("STATE", "State"),
    "M": ("TIME", "time used"),
    "l": ("TIME_LIMIT", "time limit"),
    "L": ("TIME_LEFT", "time left"),
    "V": ("SUBMIT_TIME", "Submit"),
    "S": ("START_TIME", "start by"),
    "D": ("NODES", "NNodes"),
    "C": ("CPUS", "NCPUS"),
    "m": ("MIN_MEMORY", "ReqMem"),
    "b": ("TRES_PER_NODE", "gres asked"),
    "N": ("NODELIST", "node name"),
    "R": ("NODELIST(REASON)", "node or reason"),
    "r": ("REASON", "Reason"),
    "Z": ("WORK_DIR", "WorkDir"),
}
_QUEUE_FORMATS = {
    "start": "%.18i %.9P %.8j %.8u %.2t %.19S %.6D %R",
    "long": "%.18i %.9P %.8j %.8u %.8T %.10M %.9l %.6D %R",
    "": "%.18i %.9P %.8j %.8u %.2t %.10M %.6D %R",
}
_INFO_LETTERS = {
    "P": ("PARTITION", "marked"),
    "R": ("PARTITION", "name"),
    "a": ("AVAIL", "is up"),
    "l": ("TIMELIMIT", "limit"),
    "G": ("GRES", "gres"),
    "F": ("GPUS(A/I/O/T)", "counts"),
    "t": ("STATE", "state"),
    "T": ("STATE", "state"),
}
_ACCOUNT_WIDTHS = {"JobID": -12, "JobIDRaw": -12, "ExitCode": 8, "NodeList": 15, "Reason": 22}
_ACCOUNT_WIDTHS.update(dict.fromkeys(("Submit", "Start", "End"), 19))
_NO_JOB: dict[str, Any] = {
    **dict.fromkeys(("started", "ended", "time_limit", "waiting", "problem", "exit_code", "node")),
    **dict.fromkeys(("spare", "making_room")),
    **dict.fromkeys(("number", "requeues"), 0),
    **dict.fromkeys(("name", "user"), ""),
    "state": "waiting",
    "submitted": "2000-01-01T00:00:00Z",
    "options": {},
    "reserved": dict.fromkeys(("cpu", "memory", "gpus")),
    "used": dict.fromkeys(("cpu_seconds", "memory")),
}


def squeue(words: Sequence[str]) -> int:
    pairs, rest = read_flags(words, _SQUEUE)
    flags = dict(pairs)
    if "help" in flags:
        print(usage_of("squeue [flags]", _SQUEUE))
        return 0
    ids = list(map(JobId, [*values_of(pairs, "jobs"), *rest]))
    states = values_of(pairs, "states") or (["PD"] if "start" in flags else ["PD", "CF", "R"])
    is_for_unfinished = {each.upper() for each in states} <= {"PD", "CF", "R", "PENDING", "RUNNING"}
    lab = Lab()
    jobs = chosen_jobs(lab, ids, pairs, unfinished=str(is_for_unfinished and not ids).lower())
    if len(ids) == 1 and not jobs:
        raise UsageError("Invalid job id specified")
    only = {"begun": UNDER_WAY} if is_for_unfinished else {}
    found = expanded(lab, jobs, ids, each_task="array" in flags, **only)
    shown = (job for job in found if has_state(job, states))
    # As Slurm does, it lists those that wait first.
    records = _records(lab, sorted(shown, key=lambda job: job["state"] != "waiting"), pairs)
    usual = next(form for flag, form in _QUEUE_FORMATS.items() if flag in (*flags, ""))
    form = flags.get("format") or os.environ.get("SQUEUE_FORMAT") or usual
    _print_by_letters(form, _QUEUE_LETTERS, records, has_heading="noheader" not in flags)
    return 0


def sacct(words: Sequence[str]) -> int:
    pairs, rest = read_flags(words, _SACCT)
    flags = dict(pairs)
    if "help" in flags:
        print(usage_of("sacct [flags]", _SACCT))
        return 0
    if rest:
        raise UsageError(f"Unknown argument: {rest[0]}")
    usual = "JobID,JobName,Partition,Account,AllocCPUS,State,ExitCode"
    usual = "JobID,State,ExitCode" if "brief" in flags else os.environ.get("SACCT_FORMAT", usual)
    columns = [_column(each) for each in values_of(pairs, "format") or usual.split(",")]
    ids, lab, now = list(map(JobId, values_of(pairs, "jobs"))), Lab(), datetime.now()
    since, until = (
        moment_from(flag, flags.get(flag, unless), now, is_ahead=False)
        for flag, unless in (("starttime", "2000-01-01" if ids else "today"), ("endtime", "now"))
    )
    is_for_others = ids or "allusers" in flags or "user" in flags
    jobs = [
        job
        for job in chosen_jobs(lab, ids, [*pairs, *([] if is_for_others else [("me", "")])])
        if not (job["ended"] and local_time(job["ended"]) < since)
        if "endtime" not in flags
        or flags["endtime"] == "now"
        or local_time(job["submitted"]) <= until
    ]
    # A job has no steps of its own, so asking for one finds nothing.
    whole = [each for each in ids if each.step in ("", "batch")]
    found = expanded(lab, jobs, whole) if whole or not ids else iter(())
    if "duplicates" in flags:
        found = with_earlier_runs(lab, found)
    # submitit takes CONFIGURING for an end, and would give up on a job whose pod starts slowly.
    found = ({**job, "state": "waiting"} if job["state"] == "starting" else job for job in found)
    states = values_of(pairs, "state")
    records = _records(lab, (job for job in found if has_state(job, states)), pairs)
    _print_columns(columns, records, flags)
    return 0


def sinfo(words: Sequence[str]) -> int:
    """A line for each partition and type of GPU, since the hub tells nobody of single nodes."""
    pairs, _rest = read_flags(words, _SINFO)
    flags, lab = dict(pairs), Lab()
    if "help" in flags:
        print(usage_of("sinfo [flags]", _SINFO))
        return 0
    records, wanted, cards = [], values_of(pairs, "partition"), lab.cards()
    for number, partition in enumerate(partitions_of(lab)):
        name, minutes = partition["name"], partition["minutes"]
        common = {
            "name": name,
            "marked": name if number else f"{name}*",
            "is up": "up",
            "limit": as_duration(60 * minutes, is_short=True) if minutes else "infinite",
        }
        if name in wanted or not wanted:
            lines = list(map(_of_a_model, cards)) or [
                {"gres": "(null)", "counts": "0/0/0/0", "state": "n/a"}
            ]
            records += [{**common, **each} for each in lines]
    form = flags.get("format", "%12P %.5a %.10l %.14F %.6t %G")
    _print_by_letters(form, _INFO_LETTERS, records, has_heading="noheader" not in flags, once=True)
    return 0


def chosen_jobs(
    lab: Lab, ids: Sequence[JobId], pairs: Sequence[tuple[str, str]], **filters: str
) -> list[dict[str, Any]]:
    """The jobs that pass --user, --me and --name."""
    names, users = values_of(pairs, "name"), set(values_of(pairs, "user"))
    # In the pod, $USER is the image's, and is meant as oneself.
    if "me" in dict(pairs) or users & {os.environ.get("USER"), _login()}:
        users.add(lab.this_run()["user"])
    if len(names) == 1:
        filters["title"] = names[0]
    return [
        job
        for job in find_jobs(lab, ids, **filters)
        if (not users or job["user"] in users)
        and (not names or job.get("title", job["name"]) in names)
    ]


def _login() -> str | None:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return None


def _records(
    lab: Lab, jobs: Iterable[dict[str, Any]], pairs: Sequence[tuple[str, str]]
) -> list[dict[str, str]]:
    usual, wanted = partitions_of(lab)[0]["name"], values_of(pairs, "partition")
    records = (fields_of(job, lab.name, usual) for job in jobs)
    return [each for each in records if not wanted or each["Partition"] in wanted]


def _of_a_model(card: dict[str, Any]) -> dict[str, str]:
    total, free = card["cards"], card["free_cards"]
    state = "idle" if free == total else "mix" if card["largest_free"] else "alloc"
    counts = f"{total - free}/{free}/0/{total}"
    return {"gres": f"gpu:{gpu_type(card)}:{total}", "counts": counts, "state": state}


def _print_by_letters(
    form: str,
    letters: Mapping[str, tuple[str, str]],
    records: Sequence[Mapping[str, str]],
    *,
    has_heading: bool,
    once: bool = False,
) -> None:
    """Print by a format such as "%.8u %T". With `once`, no line is repeated."""

    def line(record: Mapping[str, str] | None) -> str:
        def cell(found: re.Match[str]) -> str:
            if found[3] not in letters:
                raise UsageError(f"{found[0]} is not supported in --format here")
            heading, field = letters[found[3]]
            text = printable(heading if record is None else record[field])
            if not (width := int(found[2] or 0)):
                return text
            return text[:width].rjust(width) if found[1] else text[:width].ljust(width)

        return re.sub(r"%(\.?)([0-9]{0,3})([A-Za-z])", cell, form)

    heading, lines = line(None), list(map(line, records))
    for each in (*([heading] if has_heading else []), *(dict.fromkeys(lines) if once else lines)):
        print(each)


def _column(given: str) -> tuple[str, int]:
    """A field's name and width, from "jobname" or "JobName%30". A negative one aligns left."""
    name, _sign, width = given.partition("%")
    known = [each for each in fields_of(_NO_JOB, "", "") if " " not in each]
    found = [each for each in known if each.lower() == name.lower()]
    found = found or [each for each in known if name and each.lower().startswith(name.lower())]
    if not found or not re.fullmatch(r"(-?[0-9]{1,4})?", width):
        raise UsageError(f'Invalid field requested: "{given}". There are: {", ".join(known)}')
    return found[0], int(width or 0) or _ACCOUNT_WIDTHS.get(found[0], 10)


def _print_columns(
    columns: Sequence[tuple[str, int]],
    records: Sequence[Mapping[str, str]],
    flags: Mapping[str, str],
) -> None:
    rows = [[printable(record[name]) for name, _width in columns] for record in records]
    heading = [] if "noheader" in flags else [[name for name, _width in columns]]
    if "parsable" in flags or "parsable2" in flags:
        sign = flags.get("delimiter", "|")
        for row in heading + rows:
            print(sign.join(row) + (sign if "parsable" in flags else ""))
        return
    rule = [["-" * abs(width) for _name, width in columns] for _row in heading]
    for row in heading + rule + rows:
        cells = (_fitted(text, width) for text, (_name, width) in zip(row, columns))
        print(*cells, "")


def _fitted(text: str, width: int) -> str:
    if len(text) > abs(width):
        text = text[: abs(width) - 1] + "+"
    return text.rjust(width) if width > 0 else text.ljust(-width)
