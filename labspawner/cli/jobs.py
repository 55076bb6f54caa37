"""Submit, list, follow and cancel a lab's jobs, through a hub's REST API."""

import argparse
from typing import Any

from labspawner.cli.hub_client import add_action, open_lab, report
from labspawner.client.hub import HubError
from labspawner.client.job_flags import add_job_flags, job_options
from labspawner.client.lab import Lab
from labspawner.client.output import exit_code_of, print_jobs, print_json

NAME = "jobs"

Answer = dict[str, Any]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(title="actions", metavar="ACTION", required=True)
    for work in (_list, _submit, _show, _logs, _cancel, _again):
        action = add_action(actions, work)
        action.add_argument("lab")
        if work is _submit:
            add_job_flags(action)
            action.epilog = (
                "The command follows --, as in: "
                "labspawner jobs submit vision --gpus 1 -- python train.py"
            )
        elif work is not _list:
            action.add_argument("job")
        if work is _logs:
            action.add_argument(
                "-f", "--follow", action="store_true", help="until it ends, then exit as it did"
            )


def run(given: argparse.Namespace) -> int:
    try:
        answer = given.work(open_lab(given.url, given.lab), given)
    except HubError as error:
        return report(NAME, error, as_json=given.json)
    except KeyboardInterrupt:
        return 130
    if isinstance(answer, int):
        return answer
    if given.json:
        print_json(answer)
    else:
        print_jobs(answer.get("items", [answer]))
    return 0


def _list(lab: Lab, _given: argparse.Namespace) -> Answer:
    """The lab's jobs, the latest first."""
    return {"items": lab.jobs(everyones=True)}


def _submit(lab: Lab, given: argparse.Namespace) -> Answer:
    """Queue a command or a notebook file."""
    return lab.run(given.command, inherit=False, **job_options(given))


def _show(lab: Lab, given: argparse.Namespace) -> Answer:
    """One job's state, and why it waits or failed."""
    return lab.job(given.job)


def _cancel(lab: Lab, given: argparse.Namespace) -> Answer:
    """Stop a job, or take it out of the waitlist."""
    return lab.cancel(given.job)


def _again(lab: Lab, given: argparse.Namespace) -> Answer:
    """Run a job of yours that has ended once more."""
    return lab.run_again(given.job)


def _logs(lab: Lab, given: argparse.Namespace) -> int:
    """Print a job's output."""
    for piece in lab.follow(given.job) if given.follow else [lab.logs(given.job)]:
        print(piece, end="", flush=True)
    return exit_code_of(lab.wait(given.job)) if given.follow else 0
