"""A job's options as flags."""

from __future__ import annotations

import argparse
import json
from typing import Any

from labspawner.client.volumes import volume_from_text

_TEXT_FLAGS = {
    "name": "by default a new one",
    "notebook": "a notebook file to run, in place of a command",
    "profile": "the environment",
    "cpu": "cores, such as 0.5 or 4",
    "memory": "such as 8Gi",
    "vram": "per GPU, such as 10Gi",
    "gpu_model": "as the launch form names it",
    "partition": "if the hub has several",
    "workspace_of": "the notebook whose workspace is its home",
    "working_folder": "where the command runs",
    "stop_first": "a notebook of yours to stop, once the job is in line for what that frees",
    "array": "tasks, such as 0-19%%4 for 20, four at once. Each has its index in $LAB_TASK.",
    "schedule": "a cron line, such as '30 2 * * mon-fri'",
    "timezone": "the schedule's, such as Europe/Madrid (default: UTC)",
    "not_before": "such as 2030-01-31T22:00Z",
    "signal": "sent before its end (default: SIGUSR1)",
}
_NUMBER_FLAGS = {
    "gpus": (int, "how many cards"),
    "minutes": (float, "its time limit"),
    "grace_seconds": (int, "how long before its end the signal comes (default: 60)"),
}
_LIST_FLAGS = {
    "after": ("NAME", "a job that must succeed first"),
    "after_end": ("NAME", "a job that must end first, in whatever way"),
    "after_failure": ("NAME", "a job that must fail for this one to run"),
    "volumes": ("NAME[:PATH][:ro]", "a data volume to mount"),
    "configurations": ("NAME", "one of the operator's configurations"),
    "secrets": ("NAME", "a secret to give it, as a variable of that name"),
}


def add_job_flags(parser: argparse.ArgumentParser) -> None:
    for key, meaning in _TEXT_FLAGS.items():
        parser.add_argument(f"--{key.replace('_', '-')}", help=meaning)
    for key, (kind, meaning) in _NUMBER_FLAGS.items():
        parser.add_argument(f"--{key.replace('_', '-')}", type=kind, help=meaning)
    for key, (shape, meaning) in _LIST_FLAGS.items():
        flag = f"--{key.rstrip('s').replace('_', '-')}"
        parser.add_argument(
            flag,
            action="append",
            default=[] if key == "volumes" else None,
            dest=key,
            metavar=shape,
            help=meaning,
        )
    parser.add_argument(
        "--parameter",
        action="append",
        type=_parameter,
        metavar="NAME=VALUE",
        help="for a notebook file. A value that is not JSON is text.",
    )
    parser.add_argument(
        "--env", action="append", type=_variable, metavar="NAME=VALUE", help="a variable to set"
    )
    parser.add_argument(
        "--requeue", action="store_true", help="queue it again if it loses its node"
    )
    parser.add_argument(
        "--spare",
        action="store_const",
        const=True,
        help="run on what is idle, beyond the budget. It gives way to other work, and waits again.",
    )


def job_options(given: argparse.Namespace) -> dict[str, Any]:
    """The options that the flags set. The others are None."""
    keys = (*_TEXT_FLAGS, *_NUMBER_FLAGS, *_LIST_FLAGS, "requeue", "spare")
    return {
        **{key: getattr(given, key) for key in keys},
        "volumes": list(map(volume_from_text, given.volumes)) or None,
        "env": given.env and dict(given.env),
        "after": given.after[0] if given.after and len(given.after) == 1 else given.after,
        "parameters": given.parameter and dict(given.parameter),
    }


def _parameter(text: str) -> tuple[str, object]:
    name, value = _variable(text)
    try:
        return name, json.loads(
            {"True": "true", "False": "false", "None": "null"}.get(value, value)
        )
    except ValueError:
        return name, value


def _variable(text: str) -> tuple[str, str]:
    name, sign, value = text.partition("=")
    if not sign:
        raise argparse.ArgumentTypeError("write NAME=VALUE")
    return name, value
