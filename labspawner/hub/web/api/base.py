"""Reading a request's JSON, and answering a refusal."""

import asyncio
import json
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

from jupyterhub.apihandlers import APIHandler
from tornado.iostream import StreamClosedError
from tornado.web import HTTPError

from labspawner.cluster.client.pacing import next_turn
from labspawner.core.base.refusals import invalid
from labspawner.core.base.text import Text, _
from labspawner.core.model.labs import Lab, Person
from labspawner.hub.web.api.responses.labs import LabModel, lab_model
from labspawner.hub.web.api.responses.refusals import refusal_model
from labspawner.hub.web.handlers import LabsHandler, refusal_for
from labspawner.hub.web.runs import Run, find_run
from labspawner.kit.tokens import TOKEN_PREFIX
from labspawner.operations.access import closed_to_runs, lacks_access_scope
from labspawner.operations.consequences import refuse_unless_seen

_RETRY_AFTER = {429: 30, 503: 5}


class LabsAPIHandler(LabsHandler, APIHandler):  # type: ignore[misc]
    largest_body_kib = 256

    async def prepare(self) -> None:
        if self.is_a_poll:
            await next_turn()
        await super().prepare()
        if self._run_token:
            await self.runtime.first_sync()
        # Refuses before anything about the request is looked at.
        self.caller  # noqa: B018
        if not self.is_a_poll:
            await self.runtime.waitlist.catch_up()

    @cached_property
    def _run_token(self) -> str | None:
        token: str | None = super().get_auth_token()
        return token if token and token.startswith(TOKEN_PREFIX) else None

    def get_auth_token(self) -> str | None:
        """To the hub, a run's token is none, so that it has no scope."""
        return None if self._run_token else super().get_auth_token()

    def get_current_user_cookie(self) -> Any:
        return None if self._run_token else super().get_current_user_cookie()

    @cached_property
    def run(self) -> Run | None:
        """The notebook or job whose token the request has, if it has such a token."""
        return find_run(self, self._run_token) if self._run_token else None

    @cached_property
    def caller(self) -> Person:
        if self._run_token is None:
            return super().caller
        method = getattr(self, (self.request.method or "").lower(), None)
        declared = getattr(method, "operation", None)
        if not (declared and declared.for_runs):
            raise closed_to_runs()
        assert self.run is not None
        return self.run.person

    def json_body(self) -> dict[str, Any]:
        if len(self.request.body) > self.largest_body_kib * 1024:
            raise invalid("body", _("It is larger than {size} KiB.", size=self.largest_body_kib))
        try:
            body = json.loads(self.request.body.strip() or b"{}")
        except (ValueError, RecursionError):
            raise invalid("body", _("It is not valid JSON.")) from None
        if not isinstance(body, dict):
            raise invalid("body", _("It must be an object of names and values."))
        return body

    def ask_first(self, consequences: Iterable[Text]) -> None:
        """Refuse once with these, if the caller wants to be asked. Otherwise none is worked out."""
        if (seen := self.get_query_argument("seen", None)) is not None:
            refuse_unless_seen(consequences, seen)

    @property
    def shown(self) -> str | None:
        """What the caller's page showed of the thing that the request names."""
        given: str | None = self.get_query_argument("shown", None)
        return given or None

    @property
    def is_meant_to_be_new(self) -> bool:
        return self.has_flag("new")

    def has_flag(self, name: str) -> bool:
        return bool(self.get_query_argument(name, None) == "true")

    def answer(self, body: Mapping[str, object], status: int) -> None:
        self.set_status(status)
        self.set_header("Vary", "Accept-Language")
        self.finish(json.dumps(body))

    def answer_text(self, text: str, media_type: str) -> None:
        self._set_type(media_type)
        self.finish(text.encode(errors="replace"))

    async def answer_in_pieces(self, pieces: Iterable[str], media_type: str) -> None:
        """Send a long answer as it is made, no faster than it is read."""
        self._set_type(media_type)
        for piece in pieces:
            self.write(piece.encode(errors="replace"))
            try:
                await self.flush()
            except StreamClosedError:
                return
            # A flush that the socket takes at once does not give the loop a turn.
            await asyncio.sleep(0)

    def _set_type(self, media_type: str) -> None:
        self.set_header("Content-Type", f"{media_type}; charset=utf-8")
        # It holds users' text, which no browser may take for a page.
        self.set_header("X-Content-Type-Options", "nosniff")

    def lab_model(self, lab: Lab) -> LabModel:
        snapshot, latest = self.runtime.cache.snapshot(), self.runtime.latest_problems.of(lab)
        return lab_model(lab, snapshot, self.caller, latest, self.language)

    @property
    def may_open_files(self) -> bool:
        """Whether this token could open its user's notebooks, and so read their files."""
        if self.run:
            return self.run.may_open_files
        return bool(self.has_scope(f"access:servers!user={self.caller.name}"))

    def require_access_to_own_servers(self) -> None:
        if not self.may_open_files:
            raise lacks_access_scope()

    def write_error(self, status_code: int, **kwargs: Any) -> None:
        error = kwargs.get("exc_info", (None, None))[1]
        if isinstance(error, HTTPError) and status_code == 400:
            # The hub's own reading of the address, as of `offset` and `limit`.
            error = invalid("address", _("It has a value that cannot be read."))
        if (refusal := refusal_for(error)) is None:
            super().write_error(status_code, **kwargs)
            return
        status = refusal.code.status
        if status in _RETRY_AFTER:
            self.set_header("Retry-After", _RETRY_AFTER[status])
        self.answer(refusal_model(refusal, self.language), status)
