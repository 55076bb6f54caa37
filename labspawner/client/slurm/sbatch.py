"""`sbatch`, and `srun` for a step inside a job."""

from __future__ import annotations

import os
import re
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from labspawner.client.lab import Lab
from labspawner.client.offers import SBATCH_FLAGS, flags_offered, submit_or_offer
from labspawner.client.output import exit_code_of, print_offers, printable
from labspawner.client.placing import advised
from labspawner.client.slurm.flags import UsageError, read_flags, usage_of
from labspawner.client.slurm.job_request import (
    GPU_FLAGS,
    options_from,
    refuse_more_than_one,
    with_gres_apart,
)
from labspawner.kit.file_patterns import file_from_pattern

_OF_A_STEP = """
    c,cpus-per-task= cpus-per-gpu= D,chdir= e,error= G,gpus= gpus-per-node= gpus-per-task= gres=
    h,help J,job-name= mem= mem-per-cpu= mem-per-gpu= N,nodes= n,ntasks= ntasks-per-gpu=
    ntasks-per-node= o,output= open-mode= Q,quiet t,time= export=
"""
_WITHOUT_EFFECT = "A,account= comment= hint= M,clusters= wckey="
_NOT_FOLLOWED = "mail-type= mail-user= nice= x,exclude="
_SBATCH = f"""
    {_OF_A_STEP} a,array= b,begin= d,dependency= p,partition= parsable requeue no-requeue signal=
    test-only W,wait wrap= copy-to= q,qos= reservation= {_WITHOUT_EFFECT} {_NOT_FOLLOWED}
"""
_SRUN = f"{_OF_A_STEP} cpu-bind= exact exclusive overlap K,kill-on-bad-exit u,unbuffered mpi="
_IN_VARIABLES = {
    **{
        f"SBATCH_{flag.upper().replace('-', '_')}": flag
        for flag in (
            *("cpus-per-gpu", "error", "export", "gpus", "gpus-per-node", "gpus-per-task", "gres"),
            *("job-name", "mem-per-cpu", "mem-per-gpu", "no-requeue", "open-mode", "output"),
            *("partition", "qos", "requeue", "signal", "wait"),
        )
    },
    "SBATCH_ARRAY_INX": "array",
    "SBATCH_MEM_PER_NODE": "mem",
    "SBATCH_TIMELIMIT": "time",
}
_RIVALS = (("mem", "mem-per-cpu", "mem-per-gpu"), ("requeue", "no-requeue"), GPU_FLAGS)


def sbatch(words: Sequence[str]) -> int:
    typed, rest = read_flags(words, _SBATCH, ends_at_a_word=True)
    if "help" in dict(typed):
        print(usage_of("sbatch [flags] [SCRIPT [ARGUMENT ...]]", _SBATCH))
        return 0
    name, script = _script(dict(typed).get("wrap"), rest)
    in_variables = [
        (flag, os.environ[key]) for key, flag in _IN_VARIABLES.items() if key in os.environ
    ]
    flags = _merged([("job-name", name)], directives_in(script), in_variables, typed)
    for flag in (each.rpartition(",")[2].rstrip("=") for each in _NOT_FOLLOWED.split()):
        if flag in flags:
            print(f"sbatch: warning: --{flag} has no effect here", file=sys.stderr)
    if "reservation" in flags:
        text = "--reservation is not needed here: a job uses its lab's booking by itself"
        print(f"sbatch: warning: {text}", file=sys.stderr)
    lab = Lab()
    batch = _batch(script, flags)
    body = lab.job_body([name, *rest[1:]], slurm=batch, **options_from(lab, flags))
    verdict = lab.check(body)
    if "test-only" in flags:
        more = (each for each in verdict["advice"]["warnings"] if each not in verdict["message"])
        for line in (verdict["message"], *more):
            print(f"sbatch: {printable(line)}", file=sys.stderr)
        print_offers(flags_offered(verdict, SBATCH_FLAGS))
        return 0 if verdict["fits"] or verdict["waits"] else 1
    body = advised(lab, body, verdict["advice"], "sbatch", flags.get("copy-to"))
    job = submit_or_offer(lab, body, SBATCH_FLAGS)
    if "quiet" not in flags or "parsable" in flags:
        number = job["number"]
        print(number if "parsable" in flags else f"Submitted batch job {number}", flush=True)
    return exit_code_of(lab.wait(job["name"])) if "wait" in flags else 0


