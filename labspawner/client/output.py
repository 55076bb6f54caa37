"""Printing the hub's answers in a terminal."""

from __future__ import annotations

import json
import shlex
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
        counts = ", ".join(
            f"{count} {state}" for state, count in job.get("tasks", {}).items() if count
        )
        end = job.get("must_end") and f"It must end by {to_the_second(job['must_end'])}"
        notes = filter(None, (counts, job.get("spare") and "Spare job", end, why_of(job)))
        why = ". ".join(notes)
        return [job["name"], job["user"] or "-", job["state"], code, why]

    print_table([["NAME", "USER", "STATE", "EXIT", "WHY"], *map(row, jobs)])


def print_facts(job: dict[str, Any]) -> None:
    """All that is known of one job, a line for each thing."""

    def amounts(given: dict[str, Any]) -> str:
        units = {"cpu": "CPUs", "memory": "MiB of memory", "gpus": "GPUs", "vram": "MiB of VRAM"}
        known = (key for key in units if given.get(key))
        return ", ".join(
            f"{round(given[key], 2 if key == 'cpu' else None):g} {units[key]}" for key in known
        )

    facts = {
        "Runs": job.get("notebook") or shlex.join(job["command"]),
        "Folder": job.get("working_folder"),
        "Number": job["number"],
        "Submitted": to_the_second(job["submitted"]),
        "Schedule": job.get("schedule"),
        "Started": to_the_second(job["started"]),
        "Ended": to_the_second(job["ended"]),
        "Time limit": job["time_limit"] and f"{job['time_limit']:g} minutes",
        "Queued again": job["requeues"],
        "Node": job["node"],
        "Reserved": amounts(job["reserved"]),
        "Used": amounts(job["used"]),
        "Next time": " ".join(f"--{key} {value}" for key, value in job["suggested"].items()),
    }
    print_table([[f"{name}:", str(value)] for name, value in facts.items() if value])


def to_the_second(time: str | None) -> str:
    return f"{time[:10]} {time[11:19]} UTC" if time else ""


def why_of(job: dict[str, Any]) -> str:
    """Why a job waits, or did not succeed."""
    if job.get("waiting"):
        return str(job["waiting"]["reason"])
    if job.get("making_room"):
        return str(job["making_room"])
    return str(job["problem"]["message"]) if job["problem"] else ""


def exit_code_of(job: dict[str, Any]) -> int:
    return int(job["exit_code"] or (0 if job["state"] == "succeeded" else 1))


def used_of_budget(lab: dict[str, Any], resource: str, *more: str) -> list[str]:
    """Both amounts of a resource, in cores or GiB, then `more` of the lab's, such as "spare"."""
    unit = 1 if resource == "cpu" else 1024
    return [f"{round(lab[side][resource] / unit, 2):g}" for side in ("used", "budget", *more)]


def print_error(program: str, error: HubError, *, as_json: bool) -> None:
    if as_json:
        print_json(error.answer)
    print(f"{program}: {printable(error)}", file=sys.stderr)
    print_offers(error.offers)


def print_offers(offers: Iterable[tuple[str, str]]) -> None:
    # They follow what they are about, also where both streams go to one file.
    sys.stdout.flush()
    for label, how in offers:
        print(printable(f"{label}: {how}"), file=sys.stderr)
