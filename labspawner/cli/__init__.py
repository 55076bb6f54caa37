"""The `labspawner` command."""

import argparse
from collections.abc import Sequence
from importlib.metadata import version

from labspawner.cli import doctor, labs, manifests, sandbox


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="labspawner", description="Labs with shared budgets for JupyterHub on Kubernetes."
    )
    parser.add_argument("--version", action="version", version=version("labspawner"))
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for command in (sandbox, manifests, doctor, labs):
        summary = command.__doc__
        subparser = commands.add_parser(command.NAME, help=summary, description=summary)
        command.add_arguments(subparser)
        subparser.set_defaults(run=command.run)
    options = parser.parse_args(arguments)
    status: int = options.run(options)
    return status
