"""The `labspawner` command."""

import argparse
import sys
from collections.abc import Sequence
from importlib.metadata import version

from labspawner.cli import apply, backup, doctor, jobs, labs, manifests, sandbox


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="labspawner", description="Labs with shared budgets for JupyterHub on Kubernetes."
    )
    parser.add_argument("--version", action="version", version=version("labspawner"))
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for command in (sandbox, manifests, doctor, backup, labs, apply, jobs):
        summary = command.__doc__
        subparser = commands.add_parser(command.NAME, help=summary, description=summary)
        command.add_arguments(subparser)
        subparser.set_defaults(run=command.run)
    # argparse cannot take a command of any length after both a positional and flags.
    words = list(sys.argv[1:] if arguments is None else arguments)
    end = words.index("--") if words[:2] == ["jobs", "submit"] and "--" in words else len(words)
    options = parser.parse_args(words[:end], argparse.Namespace(command=words[end + 1 :] or None))
    status: int = options.run(options)
    return status
