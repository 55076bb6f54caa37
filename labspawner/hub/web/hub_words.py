"""JupyterHub's own words, which it has only in English, in the reader's language.

They are changed in what a template has drawn, so an operator's theme needs no change and keeps
its own text. A phrase that a later hub words otherwise stays in English.
"""

import re
from collections.abc import Collection, Iterable
from functools import cache
from html import escape, unescape
from typing import Any

from labspawner.core.base.text import Language, Text, _
from labspawner.hub.compat.protocols import HubHandler
from labspawner.hub.errors import Worded, language_of

# Each message is the hub's exact text. A placeholder may be empty, as the default server's name is.
STARTING = (
    _("Your server is starting up."),
    _("You will be redirected automatically when it's ready for you."),
)
STOPPING = (
    _("Your server is stopping."),
    _("You will be able to start it again once it has finished stopping."),
)
NOT_RUNNING = (
    _("Spawn failed"),
    _("Server not running"),
    _("Your server {name} is not running. Would you like to start it?"),
    _("The latest attempt to start your server {name} has failed."),
    _(
        "The latest attempt to start your server {name} has failed. "
        "Would you like to retry starting it?"
    ),
    _("Would you like to retry starting it?"),
)
START_BUTTON = (_("Launch Server {name}"), _("Relaunch Server {name}"))
STOP_BUTTON = (_("Stop Server"),)
NO_SUCH_PAGE = (_("Jupyter has lots of moons, but this is not one..."),)
ERROR_HEADING = (Text("{status} : {reason}"),)

_NAVIGATION = (_("Home"), _("Token"), _("Admin"), _("Services"), _("Logout"), _("Login"))
_HOME = (
    _("JupyterHub home page"),
    _("Start My Server"),
    _("Stop My Server"),
    _("My Server"),
    _("Named Servers"),
    _(
        "In addition to your default server, you may have additional {count} server(s) with "
        "names. This allows you to have more than one server running at the same time."
    ),
    _("Server name"),
    _("Last activity"),
    _("Actions"),
    _("Add New Server"),
)
_ERRORS = (
    _("Bad Request"),
    _("Forbidden"),
    _("Not Found"),
    _("Conflict"),
    _("Too Many Requests"),
    _("Internal Server Error"),
    _("Service Unavailable"),
    _("No access to resources or resources not found"),
    _("Named servers are not enabled."),
    _("{user} has no such server {name}"),
    _(
        "User {user} already has the maximum of {count} named servers. "
        "One must be deleted before a new server can be created"
    ),
)
_EVENTS = (
    _("Server requested"),
    _("Spawn cancelled"),
    _("Spawn failed: {reason}"),
    _("Server ready at {url}"),
)
_OTHERS = (
    _("Event log"),
    _(
        "Your server {name} is not running. It will be restarted automatically. If you are not "
        "redirected in a few seconds, click below to launch your server."
    ),
)
_PHRASES = {
    each.message: each
    for group in (
        *(STARTING, STOPPING, NOT_RUNNING, START_BUTTON, STOP_BUTTON, NO_SUCH_PAGE, ERROR_HEADING),
        *(_NAVIGATION, _HOME, _ERRORS, _EVENTS, _OTHERS),
    )
    for each in group
} | {"start": _("Start"), "stop": _("Stop"), "delete": _("Delete"), "refresh": _("Refresh")}

# Words that are not the whole of an element: the markup around each, and what they are.
_IN_MARKUP = (
    ('aria-label="{}"', "Toggle navigation", _("Toggle navigation")),
    ('aria-label="{}"', "Toggle dark mode", _("Toggle dark mode")),
    ('title="{}"', "Toggle dark mode", _("Toggle dark mode")),
    ('title="{}"', "Home", _("Home")),
    ('aria-label="{}"', "server name", _("Server name")),
    ('placeholder="{}"', "name-your-server", _("name-your-server")),
    ("%</span> {}</span>", "Complete", _("Complete")),
)
IN_SCRIPTS = (
    _("Start My Server"),
    _("Stop Server"),
    _("Stopping..."),
    _("Stopping server..."),
    _("Server stopped successfully!"),
    _('Are you sure you want to delete your server "{name}"?'),
)
"""What the hub's scripts write once the page is open. static/hub-words.js changes those."""

