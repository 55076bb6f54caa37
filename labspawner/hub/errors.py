"""Refusals and failures in the one form that all of the hub's pages and routes can show."""

from html import escape

from tornado.web import HTTPError

from labspawner.core.base.refusals import Failure, Refusal
from labspawner.core.base.text import ENGLISH, Language, Text, _
from labspawner.core.model.wording import explain
from labspawner.hub.compat.protocols import HubHandler
from labspawner.locales import in_zone, languages, negotiate

LANGUAGE_COOKIE = "labspawner-language"
ZONE_COOKIE = "labspawner-zone"


class SpawnError(HTTPError):
    """A refusal or failure as an HTTP error. `cause` lets our routes answer with its data too."""

    def __init__(self, cause: Refusal | Failure, language: Language) -> None:
        if isinstance(cause, Refusal):
            status = cause.code.status
            text = explain(cause)
        else:
            status = 409
            text = cause.problem.text
        self.cause = cause
        self.jupyterhub_message = language.say(text)
        if isinstance(cause, Failure) and cause.problem.details:
            self.jupyterhub_html_message = with_details(text, cause.problem.details, language)
        # As an argument, since tornado treats the message itself as a format string.
        super().__init__(status, "%s", self.jupyterhub_message)


def with_details(text: Text, details: str, language: Language) -> str:
    """A message and its details as escaped HTML, which the hub's progress page inserts as it is."""
    parts = (language.say(text), language.say(_("Details")), details)
    return "{}<details><summary>{}</summary><code>{}</code></details>".format(*map(escape, parts))


def language_of(handler: HubHandler | None) -> Language:
    if handler is None:
        return ENGLISH
    chosen = languages().get(handler.get_cookie(LANGUAGE_COOKIE, ""))
    language = chosen or negotiate(handler.request.headers.get("Accept-Language", "")[:200])
    return in_zone(language, handler.get_cookie(ZONE_COOKIE, "")[:100])
