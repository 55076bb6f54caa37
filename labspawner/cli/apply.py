"""Set up labs and their members from a YAML or CSV file."""

import argparse
import base64
import shlex
import sys
from pathlib import Path

from labspawner.cli.hub_client import add_hub_arguments, connect, report
from labspawner.client.hub import HubError
from labspawner.client.output import print_json, printable

NAME = "apply"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", help="or - for standard input")
    parser.add_argument("--lab", help="the lab of rows that name none")
    parser.add_argument(
        "--column",
        help="the heading or number of the column with the user names, or none for a plain list",
    )
    parser.add_argument("--dry-run", action="store_true", help="show the changes, and make none")
    parser.add_argument(
        "--prune", action="store_true", help="remove members whom it does not list, except owners"
    )
    add_hub_arguments(parser)


def run(given: argparse.Namespace) -> int:
    try:
        content = sys.stdin.buffer.read() if given.file == "-" else Path(given.file).read_bytes()
        body = {
            "file": base64.b64encode(content).decode(),
            "lab": given.lab,
            "dry_run": given.dry_run,
            "prune": given.prune,
        }
        # An older hub does not know the key.
        if given.column:
            body["column"] = given.column
        answer = connect(given.url).call("POST", "lab-roster", body=body)
    except OSError as error:
        return report(
            NAME,
            HubError({"message": f"Cannot read {given.file}: {error.strerror}."}),
            as_json=given.json,
        )
    except HubError as error:
        status = report(NAME, error, as_json=given.json)
        for fix in error.answer.get("fixes", ()):
            if column := fix["options"].get("column"):
                print(printable(f"  --column {shlex.quote(column)}"), file=sys.stderr)
        return status
    if given.json:
        print_json(answer)
    else:
        for note in answer.get("notes", ()):
            print(printable(note), file=sys.stderr)
        for change in answer["changes"]:
            print(printable(f"{change['lab']}: {change['message']}"))
        print(answer["message"])
    return 0
