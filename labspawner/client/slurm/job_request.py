"""Turning `sbatch`'s flags into a job's options."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from datetime import datetime
from typing import Any

from labspawner.client.lab import Lab
from labspawner.client.slurm.flags import UsageError
from labspawner.client.slurm.notation import count_from, mib_from, minutes_from, moment_from
from labspawner.client.slurm.records import JobId, find_jobs
from labspawner.kit.variables import changed_since_the_start

GPU_FLAGS = ("gres=gpu", "gpus", "gpus-per-node", "gpus-per-task")
_ONLY_ONE = ("nodes", "ntasks", "ntasks-per-node", "ntasks-per-gpu")
_CONDITIONS = {"afterok": "after", "afterany": "after_end", "afternotok": "after_failure"}
_KILL_WAIT_SECONDS = 30
_SIGNALS = {"1": "HUP", "2": "INT", "10": "USR1", "12": "USR2", "15": "TERM"}
# The shell's and the terminal's own, and those that the hub or the job's own pod sets.
_NOT_EXPORTED = re.compile(
    r"_|(OLD)?PWD|SHLVL|TERM|COLORTERM|COLUMNS|LINES|LS_COLORS|PS[0-4]|MPLBACKEND|CUDA_VISIBLE_DEVICES"
    r"|(SLURMD?|SBATCH|JUPYTER(HUB)?|JPY|LAB|NVIDIA|NB|CUDA_DEVICE_(MEMORY|SM)|CUDA_MPS)_.*"
    r"|LD_(PRELOAD|AUDIT)|.*\W.*"
)


def refuse_more_than_one(flags: dict[str, str]) -> None:
    for flag in _ONLY_ONE:
        # "--nodes=1-4" is content with one.
        if flag in flags and count_from(flag, flags[flag].partition("-")[0]) != 1:
            text = f"--{flag}={flags[flag]} is not supported here: a job is one task on one node"
            raise UsageError(f"{text}. For more cores, use --cpus-per-task")


def options_from(lab: Lab, flags: dict[str, str]) -> dict[str, Any]:
    """All but what to run."""
    refuse_more_than_one(flags)
    partition = flags.get("partition")
    if partition == lab.name and not lab.this_run()["partitions"]:
        partition = None
    begin = flags.get("begin") and moment_from(
        "begin", flags["begin"], datetime.now(), is_ahead=True
    )
    return {
        "title": flags["job-name"],
        "partition": partition,
        "array": flags.get("array"),
        "minutes": minutes_from(flags.get("time", "0")),
        "not_before": begin.astimezone().isoformat() if begin else None,
        "requeue": "requeue" in flags,
        "spare": flags.get("qos", "").lower() == "spare" or None,
        "working_folder": flags.get("chdir"),
        "env": _exported(flags.get("export", "ALL")) or None,
        **_amounts(lab, flags),
        **_signal(flags.get("signal")),
        **_dependencies(lab, flags.get("dependency", ""), flags["job-name"]),
    }


def _amounts(lab: Lab, flags: dict[str, str]) -> dict[str, Any]:
    def given(flag: str, read: Callable[[str, str], int]) -> int | None:
        return read(flag, flags[flag]) if flag in flags else None

    cards = _cards(lab, flags)
    gpus, per_gpu = cards["gpus"], given("cpus-per-gpu", count_from)
    if gpus > 1 and "ntasks-per-gpu" in flags:
        raise UsageError("--ntasks-per-gpu is not supported here: a job is one task")
    cpus = given("cpus-per-task", count_from) or (per_gpu or 0) * gpus or 1
    memory = given("mem", mib_from) or (given("mem-per-cpu", mib_from) or 0) * cpus
    memory = memory or (given("mem-per-gpu", mib_from) or 0) * gpus
    return {"cpu": cpus, "memory": f"{memory}Mi" if memory else None, **cards}


def with_gres_apart(flags: dict[str, str]) -> dict[str, str]:
    """Flags with each resource of --gres as one of its own, such as "gres=gpu"."""
    apart = {flag: value for flag, value in flags.items() if flag != "gres"}
    for resource in filter(None, flags.get("gres", "").split(",")):
        name, _colon, amount = re.sub("^gres[/:]", "", resource).partition(":")
        if name not in ("gpu", "gpumem", "none"):
            raise UsageError(f"--gres={resource} is not supported here. There are gpu and gpumem")
        apart.update({"gres=gpu": "0"} if name == "none" else {f"gres={name}": amount or "1"})
    return apart


def _cards(lab: Lab, flags: dict[str, str]) -> dict[str, Any]:
    """As in Slurm, a job that asks for no GPU gets none, whatever the lab's defaults are."""
    asked = [flags[each] for each in GPU_FLAGS if each in flags]
    vram = f"{mib_from('gres', flags['gres=gpumem'])}Mi" if "gres=gpumem" in flags else None
    if len(set(asked)) > 1:
        raise UsageError(f"--gres and --gpus disagree: {' and '.join(asked)}")
    kind, _colon, count = (asked[0] if asked else "0").rpartition(":")
    if not kind and not count.isdigit():
        kind, count = count, "1"
    return {
        "gpus": count_from("gpus", count),
        "vram": vram,
        "gpu_model": (kind and _model(lab, kind)) or None,
    }


