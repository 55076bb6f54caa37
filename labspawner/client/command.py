"""The `lab` command. Saved as labclient.py, it is a Python module: see `Lab`."""

from __future__ import annotations

import argparse
import getpass
import signal
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from labspawner.client.bookings import (
    add_booking_flags,
    add_window_flags,
    book_cards,
    drop_booking,
    export_bookings,
    list_bookings,
    list_free_cards,
)
from labspawner.client.hub import HubError
from labspawner.client.job_flags import add_job_flags, job_options
from labspawner.client.lab import Lab
from labspawner.client.offers import (
    LAB_FLAGS,
    flags_offered,
    lab_command,
    offers_to,
    submit_or_offer,
)
from labspawner.client.output import (
    exit_code_of,
    print_error,
    print_facts,
    print_jobs,
    print_json,
    print_offers,
    print_table,
    printable,
    to_the_second,
    used_of_budget,
    why_of,
)
from labspawner.client.placing import advised
from labspawner.client.slurm.flags import UsageError

__all__ = ["HubError", "Lab"]

_REFUSED = 1
_WRONG_USAGE = 2
_TRY_LATER = 75
_INTERRUPTED = 130
_SCRIPTS_HEAD = 8192
_HELP = """\
examples:
  lab run --name train --gpus 1 -- python train.py
  lab logs train --follow
  lab run --name sweep --array 0-19%4 --after train -- python sweep.py
  lab secrets set HF_TOKEN && lab run --secret HF_TOKEN -- python fetch.py
  lab run --spare --gpus 1 -- python scan.py
  lab book --gpus 2 --gpu-model A100 --start 2030-01-31T09:00 --hours 8

In a lab's notebooks and jobs it is signed in. Elsewhere, set LAB_URL to the hub's
address and LAB_TOKEN to a token from the hub's Token page.

exit codes:
  0 done, 1 refused, 2 wrong usage, 75 not now: try again later.
  `wait`, `--wait` and `--follow` exit as the job did.
"""


def main(arguments: Sequence[str] | None = None) -> int:
    parser = _parser()
    given = parser.parse_args(arguments)
    if given.work is None:
        parser.print_help()
        return _WRONG_USAGE
    try:
        return int(given.work(Lab(given.lab), given) or 0)
    except HubError as error:
        print_error("lab", error, as_json=given.json)
        return _TRY_LATER if error.is_temporary else _REFUSED
    except UsageError as error:
        print_error("lab", HubError({"message": str(error)}), as_json=given.json)
        return _WRONG_USAGE
    except TimeoutError as error:
        print_error("lab", HubError({"message": str(error)}), as_json=given.json)
        return _TRY_LATER
    except KeyboardInterrupt:
        return _INTERRUPTED


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="lab",
        description="See your lab's budget, run jobs in it, and book cards for it.",
        epilog=_HELP,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.set_defaults(work=None, lab=None, json=False)
    _add_common_flags(parser)
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")

    _add_command(commands, "status", _status)
    run = _add_command(commands, "run", _run, usage="lab run [flags] -- COMMAND ...")
    add_job_flags(run)
    run.add_argument("--fresh", action="store_true", help="take nothing from this notebook or job")
    run.add_argument("--copy-to", metavar="VOLUME", help="run in a copy of this folder there")
    run.add_argument("--wait", action="store_true", help="until it ends, then exit as it did")
    run.add_argument("-f", "--follow", action="store_true", help="the same, printing its output")
    run.add_argument("command", nargs=argparse.REMAINDER, help="the program and its arguments")
    jobs = _add_command(commands, "jobs", _jobs)
    jobs.add_argument("--all", action="store_true", help="everyone's in the lab")
    works = {"show": _show, "logs": _logs, "wait": _wait, "cancel": _cancel, "again": _again}
    works.update(tasks=_tasks, runs=_runs, extend=_extend, spare=_spare)
    for name, work in works.items():
        command = _add_command(commands, name, work)
        command.add_argument(
            "job", metavar="NAME", help="a job's name or number, or a task: sweep_3"
        )
        if work is _logs:
            command.add_argument(
                "-f", "--follow", action="store_true", help="until it ends, then exit as it did"
            )
            command.add_argument("--run", type=int, help="an earlier one, by its ID in `lab runs`")
        if work is _tasks:
            command.add_argument("--state", help="such as failed")
        if work is _extend:
            command.add_argument("minutes", type=float, metavar="MINUTES", help="from its start")
        if work is _spare:
            command.add_argument("--off", action="store_true", help="make it an ordinary job again")
        if work is _wait:
            command.add_argument("--timeout", type=float, metavar="SECONDS", help="then exit 75")

    secrets = _add_command(commands, "secrets", _secrets)
    actions = secrets.add_subparsers(title="actions", metavar="ACTION")
    _add_command(actions, "list", _secrets)
    for name, change in (("set", _set_secret), ("delete", _delete_secret)):
        action = _add_command(actions, name, change)
        action.add_argument("name", metavar="NAME", help="such as HF_TOKEN")
        action.add_argument("--shared", action="store_true", help="the lab's, and not your own")

    add_booking_flags(_add_command(commands, "book", book_cards))
    bookings = _add_command(commands, "bookings", list_bookings)
    actions = bookings.add_subparsers(title="actions", metavar="ACTION")
    add_window_flags(_add_command(actions, "free", list_free_cards))
    _add_command(actions, "calendar", export_bookings)
    cancel = _add_command(actions, "cancel", drop_booking)
    cancel.add_argument("id", metavar="ID", help="as `lab bookings` lists it")
    return parser