# A server's name is in a cell and a user's in a span, so neither is ever taken for a phrase.
_ELEMENT = re.compile(
    r"<script\b.*?</script>"
    r"|<(?P<tag>a|button|h1|h2|p|summary|th)(?P<attributes>\s[^<>]*)?>"
    r"(?P<icon>\s*<i\s[^<>]*></i>)?(?P<words>[^<>]+)</(?P=tag)>",
    re.DOTALL,
)
_LONGEST_PHRASE = 2000


def translated(html: str, language: Language) -> str:
    """A part of one of the hub's pages, with each of its known phrases in this language."""
    if language.code == "en":
        return html

    def translate(element: re.Match[str]) -> str:
        if (phrase := _phrase_in(element)) is None:
            return element[0]
        tag, attributes = element["tag"], element["attributes"] or ""
        if "lang=" not in attributes:
            attributes += f' lang="{language.code}"'
        return f"<{tag}{attributes}>{element['icon'] or ''}{escape(language.say(phrase))}</{tag}>"

    for markup, english, text in _IN_MARKUP:
        html = html.replace(markup.format(english), markup.format(escape(language.say(text))))
    return _ELEMENT.sub(translate, html)


def without(html: str, phrases: Iterable[Text]) -> str:
    """A part of one of the hub's pages, less each element that says only one of these."""
    unwanted: Collection[str] = {each.message for each in phrases}

    def keep_or_drop(element: re.Match[str]) -> str:
        phrase = _phrase_in(element)
        return "" if phrase and phrase.message in unwanted else element[0]

    return _ELEMENT.sub(keep_or_drop, html)


def recognised(words: str) -> Text | None:
    """The phrase of the hub that these words are, with its values."""
    words = " ".join(words.split())
    if "{" not in words and words in _PHRASES:
        return _PHRASES[words]
    for message, pattern in _patterns() if len(words) <= _LONGEST_PHRASE else ():
        if found := pattern.fullmatch(words):
            values = found.groupdict("")
            reason = recognised(values["reason"]) if "status" in values else None
            return Text(message, {**values, "reason": reason} if reason else values)
    return None


def progress_event_for(handler: HubHandler, event: dict[str, Any]) -> dict[str, Any]:
    """An event of a start, with the `html_message` that the page shows in its reader's language.

    Programs read `message`, which stays as it is.
    """
    language = language_of(handler)
    html, message = event.get("html_message"), event.get("message")
    if worded := next((each for each in (html, message) if isinstance(each, Worded)), None):
        said = worded.as_html(language)
        is_no_different = html is None and said == escape(worded)
        return event if is_no_different else {**event, "html_message": said}
    if language.code == "en" or not isinstance(message, str) or not (phrase := recognised(message)):
        return event
    said = escape(language.say(phrase))
    if not html:
        return {**event, "html_message": said}
    url = str(event.get("url"))
    link = f'<a href="{url}">{url}</a>'
    # Any other markup than the hub's own for its last event is a hook's.
    if (message, html) != (f"Server ready at {url}", f"Server ready at {link}"):
        return event
    return {**event, "html_message": said.replace(escape(url), link)}


def _phrase_in(element: re.Match[str]) -> Text | None:
    return recognised(unescape(element["words"])) if element["tag"] else None


@cache
def _patterns() -> list[tuple[str, re.Pattern[str]]]:
    def pattern(message: str) -> str:
        source = re.escape(message).replace(r"\{status\}", r"(?P<status>\d+)")
        source = re.sub(r"\\ \\\{(\w+)\\\}", r"(?: (?P<\1>.+?))?", source)
        return re.sub(r"\\\{(\w+)\\\}", r"(?P<\1>.+?)", source)

    return [(each, re.compile(pattern(each))) for each in _PHRASES if "{" in each]
