"""Runs as a job's first process, from its source text: keeps its time, and warns it of its end.

It may use only the standard library of whichever Python 3 the image has, and modules of ours that
do the same, which are joined to it.
"""

import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from labspawner.cluster.scripts.masking import Masker
from labspawner.kit.variables import environment_for_work, secrets_given

TIME_IS_UP = 124
_TERMINATED = 128 + signal.SIGTERM
_LAST_SECONDS = 2


def _family(root: int) -> "dict[int, int]":
    """Each descendant with the mask of the signals that it handles."""
    found = {}
    for path in Path("/proc").glob("[0-9]*/status"):
        with suppress(OSError, KeyError):
            lines = dict(
                line.partition(":")[::2] for line in path.read_text(errors="replace").splitlines()
            )
            found[int(lines["Pid"])] = int(lines["PPid"]), int(lines["SigCgt"], 16)
    family = {root}
    while more := {pid for pid, (parent, _mask) in found.items() if parent in family} - family:
        family |= more
    return {pid: found[pid][1] for pid in family if pid in found}


def _send(root: int, number: int, *, only_if_handled: bool) -> bool:
    """Signal a process tree, and return whether any got it. Unhandled, a warning would kill."""
    family = _family(root)
    targets = [
        pid for pid, mask in family.items() if not only_if_handled or mask >> (number - 1) & 1
    ]
    for pid in targets:
        with suppress(OSError):
            os.kill(pid, number)
    return bool(targets)


def warning_seconds(limit: float, grace: float) -> float:
    """How long before its time limit a job is warned: at most half, so that it has started."""
    return min(grace, limit / 2)


def _relay(output: int, masker: Masker) -> None:
    while piece := os.read(output, 65536):
        _print(masker.feed(piece))
    _print(masker.finish())


def _print(text: bytes) -> None:
    # Not through sys.stdout, whose lock would stop Python from exiting while this thread has it.
    while text:
        text = text[os.write(1, text) :]


def _start(command: "list[str]") -> "tuple[subprocess.Popen[bytes], threading.Thread]":
    """The command's process, and the thread that prints its output."""
    if folder := os.environ.get("LAB_FOLDER"):
        os.chdir(Path.home() / folder)
        os.environ["PWD"] = str(Path.cwd())
    masker = Masker([*secrets_given().values(), os.environ.get("LAB_TOKEN", "")])
    output, its_end = os.pipe()
    variables = {**os.environ, **environment_for_work()}
    child = subprocess.Popen(command, stdout=its_end, stderr=its_end, env=variables)
    os.close(its_end)
    relay = threading.Thread(target=_relay, args=(output, masker), daemon=True)
    relay.start()
    return child, relay


def _supervise(limit: float, grace: float, warning: int, command: "list[str]") -> int:
    told_to_stop: list[float] = []
    signal.signal(signal.SIGTERM, lambda _number, _frame: told_to_stop.append(time.monotonic()))
    try:
        child, relay = _start(command)
    except OSError as error:
        where = "" if error.filename in (None, command[0]) else f" in {error.filename}"
        print(f"Cannot run {command[0]}{where}: {error.strerror}", file=sys.stderr)
        return 127
    end = time.monotonic() + limit
    is_warned = False
    is_listening = False
    warn_at = end - warning_seconds(limit, grace)
    while child.poll() is None and time.monotonic() < end:
        if not is_warned and (told_to_stop or time.monotonic() >= warn_at):
            is_warned = True
            is_listening = _send(child.pid, warning, only_if_handled=True)
        if told_to_stop:
            end = min(end, told_to_stop[0] + (grace if is_listening else 0))
        time.sleep(0.1)
    if (code := child.poll()) is None:
        for number in (signal.SIGTERM, signal.SIGKILL):
            _send(child.pid, number, only_if_handled=False)
            with suppress(subprocess.TimeoutExpired):
                child.wait(_LAST_SECONDS)
        code = TIME_IS_UP
    elif code == 0 and is_listening:
        # It was told to wrap up, so its work may well be unfinished.
        code = TIME_IS_UP
    # A process that it left behind may keep the pipe open.
    relay.join(_LAST_SECONDS)
    if told_to_stop:
        # The log goes with the pod, and the hub needs a moment to read its end.
        time.sleep(_LAST_SECONDS)
        return _TERMINATED
    return code if code >= 0 else 128 - code


if __name__ == "__main__":
    sys.exit(
        _supervise(
            float(sys.argv[1]), float(sys.argv[2]), getattr(signal, sys.argv[3]), sys.argv[4:]
        )
    )
