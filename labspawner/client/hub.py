"""Calls to a hub's REST API."""

from __future__ import annotations

import json
import os
import re
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.parse import quote, urlencode
from urllib.request import ProxyHandler, Request, build_opener

from labspawner.kit.tokens import TOKEN_PREFIX

_SECONDS = 60
_OUTAGE = (429, 502, 503, 504)


class HubError(Exception):
    """A failed call. `answer` is the hub's own JSON, or a message of ours in the same form."""

    def __init__(self, answer: dict[str, Any], *, is_unanswered: bool = False) -> None:
        super().__init__(answer.get("message") or f"The hub answered {answer.get('status')}.")
        self.answer = answer
        self.is_outage = is_unanswered or answer.get("status") in _OUTAGE
        reasons = answer.get("reasons") or [{}]
        self.is_temporary = self.is_outage or all(each.get("retryable") for each in reasons)
        """Whether the same call may succeed later."""
        self.offers: list[tuple[str, str]] = []
        """What a command prints below the message: each fix's label, and how to take it up."""


def credentials(prefix: str, url: str | None, token: str | None) -> tuple[str, str]:
    """The hub's address and a token: those given, or else from the variables with this prefix."""
    url = url or os.environ.get(f"{prefix}_URL", "")
    # Never a flag, which other users of the machine could read.
    token = (token or os.environ.get(f"{prefix}_TOKEN", "")).strip()
    if not url.startswith(("http://", "https://")):
        raise HubError({"message": f"Give the hub's address, with https://, in {prefix}_URL."})
    if not (token and token.isascii() and token.isprintable()):
        raise HubError({"message": f"Set {prefix}_TOKEN to a token from the hub's Token page."})
    return url, token


class HubClient:
    """One token's calls to one hub. With `direct`, they pass no proxy of the environment's."""

    def __init__(self, url: str, token: str, language: str = "en", *, direct: bool = False) -> None:
        self._api = re.sub("(/hub)?(/api)?$", "", url.rstrip("/")) + "/hub/api/"
        self._token = token
        self._language = language
        self._opener = build_opener(ProxyHandler({} if direct else None))
        self.is_a_run = token.startswith(TOKEN_PREFIX)

    @classmethod
    def signed_in(cls, prefix: str, url: str | None, token: str | None = None) -> HubClient:
        """A client with `credentials`, in the environment's language."""
        url, token = credentials(prefix, url, token)
        language = os.environ.get("LANG", "")[:2]
        # A site's proxy does not know the hub's name inside the cluster.
        return cls(
            url,
            token,
            language if language.isalpha() and language.isascii() else "en",
            direct=token.startswith(TOKEN_PREFIX),
        )

    def call(
        self, method: str, *path: str, body: object = None, **query: str | int
    ) -> dict[str, Any]:
        answer, status = self._send(method, path, body, query)
        return _read(answer or b"{}", status)

    def text(self, *path: str, **query: str | int) -> str:
        return self._send("GET", path, None, query)[0].decode(errors="replace")

    def _send(
        self, method: str, path: tuple[str, ...], body: object, query: dict[str, str | int]
    ) -> tuple[bytes, int]:
        url = self._api + "/".join(quote(part, safe="", errors="replace") for part in path)
        data = None if body is None else json.dumps(body).encode()
        headers = {"Accept-Language": self._language, "Content-Type": "application/json"}
        try:
            request = Request(f"{url}?{urlencode(query)}", data, headers, method=method)
            # So that a redirect cannot carry it to another host.
            request.add_unredirected_header("Authorization", f"token {self._token}")
            with self._opener.open(request, timeout=_SECONDS) as response:
                return response.read(), response.status
        except HTTPError as error:
            raise HubError(_read(error.read(), error.code)) from None
        except (HTTPException, OSError, ValueError) as error:
            cause = getattr(error, "reason", type(error).__name__)
            message = f"The hub did not answer ({cause}). Check its address."
            raise HubError({"message": message}, is_unanswered=True) from None


def _read(text: bytes, status: int) -> dict[str, Any]:
    try:
        return dict(json.loads(text))
    except (TypeError, ValueError):
        message = f"That address answered {status}, and not as a hub would. Check it."
        raise HubError({"status": status, "message": message}) from None
