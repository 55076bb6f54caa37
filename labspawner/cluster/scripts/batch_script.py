"""The part of a job's supervisor that runs a script from `sbatch`."""

import json
import os
import socket
import tempfile
from pathlib import Path
from typing import BinaryIO

from labspawner.kit.file_patterns import file_from_pattern


class BatchScript:
    """The script as it was when it was submitted, and the files that get its output."""

    def __init__(self, stored: str) -> None:
        self._given = json.loads(stored)
        self.signals_only_the_shell: bool = self._given["signals_only_the_shell"]
        # Programs connect to this name, so it is the pod's and not the node's.
        for name in ("SLURMD_NODENAME", "SLURM_JOB_NODELIST", "SLURM_NODELIST"):
            os.environ[name] = socket.gethostname()

    def command(self, arguments: "list[str]") -> "list[str]":
        # The one folder that can be written in every lab's pod. It does not allow execution.
        shared = Path("/dev/shm")
        script = Path(tempfile.mkdtemp(dir=shared if shared.is_dir() else None), "slurm_script")
        script.write_text(self._given["script"], "utf-8")
        interpreter = self._given["script"].partition("\n")[0][2:].split(None, 1)
        return [*(each.strip() for each in interpreter or ["/bin/sh"]), str(script), *arguments]

    def files(self) -> "list[BinaryIO]":
        """One for both streams, or one for each."""
        patterns = filter(None, (self._given["output"], self._given["error"]))
        paths = dict.fromkeys(map(file_from_pattern, patterns))
        is_kept = self._given["append"] or "SLURM_RESTART_COUNT" in os.environ
        for path in () if is_kept else paths:
            path.write_bytes(b"")
        # Appending, since `srun` or another task may write to the same file.
        return [path.open("ab", buffering=0) for path in paths]
