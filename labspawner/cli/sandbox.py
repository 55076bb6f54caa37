"""Run a hub on a local Kubernetes with simulated nodes, until Ctrl-C."""

import argparse
import asyncio
import os
import sys
from pathlib import Path

from labspawner.sandbox import DownloadError, SandboxError, check_platform

NAME = "sandbox"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    state = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state")
    parser.add_argument(
        "--dir",
        type=Path,
        default=state / "labspawner" / "sandbox",
        help="where labs, files and logs are kept between runs (default: %(default)s)",
    )
    parser.add_argument(
        "--port", type=_port, help="the hub's port (default: 8000, or a free one if it is taken)"
    )
    parser.add_argument(
        "--config", type=Path, metavar="FILE", help="hub configuration, loaded last"
    )
    parser.add_argument(
        "--cluster", type=Path, metavar="FILE", help="YAML description of nodes and storage classes"
    )
    parser.add_argument(
        "--stub-notebooks", action="store_true", help="answer HTTP in place of running JupyterLab"
    )
    parser.add_argument(
        "--examples", action="store_true", help="fill it with example labs, people and work"
    )


def run(given: argparse.Namespace) -> int:
    try:
        check_platform()
        # Only now: it uses modules that other platforms lack.
        from labspawner.sandbox.supervisor import Options, run_sandbox

        options = Options(
            given.dir, given.port, given.config, given.cluster, given.stub_notebooks, given.examples
        )
        asyncio.run(run_sandbox(options))
    except SandboxError as error:
        print(f"labspawner sandbox: {error}", file=sys.stderr, flush=True)
        if isinstance(error, DownloadError):
            # rattler's threads can still be calling into Python, and abort it as it shuts down.
            os._exit(1)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) > 65535:
        raise argparse.ArgumentTypeError(f"{text!r} is not a port from 0 to 65535")
    return int(text)
