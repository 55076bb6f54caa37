"""Refusals and failures in the one form that all of the hub's pages and routes can show."""

from html import escape

from jupyterhub.handlers.pages import SpawnHandler
from tornado.web import HTTPError

from labspawner.core.base.refusals import Failure, Refusal
from labspawner.core.base.text import ENGLISH, Language, Text, _
from labspawner.core.model.field_labels import labelled
from labspawner.core.model.wording import explain
from labspawner.hub.compat.protocols import HubHandler
from labspawner.locales import in_zone, languages, negotiate

LANGUAGE_COOKIE = "labspawner-language"
ZONE_COOKIE = "labspawner-zone"


class Worded(str):
    """A message that the hub passes on as a string, and that can be said again for each reader.

    Whoever started a notebook, which may be the waitlist, need not be who watches it start.
    """

    text: Text
    details: str

    @classmethod
    def of(cls, said: str, text: Text, details: str = "") -> "Worded":
        worded = cls(said)
        worded.text, worded.details = text, details
        return worded

    def as_html(self, language: Language) -> str:
        return as_html(self.text, self.details, language)


class SpawnError(HTTPError):
    """A refusal or failure as an HTTP error. `cause` lets our routes answer with its data too.

    The hub's REST API and its spawn page read the same message, in which only a page has labels.
    """

    def __init__(
        self, cause: Refusal | Failure, language: Language, *, is_for_a_page: bool = False
    ) -> None:
        if isinstance(cause, Refusal):
            status, text, details = cause.code.status, explain(cause), ""
        else:
            status, text, details = 409, cause.problem.text, cause.problem.details
        self.cause = cause
        self.jupyterhub_message = language.say(labelled(text) if is_for_a_page else text)
        self.jupyterhub_html_message = Worded.of(as_html(text, details, language), text, details)
        # As an argument, since tornado treats the message itself as a format string.
        super().__init__(status, "%s", self.jupyterhub_message)


def as_html(text: Text, details: str, language: Language) -> str:
    """A message and any details as escaped HTML, which the hub's pages insert as it is."""
    message = escape(language.say(labelled(text)))
    if not details:
        return message
    summary = escape(language.say(_("Details")))
    return f"{message}<details><summary>{summary}</summary><code>{escape(details)}</code></details>"


def is_the_spawn_page(handler: HubHandler | None) -> bool:
    return isinstance(handler, SpawnHandler)


def language_of(handler: HubHandler | None) -> Language:
    if handler is None:
        return ENGLISH
    chosen = languages().get(handler.get_cookie(LANGUAGE_COOKIE, ""))
    language = chosen or negotiate(handler.request.headers.get("Accept-Language", "")[:200])
    # JupyterLab's requests come through its server, without the hub's cookies.
    zone = handler.get_cookie(ZONE_COOKIE, "") or handler.request.headers.get("Time-Zone", "")
    return in_zone(language, zone[:100])
