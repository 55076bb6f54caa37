import os
import subprocess
from contextlib import contextmanager

from labspawner.sandbox.processes import claim_port
from tests.rig.sandbox import programs
from tests.rig.waiting import eventually

NOBODY = "65534"


@contextmanager
def postgres(folder):
    """A real server on loopback. Yields its URL."""
    bin, port, data = programs(("postgresql=17",)), str(claim_port()), folder / "data"
    # It refuses to run as root.
    unprivileged = [
        programs() / "bwrap",
        "--dev-bind",
        "/",
        "/",
        "--die-with-parent",
        "--unshare-user",
        "--uid",
        NOBODY,
    ]
    start = unprivileged if os.geteuid() == 0 else []
    subprocess.run(
        [
            *start,
            bin / "initdb",
            "-D",
            data,
            "-U",
            "labs",
            "-A",
            "trust",
            "-E",
            "UTF8",
            "--no-locale",
            "--no-sync",
        ],
        check=True,
        capture_output=True,
    )
    server = subprocess.Popen(
        [*start, bin / "postgres", "-D", data, "-p", port, "-h", "127.0.0.1", "-k", "", "-F"],
        stderr=subprocess.DEVNULL,
    )
    try:
        eventually(
            lambda: (
                subprocess.run(
                    [bin / "pg_isready", "-q", "-h", "127.0.0.1", "-p", port, "-U", "labs"]
                ).returncode
                == 0
            )
        )
        yield f"postgresql+psycopg://labs@127.0.0.1:{port}/postgres"
    finally:
        subprocess.run(
            [*start, bin / "pg_ctl", "stop", "-D", data, "-m", "immediate"], capture_output=True
        )
        server.wait(60)
