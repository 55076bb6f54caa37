"""The token that each run of a notebook or job gets. It is signed, so nothing is stored for it.

What is in a lab's namespace never says whose a token is, since members may be able to make pods.
"""

import hmac
import json
from base64 import urlsafe_b64decode, urlsafe_b64encode
from dataclasses import dataclass
from datetime import date

from labspawner.core.base.refusals import Kind
from labspawner.kit.tokens import TOKEN_PREFIX

_TICKET_DAYS = 14


@dataclass(frozen=True)
class RunId:
    """One run of a notebook or job."""

    kind: Kind
    lab_id: str
    user: str
    name: str
    launch: str


class RunTokens:
    """Writes and reads tokens. Whether their run still goes on is for the caller to see."""

    def __init__(self, cookie_secret: bytes) -> None:
        # A key of its own, so that no signature here could pass for a cookie's.
        self._key = hmac.digest(cookie_secret, b"labspawner runs", "sha256")

    def token(self, run: RunId) -> str:
        return TOKEN_PREFIX + self._signed(run, "token")

    def read_token(self, token: str) -> RunId | None:
        return self._read(token.removeprefix(TOKEN_PREFIX), "token")

    def ticket(self, run: RunId, today: date) -> str:
        """What lets an open page ask why its notebook has stopped, and nothing else."""
        return self._signed(run, f"ticket {today.toordinal()}")

    def read_ticket(self, ticket: str, today: date) -> RunId | None:
        days = range(today.toordinal(), today.toordinal() - _TICKET_DAYS, -1)
        return next(filter(None, (self._read(ticket, f"ticket {day}") for day in days)), None)

    def _signed(self, run: RunId, purpose: str) -> str:
        parts = [run.kind, run.lab_id, run.user, run.name, run.launch]
        claim = _encoded(json.dumps(parts, separators=(",", ":")).encode())
        return f"{claim}.{self._signature(claim, purpose)}"

    def _read(self, signed: str, purpose: str) -> RunId | None:
        claim, _dot, signature = signed.partition(".")
        if not (
            signed.isascii() and hmac.compare_digest(signature, self._signature(claim, purpose))
        ):
            return None
        kind, lab_id, user, name, launch = json.loads(urlsafe_b64decode(claim + "=="))
        return RunId(Kind(kind), lab_id, user, name, launch)

    def _signature(self, claim: str, purpose: str) -> str:
        return _encoded(hmac.digest(self._key, f"{purpose}:{claim}".encode(), "sha256"))


def _encoded(content: bytes) -> str:
    return urlsafe_b64encode(content).decode().rstrip("=")