def _add_command(
    commands: Any, name: str, work: Callable[..., int | None], usage: str | None = None
) -> argparse.ArgumentParser:
    """Add a subcommand, described by the function that does it."""
    summary = (work.__doc__ or "").partition("\n")[0]
    parser: argparse.ArgumentParser = commands.add_parser(
        name, help=summary, description=work.__doc__, usage=usage, allow_abbrev=False
    )
    parser.set_defaults(work=work)
    _add_common_flags(parser)
    return parser


def _add_common_flags(parser: argparse.ArgumentParser) -> None:
    # With no default of their own, they count both before and after the subcommand.
    unset = argparse.SUPPRESS
    parser.add_argument("--lab", default=unset, help="outside a lab: which of yours ($LAB_NAME)")
    parser.add_argument("--json", default=unset, action="store_true", help="print JSON")


def _status(lab: Lab, given: argparse.Namespace) -> None:
    """The lab's budget, and what is used of it."""
    found = lab.status()
    if given.json:
        print_json(found)
        return
    state = "suspended" if found["suspended"] else found["state"]
    print(printable(f"Lab {found['name']} is {state}. Your role: {found['role'] or 'none'}."))
    labels = {"cpu": "CPUs", "memory": "Memory, GiB", "vram": "VRAM, GiB", "disk": "Disk, GiB"}
    beyond = [each for each in ("spare", "booked") if any(found[each].values())]
    rows = [[label, *used_of_budget(found, key, *beyond)] for key, label in labels.items()]
    print_table([["", "USED", "BUDGET", *map(str.upper, beyond)], *rows])
    if beyond:
        print(f"{' and '.join(beyond).capitalize()} work is beyond the budget.")


def _run(lab: Lab, given: argparse.Namespace) -> int:
    """Submit a job, and print its name.

    It gets this notebook's environment, workspace, volumes, variables, secrets and working folder.
    Its CPU, memory and GPUs are the lab's defaults, unless you give them.
    """
    command = given.command[1:] if given.command[:1] == ["--"] else given.command
    if given.schedule and (given.wait or given.follow):
        raise HubError({"message": "A schedule has no end to wait for."})
    body = lab.job_body(command or None, inherit=not given.fresh, **job_options(given))
    verdict = {}
    if command or given.notebook:
        if script := _batch_script_in(command):
            text = f"The #SBATCH lines of {script} have no effect here. Use: sbatch {script}"
            print(f"lab: {printable(text)}", file=sys.stderr)
        verdict = lab.check(body)
        body = advised(lab, body, verdict["advice"], "lab", given.copy_to)
    job = submit_or_offer(lab, body, LAB_FLAGS)
    given.job, given.timeout, given.run = job["name"], None, None
    if not given.json:
        print(job["name"], file=sys.stderr if given.follow else sys.stdout, flush=True)
        _print_its_prospects(job, verdict, given)
    elif not (given.wait or given.follow):
        print_json(job)
    if given.follow:
        return _logs(lab, given)
    return _wait(lab, given) if given.wait else 0


def _print_its_prospects(
    job: dict[str, Any], verdict: dict[str, Any], given: argparse.Namespace
) -> None:
    """Why a new job has not started, and what would start it sooner."""
    waits = job["waiting"] and job["waiting"]["cause"] != "starting"
    if waits or job["making_room"]:
        print(printable(why_of(job)), file=sys.stderr)
    if job["must_end"]:
        print(f"It must end by {to_the_second(job['must_end'])}.", file=sys.stderr)
    if waits:
        # A time limit can only grow once the job is submitted.
        cancel = lab_command(given, "cancel", job["name"])
        shorter = flags_offered(verdict, {"shorter": LAB_FLAGS["shorter"]})
        anew = [(label, f"{cancel}, then {how}") for label, how in shorter]
        print_offers([*offers_to(job, given), *anew])


def _batch_script_in(command: Sequence[str]) -> str | None:
    for word in command[:2]:
        with suppress(OSError, ValueError):
            if Path(word).is_file():
                with Path(word).open("rb") as file:
                    if b"\n#SBATCH " in file.read(_SCRIPTS_HEAD):
                        return word
    return None


