"""An operator's own version of a hub's page keeps its content under ours."""

from pathlib import Path
from unittest.mock import Mock

import pytest
from jinja2 import ChoiceLoader, DictLoader, Environment, FileSystemLoader, PrefixLoader
from jupyterhub._data import DATA_FILES_PATH

from labspawner.core.base.text import ENGLISH
from labspawner.hub.web import hub_words
from labspawner.hub.web.hub_pages import Addition
from labspawner.hub.web.rendering import HubTemplates

UNSAID = (*hub_words.STARTING, *hub_words.STOPPING, *hub_words.NOT_RUNNING)
THEIRS = '<h1>Server not running? Call us.</h1><a id="help">Helpdesk</a>'


@pytest.mark.parametrize("template", ["home", "spawn_pending", "stop_pending", "not_running"])
@pytest.mark.parametrize("rest", ["", "{{ super() }}"], ids=["in its place", "beside the hub's"])
def test_a_theme_is_kept_between_our_parts(template, rest):
    name = f"{template}.html"
    theme = f'{{% extends "templates/{name}" %}}{{% block main %}}{THEIRS}{rest}{{% endblock %}}'
    stock = FileSystemLoader(Path(DATA_FILES_PATH) / "templates")
    loader = ChoiceLoader([PrefixLoader({"templates": stock}), DictLoader({name: theme}), stock])
    environment = Environment(loader=loader, autoescape=True, extensions=[HubTemplates])
    addition = Addition(ENGLISH, "Our title", "<header>", "<footer>", UNSAID)
    for each in ("home", "starting", "stopping", "not_running"):
        environment.globals[f"labspawner_{each}"] = lambda: addition
    environment.globals["labspawner_translated"] = lambda html: html

    page = environment.get_template(name).render(
        static_url=Mock(spec=[]), default_server=Mock(), user=None
    )
    assert "<title>Our title · JupyterHub" in page
    assert f"<header>{THEIRS}" in page
    assert "<footer>" in page
    assert "Your server" not in page
