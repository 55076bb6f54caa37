"""Child processes that never outlive the sandbox."""

import asyncio
import ctypes
import signal
import socket
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

import psutil

from labspawner.sandbox import SandboxError

LOOPBACK = "127.0.0.1"

_PR_SET_PDEATHSIG = 1
_START_SECONDS = 180
_libc = ctypes.CDLL(None)


class Child:
    def __init__(self, name: str, process: asyncio.subprocess.Process, log: Path) -> None:
        self.name = name
        self.process = process
        self.log = log

    @classmethod
    async def start(
        cls, name: str, command: Sequence[str | Path], log: Path, cwd: Path, env: Mapping[str, str]
    ) -> Self:
        with log.open("ab") as output:
            process = await asyncio.create_subprocess_exec(
                *command,
                cwd=cwd,
                env=env,
                stdin=asyncio.subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                # Its own session keeps Ctrl-C from it, so that we can stop things in order.
                start_new_session=True,
                preexec_fn=lambda: _libc.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL),
            )
        return cls(name, process, log)

    async def until(self, is_ready: Callable[[], Awaitable[bool]]) -> None:
        """Wait for it to serve. Fails at once, with its last words, if it exits."""
        try:
            async with asyncio.timeout(_START_SECONDS):
                while not await is_ready():
                    if self.process.returncode is not None:
                        raise self.failure("stopped as it started")
                    await asyncio.sleep(0.1)
        except TimeoutError:
            raise self.failure(f"was not ready after {_START_SECONDS} seconds") from None

    def failure(self, what: str) -> SandboxError:
        lines = self.log.read_text(errors="replace").splitlines()[-15:]
        return SandboxError("\n".join([f"{self.name} {what}. The end of {self.log}:", *lines]))

    async def stop(self, grace: float) -> None:
        if self.process.returncode is not None:
            return
        # Kernels start sessions of their own, so a process group would miss them.
        family = self.family()
        with suppress(psutil.NoSuchProcess, StopIteration, TimeoutError):
            # bubblewrap dies of a signal without passing it on.
            next(member for member in family if member.name() != "bwrap").terminate()
            await asyncio.wait_for(self.process.wait(), grace)
        for member in family:
            with suppress(psutil.NoSuchProcess):
                member.kill()
        await self.process.wait()

    def family(self) -> list[psutil.Process]:
        try:
            process = psutil.Process(self.process.pid)
            return [process, *process.children(recursive=True)]
        except psutil.NoSuchProcess:
            return []


def claim_port(port: int = 0, address: str = LOOPBACK) -> int:
    """Check that a port is free, or pick one. Raises `OSError` if it is taken."""
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        probe.bind((address, port))
        probe.listen()
        chosen: int = probe.getsockname()[1]
    return chosen
