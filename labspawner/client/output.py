"""Printing the hub's answers in a terminal."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterable
from typing import Any

from labspawner.client.hub import HubError


def printable(text: object) -> str:
    """Text without control characters, so that other people's cannot steer the terminal."""
    return "".join(char if char.isprintable() else "?" for char in str(text))


def print_json(answer: object) -> None:
    print(json.dumps(answer, indent=2))


def print_table(rows: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows)]
    for row in rows:
        cells = (printable(cell).ljust(width) for cell, width in zip(row, widths))
        print("  ".join(cells).rstrip())


def print_jobs(jobs: Iterable[dict[str, Any]]) -> None:
    def row(job: dict[str, Any]) -> list[str]:
        code = "" if job["exit_code"] is None else str(job["exit_code"])
        return [job["name"], job["user"] or "-", job["state"], code, why_of(job)]

    print_table([["NAME", "USER", "STATE", "EXIT", "WHY"], *map(row, jobs)])


def why_of(job: dict[str, Any]) -> str:
    """Why a job waits, or did not succeed."""
    if job["waiting"]:
        return str(job["waiting"]["reason"])
    return str(job["problem"]["message"]) if job["problem"] else ""


def exit_code_of(job: dict[str, Any]) -> int:
    return int(job["exit_code"] or (0 if job["state"] == "succeeded" else 1))


def used_of_budget(lab: dict[str, Any], resource: str) -> list[str]:
    """Both amounts of a resource, in cores or GiB."""
    unit = 1 if resource == "cpu" else 1024
    return [f"{round(lab[side][resource] / unit, 2):g}" for side in ("used", "budget")]


def print_error(program: str, error: HubError, *, as_json: bool) -> None:
    if as_json:
        print_json(error.answer)
    print(f"{program}: {printable(error)}", file=sys.stderr)
