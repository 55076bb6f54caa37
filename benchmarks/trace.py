"""Alibaba's GPU trace of 2023, from the folder that the environment names."""

import csv
import os
from pathlib import Path
from typing import NamedTuple

_FOLDER = "LABSPAWNER_TRACE"
NOT_RUN = f"not run: set {_FOLDER}"
# The trace has thousandths of a card, whatever its model.
_MIB_IN_A_THOUSANDTH = 32
CARD_MIB = 1000 * _MIB_IN_A_THOUSANDTH


class Machine(NamedTuple):
    cpu: int
    memory: int
    cards: int


class Task(NamedTuple):
    """Millicores, MiB of memory, MiB of each card, and how long it ran, if it ever did."""

    cpu: int
    memory: int
    cards: int
    vram: int
    seconds: int | None


def read_trace():
    """The machines and tasks of the folder's one list of each, or None if no folder is named."""
    if not os.environ.get(_FOLDER):
        return None
    machines = [
        Machine(int(row["cpu_milli"]), int(row["memory_mib"]), int(row["gpu"]))
        for row in _rows("*node_list*.csv")
    ]
    tasks = [
        Task(
            int(row["cpu_milli"]),
            int(row["memory_mib"]),
            int(row["num_gpu"]),
            int(row["gpu_milli"]) * _MIB_IN_A_THOUSANDTH,
            _seconds(row),
        )
        for row in _rows("*pod_list*.csv")
    ]
    return machines, tasks


def _rows(pattern):
    folder = Path(os.environ[_FOLDER])
    found = sorted(folder.glob(pattern))
    if len(found) != 1:
        raise SystemExit(f"{_FOLDER}: {folder} must have one file {pattern}, not {len(found)}.")
    with found[0].open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def _seconds(row):
    began, ended = row.get("scheduled_time"), row.get("deletion_time")
    return int(ended) - int(began) if began and ended else None
