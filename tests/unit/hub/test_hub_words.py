"""JupyterHub's English phrases, as the installed hub's own templates draw them."""

import re
from gettext import NullTranslations
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from jinja2 import Environment, FileSystemLoader
from jupyterhub._data import DATA_FILES_PATH

from labspawner.core.base.refusals import Failure, Problem, invalid
from labspawner.core.base.text import ENGLISH, Language, _
from labspawner.hub.errors import SpawnError, Worded
from labspawner.hub.web import hub_words


class Marked(NullTranslations):
    def gettext(self, message):
        return f"«{message}»"


MARKING = Language("xx", Marked())
STOPPED = SimpleNamespace(name="Actions", active=False)
HOME = {"allow_named_servers": True, "default_server": STOPPED, "named_server_limit_per_user": 0}


def drawn(template, **context):
    loader = FileSystemLoader(Path(DATA_FILES_PATH) / "templates")
    user = Mock(all_spawners=lambda **_given: [STOPPED], server_url=lambda _name: "")
    user.name = "Home"
    page = Environment(loader=loader, autoescape=True).get_template(template)
    return page.render(user=user, static_url=Mock(), parsed_scopes=["admin-ui"], **context)


def left_in_english(html):
    """The words of the navbar and the page itself that were not translated."""
    body = html[html.index("<nav") : html.index('<div class="modal')]
    return re.sub(r"<[^>]*>|«[^<]*»", " ", body).split()


@pytest.mark.parametrize(
    ("template", "context", "others"),
    [
        ("home.html", HOME, "URL Actions Never"),
        ("home.html", HOME | {"named_server_limit_per_user": 3}, "URL Actions Never"),
        ("home.html", {"default_server": SimpleNamespace(active=True)}, ""),
        ("spawn_pending.html", {}, "0%"),
        ("stop_pending.html", {}, ""),
        ("not_running.html", {"server_name": ""}, ""),
        ("not_running.html", {"server_name": "work", "implicit_spawn_seconds": 5}, ""),
        ("not_running.html", {"server_name": "work", "failed": True}, ""),
        ("not_running.html", {"server_name": "", "failed": True, "failed_message": "Why"}, "Why"),
        ("404.html", {"status_code": 404, "status_message": "Not Found"}, ""),
    ],
)
def test_only_what_is_not_the_hubs_stays_in_english(template, context, others):
    html = hub_words.translated(drawn(template, **context), MARKING)
    # The user is named Home, and their server Actions.
    user = [] if template == "404.html" else ["Home"]
    assert left_in_english(html) == [*user, *others.split()]


def test_an_english_page_is_the_hubs_own():
    page = drawn("home.html", **HOME)
    assert hub_words.translated(page, ENGLISH) == page


def test_a_servers_name_stays_text():
    page = drawn("not_running.html", server_name="<b>{name}")
    assert "«Launch Server &lt;b&gt;{name}»" in hub_words.translated(page, MARKING)


def test_only_an_element_that_says_nothing_else_is_taken_out():
    theirs = "<h1>Server not running? Call us.</h1>"
    assert (
        hub_words.without(f"<h1> Server not running </h1>{theirs}", hub_words.NOT_RUNNING) == theirs
    )


@pytest.fixture
def as_read(monkeypatch):
    monkeypatch.setattr(hub_words, "language_of", lambda _handler: MARKING)
    return lambda event: hub_words.progress_event_for(None, event)


@pytest.mark.parametrize(
    ("message", "html"),
    [
        ("Server requested", "«Server requested»"),
        ("Spawn failed: <b>", "«Spawn failed: &lt;b&gt;»"),
        (Worded.of("Finding a node.", _("Finding a node.")), "«Finding a node.»"),
    ],
)
def test_an_event_is_in_its_readers_language_and_keeps_its_message(as_read, message, html):
    assert as_read({"message": message}) == {"message": message, "html_message": html}


def test_a_failure_is_in_its_readers_language_and_a_hooks_markup_is_its_own(as_read):
    ours = SpawnError(Failure(Problem("crashed", _("It crashed."))), ENGLISH)
    event = {"message": "Spawn failed: It crashed.", "html_message": ours.jupyterhub_html_message}
    assert as_read(event)["html_message"] == "«It crashed.»"
    theirs = {"message": "Spawn failed: No credit", "html_message": "<a href='/pay'>No credit</a>"}
    assert as_read(theirs) == theirs


def test_an_error_names_its_field_by_key_for_programs_and_by_label_on_pages():
    error = SpawnError(invalid("volumes.0.name", _("It is required.")), ENGLISH)
    assert error.jupyterhub_message == "volumes.0.name: It is required."
    assert error.jupyterhub_html_message == "Data volumes: It is required."


def test_the_last_event_keeps_its_link_and_whatever_a_hook_has_added(as_read):
    link = '<a href="/user/ana/">/user/ana/</a>'
    ready = {"url": "/user/ana/", "message": "Server ready at /user/ana/"}
    stock = ready | {"html_message": f"Server ready at {link}"}
    assert as_read(stock)["html_message"] == f"«Server ready at {link}»"
    theirs = ready | {"html_message": f"Server ready at {link}. Read the <b>rules</b>."}
    assert as_read(theirs) == theirs
