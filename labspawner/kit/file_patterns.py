"""Slurm's patterns for the names of output files, as sbatch(1) has them."""

import os
import re
from pathlib import Path

_NO_TASK = "4294967294"


def file_from_pattern(pattern: str) -> Path:
    """The file that a pattern such as "logs/%x-%j.out" names in this job. Its folder is made."""
    variable = os.environ.get
    job = variable("SLURM_JOB_ID") or variable("LAB_JOB", "")
    values = {
        "%": "%",
        "A": variable("SLURM_ARRAY_JOB_ID", job),
        "a": variable("SLURM_ARRAY_TASK_ID", _NO_TASK),
        "J": job,
        "j": job,
        "N": variable("SLURMD_NODENAME", ""),
        "n": "0",
        "s": "0",
        "t": "0",
        "u": variable("SLURM_JOB_USER", ""),
        "x": variable("SLURM_JOB_NAME", ""),
    }

    def filled(found: "re.Match[str]") -> str:
        value = values[found[2]]
        return value.zfill(min(int(found[1] or 0), 10)) if value.isdigit() else value

    if "\\" in pattern:
        path = Path(pattern.replace("\\", ""))
    else:
        path = Path(re.sub(f"%([0-9]*)([{''.join(values)}])", filled, pattern))
    path.parent.mkdir(parents=True, exist_ok=True)
    return path
