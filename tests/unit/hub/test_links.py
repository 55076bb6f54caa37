"""Which links are left to the hub, and to its operator."""

import asyncio
from types import SimpleNamespace

import pytest

from labspawner.hub.spawner.saved_state import STATE_KEY, Placement, SavedState
from labspawner.hub.web.links import route_links
from labspawner.hub.web.pages.link import suits_the_default_server
from labspawner.operations.servers import Notebook, NotebookState

OURS = "/jupyter/hub/lab-link?to=a%2520b%3Fx%3D"


def notebook(name, state, lab="physics"):
    return Notebook("ana", name, lab, NotebookState(state), "", {})


@pytest.mark.parametrize(
    ("notebooks", "is_left_to_the_hub"),
    [
        ([], True),
        ([notebook("old", "running", lab=None)], True),
        ([notebook("", "stopped")], True),
        ([notebook("", "starting")], True),
        ([notebook("", "running", lab=None), notebook("hw", "stopped")], True),
        ([notebook("", "waiting")], False),
        ([notebook("", "stopping")], False),
        ([notebook("hw", "stopped")], False),
        ([notebook("", "stopped", lab=None), notebook("hw", "stopped")], False),
        ([notebook("", "running"), notebook("hw", "running")], False),
    ],
)
def test_the_default_server_takes_a_link_when_nothing_else_is_meant(notebooks, is_left_to_the_hub):
    assert suits_the_default_server(notebooks) is is_left_to_the_hub


def redirect(*, in_a_lab=True, hook=None, default_server_name=""):
    app = SimpleNamespace(user_redirect_hook=hook, default_server_name=default_server_name)
    route_links(app, SimpleNamespace(workloads=SimpleNamespace(entries_of=lambda _user: ())))
    saved = SavedState(Placement("physics", "id", "lab-physics") if in_a_lab else None)
    row = SimpleNamespace(state={STATE_KEY: saved.to_json()})
    user = SimpleNamespace(name="ana", orm_spawners={"hw": row})
    request = SimpleNamespace(uri="/jupyter/hub/user-redirect/a%20b?x=")
    installed = app.user_redirect_hook
    return installed and asyncio.run(installed("a b", request, user, "/jupyter/"))


def test_only_someone_with_a_notebook_in_a_lab_is_sent_to_our_page():
    assert (redirect(), redirect(in_a_lab=False)) == (OURS, None)


def test_the_operators_settings_come_first():
    async def declines(*_arguments):
        return None

    assert redirect(hook=lambda path, *_rest: f"/theirs/{path}") == "/theirs/a b"
    assert redirect(hook=declines) == OURS
    assert redirect(default_server_name="main") is None
