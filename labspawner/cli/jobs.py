"""Submit, list, follow and cancel a lab's jobs, through a hub's REST API."""

import argparse
import json
import time
from typing import Any

from labspawner.cli.hub_client import add_action, connect, print_table, report
from labspawner.client.hub import HubClient, HubError
from labspawner.core.base.paths import volume_from_text

NAME = "jobs"
_FOLLOW_SECONDS = 1
_OVERLAP = 500
_TEXT_FLAGS = {
    "name": "by default a new one",
    "notebook": "a notebook file to run, in place of a command",
    "profile": "the environment",
    "cpu": None,
    "memory": None,
    "vram": "per GPU",
    "gpu_model": None,
    "partition": None,
    "workspace_of": "the notebook whose workspace is its home",
    "stop_first": "a notebook of yours to stop, once the job is in line for what that frees",
    "after": "a job that must succeed first",
    "not_before": "such as 2030-01-31T22:00Z",
    "signal": "sent before its end (default: SIGUSR1)",
}
_NUMBER_FLAGS = {"gpus": int, "minutes": float, "grace_seconds": int}

Answer = dict[str, Any]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(title="actions", metavar="ACTION", required=True)
    for work in (_list, _submit, _show, _logs, _cancel, _again):
        action = add_action(actions, work)
        action.add_argument("lab")
        if work is _submit:
            _add_submission(action)
        elif work is not _list:
            action.add_argument("job")
        if work is _logs:
            action.add_argument(
                "-f", "--follow", action="store_true", help="until it ends, then exit as it did"
            )


def _add_submission(parser: argparse.ArgumentParser) -> None:
    for key, meaning in _TEXT_FLAGS.items():
        parser.add_argument(f"--{key.replace('_', '-')}", help=meaning)
    for key, kind in _NUMBER_FLAGS.items():
        parser.add_argument(f"--{key.replace('_', '-')}", type=kind)
    parser.add_argument("--volume", action="append", default=[], metavar="NAME[:PATH][:ro]")
    parser.add_argument("--configuration", action="append", dest="configurations", metavar="NAME")
    parser.add_argument(
        "--requeue", action="store_true", help="queue it again if it loses its node"
    )
    parser.epilog = (
        "The command follows --, as in: labspawner jobs submit vision --gpus 1 -- python train.py"
    )


def run(given: argparse.Namespace) -> int:
    try:
        answer = given.work(connect(given.url), given)
    except HubError as error:
        return report(NAME, error, as_json=given.json)
    except KeyboardInterrupt:
        return 130
    if isinstance(answer, int):
        return answer
    if given.json:
        print(json.dumps(answer, indent=2))
    else:
        print_table(
            [["NAME", "USER", "STATE", "EXIT", "WHY"], *map(_row, answer.get("items", [answer]))]
        )
    return 0


def _list(hub: HubClient, given: argparse.Namespace) -> Answer:
    """The lab's jobs, the latest first."""
    return hub.call("GET", "labs", given.lab, "jobs")


def _submit(hub: HubClient, given: argparse.Namespace) -> Answer:
    """Queue a command or a notebook file."""
    body = {
        key: getattr(given, key)
        for key in (*_TEXT_FLAGS, *_NUMBER_FLAGS, "configurations", "requeue", "command")
    }
    body["volumes"] = list(map(volume_from_text, given.volume)) or None
    return hub.call(
        "POST",
        "labs",
        given.lab,
        "jobs",
        body={key: value for key, value in body.items() if value is not None},
    )


def _show(hub: HubClient, given: argparse.Namespace) -> Answer:
    """One job's state, and why it waits or failed."""
    return hub.call("GET", *_path(given))


def _cancel(hub: HubClient, given: argparse.Namespace) -> Answer:
    """Stop a job, or take it out of the waitlist."""
    return hub.call("DELETE", *_path(given))


def _again(hub: HubClient, given: argparse.Namespace) -> Answer:
    """Run a job of yours that has ended once more."""
    return hub.call("POST", *_path(given), "again")


def _logs(hub: HubClient, given: argparse.Namespace) -> int:
    """Print a job's output."""
    printed = ""
    while True:
        job = _show(hub, given)
        log = hub.text(*_path(given), "logs")
        print(_what_is_new(printed, log), end="", flush=True)
        printed = log or printed
        if not given.follow:
            return 0
        if job["ended"]:
            return int(job["exit_code"] or (0 if job["state"] == "succeeded" else 1))
        time.sleep(_FOLLOW_SECONDS)


def _what_is_new(printed: str, log: str) -> str:
    """The part of a log that was not printed yet. A long log loses its start as it grows."""
    if log.startswith(printed):
        return log[len(printed) :]
    return log.rpartition(printed[-_OVERLAP:])[2]


def _path(given: argparse.Namespace) -> tuple[str, ...]:
    return "labs", given.lab, "jobs", given.job


def _row(job: Answer) -> list[str]:
    why = job["waiting"]["reason"] if job["waiting"] else (job["problem"] or {}).get("message", "")
    code = "" if job["exit_code"] is None else str(job["exit_code"])
    return [job["name"], job["user"] or "-", job["state"], code, why]