def _jobs(lab: Lab, given: argparse.Namespace) -> None:
    """List your jobs, the latest first."""
    jobs = lab.jobs(everyones=given.all)
    if given.json:
        print_json({"items": jobs})
    else:
        print_jobs(jobs)
        print_offers([offer for job in jobs for offer in offers_to(job, given)][:1])


def _show(lab: Lab, given: argparse.Namespace) -> None:
    """One job's state, why it waits or failed, and what it has used."""
    job = lab.job(given.job)
    _print_job(job, given)
    if not given.json:
        print()
        print_facts(job)
        print_offers(offers_to(job, given))


def _tasks(lab: Lab, given: argparse.Namespace) -> None:
    """List an array's tasks."""
    tasks = lab.tasks(given.job, given.state)
    if given.json:
        print_json({"items": tasks})
    else:
        print_jobs(tasks)


def _runs(lab: Lab, given: argparse.Namespace) -> None:
    """List a job's runs that have ended, as of a schedule."""
    runs = lab.runs(given.job)
    if given.json:
        print_json({"items": runs})
        return
    rows = [
        [str(run["run"]), to_the_second(run["ended"]), run["state"], why_of(run)] for run in runs
    ]
    print_table([["ID", "ENDED", "STATE", "WHY"], *rows])


def _extend(lab: Lab, given: argparse.Namespace) -> None:
    """Give a job a longer time limit."""
    _print_job(lab.extend(given.job, given.minutes), given)


def _spare(lab: Lab, given: argparse.Namespace) -> None:
    """Let a job that waits run on what is idle, beyond the budget.

    Whenever other work needs its room, it gets its signal and waits again.
    """
    _print_job(lab.set_spare(given.job, not given.off), given)


def _logs(lab: Lab, given: argparse.Namespace) -> int:
    """Print a job's output."""
    pieces = lab.follow(given.job) if given.follow else [lab.logs(given.job, given.run)]
    if given.json:
        print_json({"name": given.job, "log": "".join(pieces)})
    else:
        for piece in pieces:
            print(piece, end="", flush=True)
    return _exit_as(lab.wait(given.job)) if given.follow else 0


def _wait(lab: Lab, given: argparse.Namespace) -> int:
    """Wait until a job has ended, and exit as it did."""
    job = lab.wait(given.job, given.timeout)
    if given.json:
        print_json(job)
    return _exit_as(job)


def _cancel(lab: Lab, given: argparse.Namespace) -> None:
    """Stop a job, or take it out of the waitlist."""
    _print_job(lab.cancel(given.job), given)


def _again(lab: Lab, given: argparse.Namespace) -> None:
    """Run an ended job once more, or an array's failed tasks, and the jobs that they held back."""
    _print_job(lab.run_again(given.job), given)


def _secrets(lab: Lab, given: argparse.Namespace) -> None:
    """List, set or delete secrets. Their values cannot be read back."""
    secrets = lab.secrets()
    if given.json:
        print_json({"items": secrets})
        return
    rows = [[one["name"], "shared" if one["shared"] else "yours", one["time"]] for one in secrets]
    print_table([["NAME", "WHOSE", "SET"], *rows])


def _set_secret(lab: Lab, given: argparse.Namespace) -> None:
    """Set a secret. It asks for the value, or reads it from standard input."""
    # Never an argument, which would stay in the shell's history.
    if sys.stdin.isatty():
        value = getpass.getpass(f"Value of {printable(given.name)}: ")
    else:
        # Bytes that are no text are left for the hub to refuse in words.
        value = sys.stdin.buffer.read().decode("utf-8-sig", "surrogateescape").rstrip("\r\n")
    secret = lab.set_secret(given.name, value, shared=given.shared)
    if given.json:
        print_json(secret)
    else:
        print(f"{given.name} is set. A job gets it with: lab run --secret {given.name}")


def _delete_secret(lab: Lab, given: argparse.Namespace) -> None:
    """Delete a secret. This takes a token of your own, and not a notebook's."""
    lab.delete_secret(given.name, shared=given.shared)
    if given.json:
        print_json({})


def _print_job(job: dict[str, Any], given: argparse.Namespace) -> None:
    if given.json:
        print_json(job)
    else:
        print_jobs([job])


def _exit_as(job: dict[str, Any]) -> int:
    if job["state"] != "succeeded":
        ending = "was cancelled" if job["state"] == "cancelled" else "failed"
        print(printable(f"lab: The job {job['name']} {ending}. {why_of(job)}"), file=sys.stderr)
    return exit_code_of(job)


if __name__ == "__main__":
    # As other commands do, it ends quietly when `head` has read enough.
    if hasattr(signal, "SIGPIPE"):
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    sys.exit(main())
