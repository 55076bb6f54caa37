"""Runs as a job's first process, from its source text: keeps its time, and warns it of its end.

It may use only the standard library of whichever Python 3 the image has, and modules of ours that
do the same, which are joined to it.
"""

import json
import os
import resource
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from labspawner.cluster.scripts.batch_script import BatchScript
from labspawner.cluster.scripts.masking import Masker
from labspawner.kit.variables import environment_for_work, secrets_given

TIME_IS_UP = 124
_TERMINATED = 128 + signal.SIGTERM
_LAST_SECONDS = 2
_MEASURE_SECONDS = 2
_REPORT_SECONDS = 300
_HUB_SECONDS = 3


def _family(root: int) -> "dict[int, dict[str, str]]":
    """A process and its descendants, each with the lines of its status."""
    found = {}
    for path in Path("/proc").glob("[0-9]*/status"):
        with suppress(OSError, KeyError):
            lines = dict(
                line.partition(":")[::2] for line in path.read_text(errors="replace").splitlines()
            )
            found[int(lines["Pid"]), int(lines["PPid"])] = lines
    family = {root}
    while more := {pid for pid, parent in found if parent in family} - family:
        family |= more
    return {pid: lines for (pid, _parent), lines in found.items() if pid in family}


def _listeners(root: int, number: int) -> "list[int]":
    """The processes that handle a signal. Any other would be killed by a warning."""
    masks = {pid: int(lines.get("SigCgt", "0"), 16) for pid, lines in _family(root).items()}
    return [pid for pid, mask in masks.items() if mask >> (number - 1) & 1]


def _send(targets: "list[int]", number: int) -> None:
    for pid in targets:
        with suppress(OSError):
            os.kill(pid, number)


def warning_seconds(limit: float, grace: float) -> float:
    """How long before its time limit a job is warned: at most half, so that it has started."""
    return min(grace, limit / 2)


def _relay(output: int, masker: Masker, file: "BinaryIO | None") -> None:
    while piece := os.read(output, 65536):
        _print(masker.feed(piece), file)
    _print(masker.finish(), file)


def _print(text: bytes, file: "BinaryIO | None") -> None:
    # With a full disk, the log still has it.
    with suppress(OSError):
        if file:
            file.write(text)
    # Not through sys.stdout, whose lock would stop Python from exiting while this thread has it.
    while text:
        text = text[os.write(1, text) :]


class _Run:
    """The command's process, the threads that print its output, and what it has used."""

    def __init__(self, command: "list[str]", limit: float) -> None:
        if folder := os.environ.get("LAB_FOLDER"):
            os.chdir(Path.home() / folder)
            os.environ["PWD"] = str(Path.cwd())
        stored = os.environ.pop("LAB_BATCH", None)
        self.batch = BatchScript(stored) if stored else None
        files: list[BinaryIO | None] = [*self.batch.files()] if self.batch else [None]
        pipes = [os.pipe() for _file in files]
        self.child = subprocess.Popen(
            self.batch.command(command[1:]) if self.batch else command,
            stdout=pipes[0][1],
            stderr=pipes[-1][1],
            env={**os.environ, **environment_for_work()},
        )
        self.began, self.limit, self._peak_kib = time.monotonic(), limit, 0
        hidden = [*secrets_given().values(), os.environ.get("LAB_TOKEN", "")]
        self.relays = []
        for (output, its_end), file in zip(pipes, files):
            os.close(its_end)
            given = output, Masker(hidden), file
            self.relays.append(threading.Thread(target=_relay, args=given, daemon=True))
            self.relays[-1].start()
        threading.Thread(target=self._keep_measuring, daemon=True).start()

    def warn(self, number: int) -> bool:
        """Send the signal before the end, and return whether any process handles it."""
        targets = _listeners(self.child.pid, number)
        if self.batch and self.batch.signals_only_the_shell:
            targets = [each for each in targets if each == self.child.pid]
        _send(targets, number)
        return bool(targets)

    def report(self) -> None:
        """Tell the hub what was used, and hear whether the time limit has been extended."""
        if not (token := os.environ.get("LAB_TOKEN")):
            return
        # A name that does not resolve can take longer than any timeout of the request's.
        asking = threading.Thread(target=self._report, args=(token,), daemon=True)
        asking.start()
        asking.join(_HUB_SECONDS)

    def _report(self, token: str) -> None:
        from urllib.request import ProxyHandler, Request, build_opener

        ended = resource.getrusage(resource.RUSAGE_CHILDREN)
        used = {"peak_memory": 1024 * max(self._peak_kib, ended.ru_maxrss)}
        # Only processes that have been waited for are counted.
        cpu = {} if self.child.returncode is None else {"cpu_seconds": sum(ended[:2])}
        url = os.environ["LAB_URL"] + "/hub/api/lab-run/report"
        with suppress(Exception):
            request = Request(url, json.dumps({**used, **cpu}).encode())
            request.add_unredirected_header("Authorization", f"token {token}")
            with build_opener(ProxyHandler({})).open(request, timeout=_HUB_SECONDS) as answer:
                self.limit = max(self.limit, 60 * json.load(answer)["minutes"])

    def _keep_measuring(self) -> None:
        reported = self.began
        while True:
            time.sleep(_MEASURE_SECONDS)
            sizes = (lines.get("VmRSS", "0") for lines in _family(self.child.pid).values())
            self._peak_kib = max(self._peak_kib, sum(int(each.split()[0]) for each in sizes))
            if time.monotonic() - reported > _REPORT_SECONDS:
                reported = time.monotonic()
                self.report()


def _supervise(limit: float, grace: float, warning: int, command: "list[str]") -> int:
    told_to_stop: list[float] = []
    signal.signal(signal.SIGTERM, lambda _number, _frame: told_to_stop.append(time.monotonic()))
    try:
        run = _Run(command, limit)
    except OSError as error:
        where = "" if error.filename in (None, command[0]) else f" in {error.filename}"
        print(f"Cannot run {command[0]}{where}: {error.strerror}", file=sys.stderr)
        return 127
    child = run.child

    def is_time_to_warn() -> bool:
        return time.monotonic() >= run.began + run.limit - warning_seconds(run.limit, grace)

    while child.poll() is None and not told_to_stop:
        if is_time_to_warn():
            run.report()
            if is_time_to_warn():
                break
        time.sleep(0.1)
    is_listening = child.poll() is None and run.warn(warning)
    end = time.monotonic() + warning_seconds(run.limit, grace)
    if told_to_stop:
        end = run.began + run.limit
    while child.poll() is None and time.monotonic() < end:
        if told_to_stop:
            end = min(end, told_to_stop[0] + (grace if is_listening else 0))
        time.sleep(0.1)
    if (code := child.poll()) is None:
        for number in (signal.SIGTERM, signal.SIGKILL):
            _send(list(_family(child.pid)), number)
            with suppress(subprocess.TimeoutExpired):
                child.wait(_LAST_SECONDS)
        code = TIME_IS_UP
    elif code == 0 and is_listening:
        # It was told to wrap up, so its work may well be unfinished.
        code = TIME_IS_UP
    # A process that it left behind may keep the pipe open.
    for relay in run.relays:
        relay.join(_LAST_SECONDS)
    if told_to_stop:
        # The log goes with the pod, and the hub needs a moment to read its end.
        time.sleep(_LAST_SECONDS)
        return _TERMINATED
    run.report()
    return code if code >= 0 else 128 - code


if __name__ == "__main__":
    sys.exit(
        _supervise(
            float(sys.argv[1]), float(sys.argv[2]), getattr(signal, sys.argv[3]), sys.argv[4:]
        )
    )
