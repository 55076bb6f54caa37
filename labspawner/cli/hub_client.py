"""Calls to a hub's REST API, for commands."""

import argparse
import json
import os
import sys
from collections.abc import Callable
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.parse import quote, urlencode
from urllib.request import Request, urlopen

_SECONDS = 60


class HubError(Exception):
    """A failed call. `answer` is the hub's own JSON, or a message of ours in the same form."""

    def __init__(self, answer: dict[str, Any]) -> None:
        super().__init__(answer.get("message") or f"The hub answered {answer.get('status')}.")
        self.answer = answer


def add_hub_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--url",
        default=os.environ.get("LABSPAWNER_URL"),
        help="the hub's address (default: $LABSPAWNER_URL); the token goes in $LABSPAWNER_TOKEN",
    )
    parser.add_argument("--json", action="store_true", help="print the hub's answer as JSON")


class HubClient:
    def __init__(self, url: str | None) -> None:
        # Never a flag, which other users of the machine could read.
        token = os.environ.get("LABSPAWNER_TOKEN", "").strip()
        if not (url or "").startswith(("http://", "https://")):
            raise HubError(
                {"message": "Give the hub's address, with https://, in --url or LABSPAWNER_URL."}
            )
        if not (token and token.isascii() and token.isprintable()):
            raise HubError(
                {"message": "Set LABSPAWNER_TOKEN to a token from the hub's Token page."}
            )
        self._api = str(url).rstrip("/").removesuffix("/api").removesuffix("/hub") + "/hub/api/"
        self._token = token

    def call(
        self, method: str, *path: str, body: object = None, **query: str | int
    ) -> dict[str, Any]:
        answer, status = self._send(method, path, body, query)
        return _read(answer or b"{}", status)

    def text(self, *path: str) -> str:
        return self._send("GET", path, None, {})[0].decode(errors="replace")

    def _send(
        self, method: str, path: tuple[str, ...], body: object, query: dict[str, str | int]
    ) -> tuple[bytes, int]:
        url = self._api + "/".join(quote(part, safe="", errors="replace") for part in path)
        data = None if body is None else json.dumps(body).encode()
        language = os.environ.get("LANG", "")[:2]
        headers = {
            "Accept-Language": language if language.isalpha() and language.isascii() else "en"
        }
        try:
            request = Request(f"{url}?{urlencode(query)}", data, headers, method=method)
            # So that a redirect cannot carry it to another host.
            request.add_unredirected_header("Authorization", f"token {self._token}")
            with urlopen(request, timeout=_SECONDS) as response:
                return response.read(), response.status
        except HTTPError as error:
            raise HubError(_read(error.read(), error.code)) from None
        except (HTTPException, OSError, ValueError) as error:
            cause = getattr(error, "reason", type(error).__name__)
            raise HubError(
                {"message": f"The hub did not answer ({cause}). Check its address."}
            ) from None


def _read(text: bytes, status: int) -> dict[str, Any]:
    try:
        return dict(json.loads(text))
    except (TypeError, ValueError):
        message = f"That address answered {status}, and not as a hub would. Check it."
        raise HubError({"status": status, "message": message}) from None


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
