"""Calls to a hub's REST API."""

import json
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.parse import quote, urlencode
from urllib.request import ProxyHandler, Request, build_opener

_SECONDS = 60


class HubError(Exception):
    """A failed call. `answer` is the hub's own JSON, or a message of ours in the same form."""

    def __init__(self, answer: dict[str, Any]) -> None:
        super().__init__(answer.get("message") or f"The hub answered {answer.get('status')}.")
        self.answer = answer


class HubClient:
    """One token's calls to one hub. With `direct`, they pass no proxy of the environment's."""

    def __init__(self, url: str, token: str, language: str = "en", *, direct: bool = False) -> None:
        self._api = url.rstrip("/").removesuffix("/api").removesuffix("/hub") + "/hub/api/"
        self._token = token
        self._language = language
        self._opener = build_opener(ProxyHandler({} if direct else None))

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
        headers = {"Accept-Language": self._language}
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
            raise HubError(
                {"message": f"The hub did not answer ({cause}). Check its address."}
            ) from None


def _read(text: bytes, status: int) -> dict[str, Any]:
    try:
        return dict(json.loads(text))
    except (TypeError, ValueError):
        message = f"That address answered {status}, and not as a hub would. Check it."
        raise HubError({"status": status, "message": message}) from None
