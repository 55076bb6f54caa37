"""What the commands that call a hub share: finding it, and printing its answers."""

import argparse
import json
import os
import sys
from collections.abc import Callable
from typing import Any

from labspawner.client.hub import HubClient, HubError


def add_hub_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--url",
        default=os.environ.get("LABSPAWNER_URL"),
        help="the hub's address (default: $LABSPAWNER_URL); the token goes in $LABSPAWNER_TOKEN",
    )
    parser.add_argument("--json", action="store_true", help="print the hub's answer as JSON")


def connect(url: str | None) -> HubClient:
    """A client with the environment's token and language."""
    # Never a flag, which other users of the machine could read.
    token = os.environ.get("LABSPAWNER_TOKEN", "").strip()
    if not url or not url.startswith(("http://", "https://")):
        raise HubError(
            {"message": "Give the hub's address, with https://, in --url or LABSPAWNER_URL."}
        )
    if not (token and token.isascii() and token.isprintable()):
        raise HubError({"message": "Set LABSPAWNER_TOKEN to a token from the hub's Token page."})
    language = os.environ.get("LANG", "")[:2]
    return HubClient(url, token, language if language.isalpha() and language.isascii() else "en")


def report(command: str, error: HubError, *, as_json: bool) -> int:
    if as_json:
        print(json.dumps(error.answer, indent=2))
    print(f"labspawner {command}: {printable(error)}", file=sys.stderr)
    return 1


def add_action(actions: Any, work: Callable[..., object]) -> argparse.ArgumentParser:
    """Add a subcommand, named and described by the function that does it."""
    parser: argparse.ArgumentParser = actions.add_parser(
        work.__name__.strip("_"), help=work.__doc__, description=work.__doc__
    )
    parser.set_defaults(work=work)
    add_hub_arguments(parser)
    return parser


def printable(text: object) -> str:
    """Text without control characters, so that other people's cannot steer the terminal."""
    return "".join(char if char.isprintable() else "?" for char in str(text))


def print_table(rows: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = (printable(cell).ljust(width) for cell, width in zip(row, widths, strict=True))
        print("  ".join(cells).rstrip())
