"""What the hub offers in place of a refusal or a wait, as the flag or command that takes it up."""

from __future__ import annotations

import argparse
import shlex
from collections.abc import Mapping
from typing import Any

from labspawner.client.hub import HubError
from labspawner.client.lab import Lab

LAB_FLAGS = {"spare": "--spare", "shorter": "--minutes {minutes}"}
SBATCH_FLAGS = {"spare": "--qos=spare", "shorter": "--time={minutes}"}


def submit_or_offer(lab: Lab, body: dict[str, Any], flags: Mapping[str, str]) -> dict[str, Any]:
    """Submit a job. A refusal of it offers those of the `flags` that would get it in."""
    try:
        return lab.submit(body)
    except HubError as error:
        error.offers = flags_offered(error.answer, flags)
        raise


def flags_offered(answer: Mapping[str, Any], flags: Mapping[str, str]) -> list[tuple[str, str]]:
    """The label and the flag of each fix of a refusal or a verdict whose kind is in `flags`."""
    fixes = (each for each in answer.get("fixes", ()) if each["kind"] in flags)
    return [(fix["label"], f"add {flags[fix['kind']].format_map(fix['options'])}") for fix in fixes]


def offers_to(job: Mapping[str, Any], given: argparse.Namespace) -> list[tuple[str, str]]:
    """The label and the command of each offer to a job that waits."""
    command = lab_command(given, "spare", job["name"])
    return [(each["label"], command) for each in job["offers"] if each["kind"] == "spare"]


def lab_command(given: argparse.Namespace, *words: str) -> str:
    """A command to paste, for the same lab as the one that was `given`."""
    return shlex.join(["lab", *(["--lab", given.lab] if given.lab else []), *words])
