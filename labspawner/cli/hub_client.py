"""What the commands that call a hub share: their flags, and finding the hub."""

import argparse
import os
from collections.abc import Callable
from typing import Any

from labspawner.client.hub import HubClient, HubError, credentials
from labspawner.client.lab import Lab
from labspawner.client.output import print_error

_PREFIX = "LABSPAWNER"


def add_hub_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--url",
        default=os.environ.get("LABSPAWNER_URL"),
        help="the hub's address (default: $LABSPAWNER_URL); the token goes in $LABSPAWNER_TOKEN",
    )
    parser.add_argument("--json", action="store_true", help="print the hub's answer as JSON")


def connect(url: str | None) -> HubClient:
    return HubClient.signed_in(_PREFIX, url)


def open_lab(url: str | None, name: str) -> Lab:
    url, token = credentials(_PREFIX, url, None)
    return Lab(name, url=url, token=token)


def report(command: str, error: HubError, *, as_json: bool) -> int:
    print_error(f"labspawner {command}", error, as_json=as_json)
    return 1


def add_action(actions: Any, work: Callable[..., object]) -> argparse.ArgumentParser:
    """Add a subcommand, named and described by the function that does it."""
    parser: argparse.ArgumentParser = actions.add_parser(
        work.__name__.strip("_"), help=work.__doc__, description=work.__doc__
    )
    parser.set_defaults(work=work)
    add_hub_arguments(parser)
    return parser