def directives_in(script: str) -> list[tuple[str, str]]:
    """The flags of the #SBATCH lines, which count only until the script's first command."""
    words: list[str] = []
    for line in script.splitlines():
        if found := re.match(r"#SBATCH\s(.*)", line):
            # Unlike shlex, a shell takes "#" for a comment only at the start of a word.
            try:
                split = shlex.split(re.sub(r"""("[^"]*"|'[^']*')|\s#.*""", r"\1", found[1]))
            except ValueError as error:
                raise UsageError(f"{error} in: {line}") from None
            words += split
        elif line.strip() and not line.lstrip().startswith("#"):
            break
    flags, rest = read_flags(words, _SBATCH)
    if rest:
        raise UsageError(f"Invalid directive found in batch script: {rest[0]}")
    return flags


def _merged(*sources: Sequence[tuple[str, str]]) -> dict[str, str]:
    """A later source's flag replaces an earlier's, and those that say the same in another way."""
    merged: dict[str, str] = {}
    for source in (with_gres_apart(dict(each)) for each in sources):
        replaced = {each for group in _RIVALS if source.keys() & group for each in group}
        merged = {**{key: merged[key] for key in merged if key not in replaced}, **source}
    return merged


def _script(wrapped: str | None, rest: Sequence[str]) -> tuple[str, str]:
    """Its name and its text."""
    if wrapped is not None:
        if rest:
            raise UsageError("Script arguments not permitted with --wrap option")
        return "wrap", f"#!/bin/sh\n{wrapped}\n"
    try:
        content = Path(rest[0]).read_bytes() if rest else sys.stdin.buffer.read()
        script = content.decode("utf-8-sig")
    except OSError as error:
        raise UsageError(f"Unable to open file {rest[0]}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UsageError("The script is not text in UTF-8. Save it as that") from None
    if not script.startswith("#!"):
        raise UsageError("This is not a batch script. Its first line must be like #!/bin/bash")
    if "\r" in script:
        raise UsageError("The script has Windows line breaks. Save it with Unix ones")
    return Path(rest[0]).name if rest else "sbatch", script


def _batch(script: str, flags: dict[str, str]) -> dict[str, Any]:
    if flags.get("open-mode", "append") not in ("append", "truncate"):
        raise UsageError("--open-mode is append or truncate")
    return {
        "script": script,
        "output": flags.get("output")
        or ("slurm-%A_%a.out" if "array" in flags else "slurm-%j.out"),
        "error": flags.get("error"),
        "submit_dir": str(Path.cwd()),
        "append": flags.get("open-mode") == "append",
        "counts_tasks": any(flag.startswith("ntasks") for flag in flags),
        "signals_only_the_shell": "B" in flags.get("signal", "").upper().rpartition(":")[0],
    }


def srun(words: Sequence[str]) -> int:
    """A step has all that its job has, so this only sets up its output and becomes the command."""
    pairs, command = read_flags(words, _SRUN, ends_at_a_word=True)
    flags = dict(pairs)
    if "help" in flags:
        print(usage_of("srun [flags] COMMAND ...", _SRUN))
        return 0
    if "LAB_JOB" not in os.environ:
        raise UsageError("It runs only inside a job. Use: lab run --follow -- COMMAND")
    if not command:
        raise UsageError("No command given to execute")
    refuse_more_than_one(flags)
    if "time" in flags or flags.get("export", "ALL").upper() != "ALL":
        raise UsageError(f"--{'time' if 'time' in flags else 'export'} is not supported for a step")
    try:
        os.chdir(flags.get("chdir", "."))
        for stream, pattern in (
            (1, flags.get("output")),
            (2, flags.get("error", flags.get("output"))),
        ):
            if pattern:
                # The job's own output may be in the same file.
                mode = os.O_WRONLY | os.O_CREAT | os.O_APPEND
                os.dup2(os.open(file_from_pattern(pattern), mode, 0o666), stream)
        step = {"SLURM_STEP_ID": "0", "SLURM_STEPID": "0", "SLURM_NTASKS": "1", "SLURM_NPROCS": "1"}
        os.execvpe(command[0], command, {**os.environ, **step})
    except OSError as error:
        raise UsageError(f"{error.filename or command[0]}: {error.strerror}") from None