def gpu_type(card: dict[str, Any]) -> str:
    """A card model as `--gres=gpu:TYPE:1` names it."""
    return "_".join(re.findall("[a-z0-9]+", card["short_name"].lower()))


def _model(lab: Lab, kind: str) -> str:
    cards, wanted = lab.cards(), gpu_type({"short_name": kind})
    exact = [each for each in cards if gpu_type(each).replace("_", "") == wanted.replace("_", "")]
    partly = [
        each for each in cards if f"_{wanted}_" in f"_{gpu_type({'short_name': each['model']})}_"
    ]
    if len(found := exact or partly) != 1:
        choices = ", ".join(map(gpu_type, found or cards)) or "none"
        raise UsageError(f"{kind} does not name one type of GPU. There are: {choices}")
    return str(found[0]["model"])


def _signal(text: str | None) -> dict[str, Any]:
    if text is None:
        return {"signal": "SIGTERM", "grace_seconds": _KILL_WAIT_SECONDS}
    found = re.fullmatch(r"(?:[RB]{1,2}:)?(?:SIG)?(\w+)(?:@([0-9]+))?", text.upper())
    name = found and _SIGNALS.get(found[1], found[1])
    if found is None or name not in _SIGNALS.values():
        raise UsageError(f"--signal={text} is not supported here. Write B:USR1@60")
    return {"signal": f"SIG{name}", "grace_seconds": int(found[2] or 60)}


def _dependencies(lab: Lab, text: str, title: str) -> dict[str, list[str]]:
    parents: dict[str, list[str]] = {}
    for part in filter(None, text.split(",")):
        kind, *numbers = ("afterany", part) if part.isdigit() else part.split(":")
        if kind == "singleton":
            same = find_jobs(lab, [], mine="true", unfinished="true", title=title)
            parents.setdefault("after_end", []).extend(each["name"] for each in same)
            continue
        ids = [JobId(each) for each in numbers if each.isdigit()]
        is_plain = ids and len(ids) == len(numbers) and all(each.is_whole for each in ids)
        if kind not in _CONDITIONS or not is_plain:
            raise UsageError(
                f"--dependency={part} is not supported here. There are afterok, afterany and "
                "afternotok, each with whole jobs, and singleton"
            )
        names = {job["number"]: job["name"] for job in find_jobs(lab, ids)}
        for each in ids:
            if each.number not in names:
                raise UsageError(f"Job dependency problem: there is no job {each.number}")
            parents.setdefault(_CONDITIONS[kind], []).append(names[each.number])
    return parents


def _exported(text: str) -> dict[str, str]:
    """The job has what this notebook started with in any case, so only changes are sent."""
    exported = {}
    for name, sign, value in (each.partition("=") for each in text.split(",")):
        if name.upper() == "ALL":
            changed = changed_since_the_start()
            exported.update(
                {one: changed[one] for one in changed if not _NOT_EXPORTED.fullmatch(one)}
            )
        elif sign:
            exported[name] = value
        elif name in changed_since_the_start():
            exported[name] = os.environ[name]
    return exported
