"""The hub's spawn page under our template."""

from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

from jinja2 import ChoiceLoader, DictLoader, Environment, FileSystemLoader, PrefixLoader
from jupyterhub._data import DATA_FILES_PATH

from labspawner.hub.web.rendering import HubTemplates


def drawn(theme=None, **context):
    stock = FileSystemLoader(Path(DATA_FILES_PATH) / "templates")
    own = DictLoader({"spawn.html": theme} if theme else {})
    loader = ChoiceLoader([PrefixLoader({"templates": stock}), own, stock])
    environment = Environment(loader=loader, autoescape=True, extensions=[HubTemplates])
    environment.globals["labspawner_translated"] = lambda html: html
    return environment.get_template("spawn.html").render(
        static_url=Mock(spec=[]), user=None, spawner_options_form="<p>The form</p>", **context
    )


def test_the_hubs_words_give_way_to_ours_and_a_name_stays_text():
    page = drawn(for_user=SimpleNamespace(name="<b>ana"))
    assert ">Start a notebook</h1>" in page
    assert "<p>You are starting it for &lt;b&gt;ana.</p>" in page
    assert "Server Options" not in page
    assert "<p>The form</p>" in page


def test_an_operators_own_heading_stays():
    heading = "<h1>Campus computing</h1>"
    page = drawn(
        f'{{% extends "templates/spawn.html" %}}{{% block heading %}}{heading}{{% endblock %}}'
    )
    assert heading in page
    assert "<p>The form</p>" in page
